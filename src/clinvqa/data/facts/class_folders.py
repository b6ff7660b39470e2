"""Images in a folder for each class, perhaps inside a folder for each split."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from clinvqa.data.readers.image_sets import is_image
from clinvqa.data.table import Corpus, Row, Source
from clinvqa.data.tables.columns import SPLIT_NAMES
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
    classes = {part.name for place in _splits(folder) for part in _folders(place) if not MASK.fullmatch(part.name)}
    return len(classes) > 1


def read_class_folders(folder: Path, fact: str) -> Corpus:
    rows: list[Row] = []
    masks = 0
    for place, split in _splits(folder).items():
        for part in _folders(place):
            files = sorted(_images(part))
            scans = [file for file in files if not MASK.search(str(file.relative_to(part)))]
            masks += len(files) - len(scans)
            # Several folders inside a class are patients, studies or videos.
            groups = [file.relative_to(part).parts[0] if file.parent != part else "" for file in scans]
            grouped = len(set(groups) - {""}) > 1
            for number, (file, group) in enumerate(zip(scans, groups, strict=True), 1):
                row = Row(
                    str(part), number, split, str(file), "", [part.name], group=group if grouped else "", fact=fact
                )
                rows.append(row)
        if loose := sum(map(is_image, place.glob("[!.]*"))):
            logger.warning("%s: %s images are in no class's folder, and are not read", place, loose)
    if masks:
        logger.warning("%s: %s images are named as masks, and are not read", folder, masks)
    return Corpus(Source(folder.name), rows)


def _splits(folder: Path) -> dict[Path, str]:
    named = {part: SPLIT_NAMES.get(part.name.casefold(), "") for part in _folders(folder)}
    return named if named and all(named.values()) else {folder: ""}


def _folders(folder: Path) -> list[Path]:
    return [part for part in sorted(folder.glob("[!.]*")) if part.name != "__MACOSX" and any(_images(part))]


def _images(folder: Path) -> Iterator[Path]:
    for file in folder.rglob("*"):
        if not any(part.startswith(".") for part in file.relative_to(folder).parts) and is_image(file):
            yield file
