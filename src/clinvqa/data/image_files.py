"""From what a table says about an image to the reference of a local file."""

import hashlib
import os
from collections import defaultdict
from pathlib import Path
from unicodedata import normalize

from clinvqa.configuration.errors import InputError
from clinvqa.data.cache import cache_folder, write_whole
from clinvqa.processing.images import split_frame

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".jp2", ".dcm", ".dicom")
USUAL_FOLDERS = ("images", "imgs")


class ImageFinder:
    """Finds images under `image_dir` or, without one, beside the table or in its `images` folder."""

    def __init__(self, beside: Path, image_dir: str | None = None) -> None:
        root = Path(image_dir or beside).expanduser().resolve()
        if not root.is_dir():
            raise InputError(f"--image_dir: {root} is not a folder")
        self._roots = [root] if image_dir else [root, *(root / name for name in USUAL_FOLDERS)]
        self._references: dict[str, str] = {}
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def __call__(self, name: str) -> str:
        """The absolute path, with any `#frame`. For an image that is missing, it is where the image should be."""
        if name not in self._references:
            file, frame = split_frame(name.replace("\\", "/"))
            found = next(filter(None, (self._find(root, file) for root in self._roots)), self._roots[0] / file)
            self._references[name] = os.path.normpath(found) + ("" if frame is None else f"#{frame}")
        return self._references[name]

    @staticmethod
    def exists(reference: str) -> bool:
        return os.path.isfile(split_frame(reference)[0])  # noqa: PTH113  (Path raises on long text)

    def _find(self, root: Path, file: str) -> Path | None:
        if self.exists(str(root / file)):
            return root / file
        # Tables from Windows and macOS ignore letter case, and image ids often lack the suffix.
        for part in Path(file).parts:
            matches = [root / part] if part in ("/", "..") else self._listing(root).get(_loosely(part), [])
            if len(matches) != 1:
                return None
            root = matches[0]
        return root

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._listings:
            listing: dict[str, list[Path]] = defaultdict(list)
            for path in folder.glob("*"):
                listing[_loosely(path.name)].append(path)
                if path.suffix.lower() in IMAGE_SUFFIXES:
                    listing[_loosely(path.stem)].append(path)
            self._listings[folder] = listing
        return self._listings[folder]


def store_image(content: bytes, cache_dir: str | None) -> str:
    """Keep an embedded image in the cache, once however many rows hold it, and return its path."""
    path = cache_folder("images", cache_dir) / hashlib.sha256(content).hexdigest()[:32]
    if not path.exists():
        write_whole(path, content)
    return str(path)


def _loosely(name: str) -> str:
    return normalize("NFC", name).casefold()
