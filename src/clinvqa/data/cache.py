import os
import tempfile
from pathlib import Path

from clinvqa.configuration.errors import InputError


def cache_folder(name: str, root: str | Path | None = None) -> Path:
    """A folder of the cache that only its owner can enter, since what it holds derives from patients' images."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "clinvqa")
    cache = Path(root or os.environ.get("CLINVQA_CACHE") or default)
    try:
        folder = cache.expanduser().resolve() / name
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except (OSError, RuntimeError) as error:  # the latter for a user without a home folder
        cause = str(getattr(error, "strerror", error)).lower().rstrip(".")
        setting = "--cache_dir" if root else "the environment variable CLINVQA_CACHE"
        raise InputError(
            f"cannot write to the cache {cache} ({cause}); set {setting} to a folder that you can write to"
        ) from error
    return folder


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that another process, or a later run after a kill, never sees a part of it."""
    handle, name = tempfile.mkstemp(dir=path.parent)
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
        draft.replace(path)
    except OSError as error:  # the error of a full disk names no file
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
