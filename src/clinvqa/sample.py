"""A scan for those who have none at hand."""

from pathlib import Path

SAMPLE = "sample"


def sample_scan() -> Path:
    """An axial MRI of the abdomen, from pydicom's examples."""
    from pydicom.examples import get_path

    return get_path("overlay")


def or_sample(image: str) -> str:
    """The sample's path for its name, unless a file has that name."""
    return str(sample_scan()) if image == SAMPLE and not Path(image).exists() else image
