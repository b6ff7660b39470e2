"""From what a table says about an image to the reference of a local file."""

import hashlib
import io
import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

import numpy as np
from PIL import Image

from clinvqa.configuration.errors import InputError
from clinvqa.data.cache import cache_folder, write_whole
from clinvqa.processing.images import ImageSource, read_image, split_frame
from clinvqa.processing.pixels import digest_pixels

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
            matches = [root / part] if part in ("/", "..") else self._listing(root).get(loosely(part), [])
            if len(matches) != 1:
                return None
            root = matches[0]
        return root

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._listings:
            listing: dict[str, list[Path]] = defaultdict(list)
            for path in folder.glob("*"):
                listing[loosely(path.name)].append(path)
                if path.suffix.lower() in IMAGE_SUFFIXES:
                    listing[loosely(path.stem)].append(path)
            self._listings[folder] = listing
        return self._listings[folder]


class ImageStore:
    """Keeps images that have no file in the cache, each once however many rows hold it."""

    def __init__(self, cache_dir: str | None) -> None:
        self._cache_dir = cache_dir
        self._last: tuple[object, str] = (None, "")

    def __call__(self, image: ImageSource) -> str:
        """The image's path in the cache."""
        if image is not self._last[0]:  # an image's questions usually follow each other
            self._last = image, self._store(image)
        return self._last[1]

    def _store(self, image: ImageSource) -> str:
        if isinstance(image, bytes):
            path = self._folder / hashlib.sha256(image).hexdigest()[:32]
            if not path.exists():
                write_whole(path, image)
            return str(path)
        # No file format holds every mode and type of array, so the pixels are stored as a model sees them.
        pixels = read_image(image)
        path = self._folder / f"{digest_pixels(pixels)}.png"
        if not path.exists():
            file = io.BytesIO()
            Image.fromarray(np.asarray(pixels)).save(file, "PNG", compress_level=1)  # without the original's tags
            write_whole(path, file.getvalue())
        return str(path)

    @cached_property
    def _folder(self) -> Path:
        return cache_folder("images", self._cache_dir)


def loosely(name: str) -> str:
    """A name as Windows and macOS compare it."""
    return normalize("NFC", name).casefold()
