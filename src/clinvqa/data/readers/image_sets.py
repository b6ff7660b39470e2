"""Images without questions, for pretraining."""

import logging
from collections.abc import Iterator
from pathlib import Path

from clinvqa.configuration.errors import InputError
from clinvqa.data.checks import describe_faults, digest_images
from clinvqa.data.image_files import IMAGE_SUFFIXES, ImageFinder, ImageStore
from clinvqa.data.readers.hub import is_saved_dataset, open_dataset
from clinvqa.data.readers.phantom import read_phantom
from clinvqa.data.tables.columns import HEADINGS
from clinvqa.data.tables.frames import dataset_table
from clinvqa.data.tables.records import Column
from clinvqa.processing.dicom import is_dicom

logger = logging.getLogger(__name__)


def list_images(source: str, cache_dir: str | None = None, *, skip_bad_images: bool = False) -> list[str]:
    """One path for each distinct image in a folder (at any depth), a saved dataset or a Hub dataset (all splits)."""
    path = Path(source).expanduser().resolve()
    if source == "phantom" and not path.exists():
        references = [row.image for row in read_phantom(cache_dir).rows]
    elif path.is_dir() and not is_saved_dataset(path):
        references = sorted(str(file) for file in path.rglob("[!.]*") if is_image(file))
    else:
        references = list(_dataset_images(str(path) if path.is_dir() else source, cache_dir))

    digests, unreadable = digest_images(references, cache_dir)
    if unreadable:
        listing = describe_faults(f"{len(unreadable):,} images cannot be read", sorted(unreadable.values()))
        if not skip_bad_images:
            raise InputError(listing)
        logger.warning("%s\nThey are left out.", listing)
    if not digests:
        raise InputError(f"{source}: has no images")
    return list({digests[reference]: reference for reference in references if reference in digests}.values())


def is_image(path: Path) -> bool:
    if not path.is_file() or path.name == "DICOMDIR":
        return False
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    with path.open("rb") as file:  # DICOM files have any name
        return is_dicom(file.read(132))


def _dataset_images(name: str, cache_dir: str | None) -> Iterator[str]:
    find_image = ImageFinder(Path(name) if Path(name).is_dir() else Path())
    store_image = ImageStore(cache_dir)
    columns = [Column("image", HEADINGS["image"].split(), required=True)]
    for dataset in open_dataset(name, None, cache_dir)[1].values():
        for record in dataset_table(name, dataset).records(columns):
            image = record.cells["image"]
            yield store_image(image) if isinstance(image, bytes) else find_image(str(image))
