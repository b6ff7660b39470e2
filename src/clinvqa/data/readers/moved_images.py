"""Finding images whose paths were written on another machine, by how those paths end."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple, TypeAlias

from clinvqa.data.image_files import IMAGE_SUFFIXES, ImageFinder, loosely
from clinvqa.data.table import Row
from clinvqa.processing.images import split_frame

Ending: TypeAlias = tuple[str, ...]  # the last folders of a path, and the file's name


class Moved(NamedTuple):
    reference: str
    fault: str = ""


def with_moved_images(rows: Sequence[Row], folder: str) -> list[Row]:
    """The rows, with each missing image looked for under the folder."""
    moved = find_moved({row.image for row in rows if row.image}, folder)
    return [
        replace(row, image=found.reference, fault=row.fault or found.fault) if (found := moved.get(row.image)) else row
        for row in rows
    ]


def find_moved(references: Iterable[str], image_dir: str) -> dict[str, Moved]:
    """For the missing images that something under `image_dir` fits: the one file, or why none can be chosen."""
    files = {reference: split_frame(reference)[0] for reference in references}
    present = set(filter(ImageFinder.exists, set(files.values())))
    if len(present) == len(set(files.values())):
        return {}
    listing = Listing(Path(image_dir).expanduser().resolve(), files.values())
    fits = {file: listing.best_fits(file) for file in set(files.values()) - present}
    # Two patients' scan.png cannot both be the one scan.png that is here. The path that fits better has it.
    claims = defaultdict(list)
    for length, candidates in fits.values():
        if len(candidates) == 1:
            claims[candidates[0]].append(length)

    moved = {}
    advice = "write the image's path as it is within --image_dir"
    for reference, file in files.items():
        length, candidates = fits.get(file, (0, []))
        if len(candidates) > 1:
            moved[reference] = Moved(reference, f"{file}: both {candidates[0]} and {candidates[1]} fit; {advice}")
        elif not candidates or candidates[0] in present or length < max(claims[candidates[0]]):
            continue
        elif claims[candidates[0]].count(length) > 1:
            moved[reference] = Moved(reference, f"{file}: {candidates[0]} fits another row's image too; {advice}")
        else:
            moved[reference] = Moved(candidates[0] + reference.removeprefix(file))
    return moved


class Listing:
    """The files under a folder, by each way that their paths end. An image counts without its suffix too."""

    def __init__(self, root: Path, named: Iterable[str]) -> None:
        self._root = f"{root}{os.sep}"
        self._named_folders = {folder for file in named for folder in self._parts(file)[:-1]}
        self._folders: set[str] = set()
        self._by_ending: dict[Ending, list[str]] = defaultdict(list)
        for folder, folders, names in os.walk(root):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            self._folders.update(map(loosely, folders))
            above = tuple(map(loosely, (root.name, *Path(folder).relative_to(root).parts)))
            for name in sorted(names):
                file = Path(folder, name)
                spellings = [name, file.stem] if file.suffix.lower() in IMAGE_SUFFIXES else [name]
                for start, spelling in product(range(len(above) + 1), spellings):
                    self._by_ending[*above[start:], loosely(spelling)].append(str(file))

    def best_fits(self, file: str) -> tuple[int, list[str]]:
        """The length of the longest ending that files share with this one, and those files."""
        parts = self._parts(file)
        for start in range(len(parts)):
            if candidates := self._by_ending.get(parts[start:]):
                length = len(parts) - start
                if all(self._is_other(parts[:start], self._parts(other)[:-length]) for other in candidates[:2]):
                    break
                return length, candidates
        return 0, []

    def _is_other(self, named: Ending, found: Ending) -> bool:
        """Whether two paths part at folders that stand for different things, such as two patients or two videos."""
        if not named or not found or named[-1] in found:
            return False
        numbered_alike = re.sub(r"\d+", "0", named[-1]) == re.sub(r"\d+", "0", found[-1])
        told_apart = named[-1] in self._folders or (found[-1] in self._named_folders and found[-1] not in named)
        return numbered_alike or told_apart

    def _parts(self, file: str) -> Ending:
        return tuple(loosely(file.removeprefix(self._root)).replace("\\", "/").strip("/").split("/"))
