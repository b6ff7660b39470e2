import os
import tempfile
from pathlib import Path


def cache_folder(name: str, root: str | Path | None = None) -> Path:
    """A folder of the cache that only its owner can enter, since what it holds derives from patients' images."""
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "clinvqa")
    folder = Path(root or os.environ.get("CLINVQA_CACHE") or default).expanduser().resolve() / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    return folder


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that another process, or a later run after a kill, never sees a part of it."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    Path(file.name).replace(path)
