"""Images in a folder for each class, perhaps inside a folder for each split."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from clinvqa.data.readers.image_sets import is_image
from clinvqa.data.table import Corpus, Row, Source
from clinvqa.data.tables.columns import SPLIT_NAMES, split_in_name
from clinvqa.data.tables.files import TABLE_SUFFIXES

logger = logging.getLogger(__name__)
DEFAULT_FACT = "finding"
MASK = re.compile(r"(?<![a-z])(masks?|segmentations?)(?![a-z])", re.IGNORECASE)


def is_class_folders(folder: Path) -> bool:
    """A table in the folder comes first, since it may describe the same images."""
    if not folder.is_dir():
        return False
    places = [folder, folder / "data", *_splits(folder)]
    if any(file.suffix.lower() in TABLE_SUFFIXES for place in places for file in place.glob("[!.~]*")):
        return False
    classes = {part.name for place in _splits(folder) for part in _folders(place) if not MASK.search(part.name)}
    return len(classes) > 1


def read_class_folders(folder: Path, fact: str) -> Corpus:
    rows: list[Row] = []
    masks = 0
    splits = _splits(folder)
    for place, split in splits.items():
        for part in _folders(place):
            files = sorted(_images(part))
            scans = [file for file in files if not MASK.search(str(file.relative_to(place)))]
            masks += len(files) - len(scans)
            for number, (file, group) in enumerate(zip(scans, _groups(scans, part), strict=True), 1):
                rows.append(Row(str(part), number, split, str(file), "", [part.name], group=group, fact=fact))
        if loose := sum(map(is_image, place.glob("[!.]*"))):
            logger.warning("%s: %s images are in no class's folder, and are not read", place, loose)
    if folder not in splits and (unread := [part.name for part in _folders(folder) if part not in splits]):
        logger.warning("%s: not read, since their names give no split: %s", folder, ", ".join(unread))
    if masks:
        logger.warning("%s: %s images are named as masks, and are not read", folder, masks)
    return Corpus(Source(folder.name), rows)


def _groups(scans: list[Path], part: Path) -> list[str]:
    """Folders inside a class are patients, studies or videos, unless there is just one, such as `images`."""
    names = [file.relative_to(part).parts[0] if file.parent != part else "" for file in scans]
    folders = set(names) - {""}
    is_numbered = any(re.search(r"\d", name) for name in folders - {part.name})
    return names if len(folders) > 1 or is_numbered else [""] * len(scans)


def _splits(folder: Path) -> dict[Path, str]:
    """Beside a training folder, no folder is a class. Without one, `test positive` may be."""
    named = {part: split_in_name(part.name) for part in _folders(folder)}
    has_training = any(split == "train" and _folders(part) for part, split in named.items())
    if has_training or (named and all(part.name.casefold() in SPLIT_NAMES for part in named)):
        return {part: split for part, split in named.items() if split}
    return {folder: ""}


def _folders(folder: Path) -> list[Path]:
    return [part for part in sorted(folder.glob("[!.]*")) if part.name != "__MACOSX" and any(_images(part))]


def _images(folder: Path) -> Iterator[Path]:
    for file in folder.rglob("*"):
        if not any(part.startswith(".") for part in file.relative_to(folder).parts) and is_image(file):
            yield file
