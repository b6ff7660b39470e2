"""Replaces several files of a folder in one step, and leaves its other files where they are.

Only a single rename is atomic. So each name first becomes a link through `current`, which shows the old files. One
rename then points `current` at the new ones, and the links turn back into files. At any moment, all names show one set.
"""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from clinvqa.disk import FULL

WORKPLACE = ".run_saving"
CURRENT = Path(WORKPLACE, "current")
KEYSTONE = "config.json"  # without it, no model loads


def stage(folder: Path) -> Path:
    """An empty place for the new files."""
    (place := folder / WORKPLACE / "new").mkdir(parents=True)
    return place


def swap(folder: Path, outdated: Collection[str]) -> None:
    """Makes the staged files count, in place of their namesakes and of `outdated`. `settle` must follow."""
    workplace = folder / WORKPLACE
    staged = list((workplace / "new").iterdir())
    for file in staged:
        with file.open("rb+") as content:
            os.fsync(content.fileno())  # or a power cut could leave the new names empty
    names = sorted({*outdated, *(file.name for file in staged)}, key=lambda name: (name != KEYSTONE, name))
    if not has_links(workplace, staged[0]):  # then the old files move aside, and no model loads until `settle`
        (folder / CURRENT).mkdir()
        for name in names:
            if (folder / name).exists():
                (folder / name).rename(folder / CURRENT / name)
        (folder / CURRENT).rename(workplace / "replaced")
        return
    (workplace / "old").mkdir()
    for name in names:
        if (folder / name).exists():
            (workplace / "old" / name).hardlink_to((folder / name).resolve())
    point(folder / CURRENT, Path("old"), workplace)
    for name in names:
        point(folder / name, CURRENT / name, workplace)
    point(folder / CURRENT, Path("new"), workplace)


def settle(folder: Path) -> None:
    """Leaves plain files: the new ones if `swap` got as far as to make them count, and else the old ones."""
    workplace = folder / WORKPLACE
    if not workplace.exists():
        return
    source = workplace / "new" if (workplace / "replaced").exists() else folder / CURRENT
    for file in sorted(source.glob("*"), key=lambda file: file.name == KEYSTONE):
        file.replace(folder / file.name)
    for path in folder.iterdir():
        if path.is_symlink() and path.readlink().parent == CURRENT:
            path.unlink()
    shutil.rmtree(workplace)


def point(link: Path, target: Path, workplace: Path) -> None:
    (workplace / "link").symlink_to(target)
    (workplace / "link").replace(link)


def has_links(workplace: Path, file: Path) -> bool:
    """FAT and most mounted cloud drives have none, and Windows cannot replace one that leads to a folder."""
    try:
        (workplace / "hard").hardlink_to(file)
        (workplace / "soft").symlink_to("hard")
    except OSError as error:
        if error.errno in FULL:
            raise
        return False
    return os.name != "nt"
