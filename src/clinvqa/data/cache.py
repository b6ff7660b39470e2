import os
from pathlib import Path


def cache_folder(name: str, root: str | Path | None = None) -> Path:
    """A folder of the cache that only its owner can enter, since what it holds derives from patients' images."""
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "clinvqa")
    folder = Path(root or os.environ.get("CLINVQA_CACHE") or default).expanduser().resolve() / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    return folder
