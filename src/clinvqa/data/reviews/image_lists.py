"""The images that a model is asked about: those of folders, patterns, files and tables."""

import glob
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.image_files import IMAGE_SUFFIXES, ImageFinder
from clinvqa.data.readers.image_sets import is_image
from clinvqa.data.readers.moved_images import with_moved_images
from clinvqa.data.readers.user_tables import open_tables
from clinvqa.data.table import InMemory, Row
from clinvqa.data.tables.columns import question_columns
from clinvqa.data.tables.files import TABLE_SUFFIXES
from clinvqa.data.tables.rows import to_rows

logger = logging.getLogger(__name__)


def find_images(source: Any, args: DataArguments) -> list[Row]:
    """A row without a question for each distinct image. `args` say how a table is read."""
    if isinstance(source, InMemory):
        rows = listed_images(replace(args, dataset=source))
    else:
        names = [source] if isinstance(source, str) or not isinstance(source, Iterable) else list(source)
        if not all(isinstance(name, str | os.PathLike) and os.fspath(name) for name in names):
            raise InputError("The images are a folder, a pattern, a file, a list of those, or a table.")
        rows = _named_images(list(map(os.fspath, names)), args)
    if not rows:
        raise InputError("No images were given.")
    return _distinct(rows)


def listed_images(args: DataArguments) -> list[Row]:
    """A row for each row of the dataset's tables, whether or not it has a question or a label."""
    usual = {column.name: column for column in question_columns(args, answers_required=False)}
    columns = [usual["image"], replace(usual["split"], kept=True)]
    rows: list[Row] = []
    for table in open_tables(args, columns)[1]:
        records = (record._replace(cells=record.cells | {"question": ""}) for record in table.records(columns))
        rows += to_rows(table, records, replace(args, split_by="image"))  # nothing is cut, so no split is a fault
    return with_moved_images(rows, args.image_dir) if args.image_dir else rows


def _named_images(names: Sequence[str], args: DataArguments) -> list[Row]:
    """Among several files, an image that is missing gets its row. Alone, it is a mistyped name."""
    rows: list[Row] = []
    for name in names:
        path = os.path.abspath(os.path.expanduser(name))  # noqa: PTH100, PTH111  (a link keeps its own name)
        if Path(path).suffix.lower() in TABLE_SUFFIXES and ImageFinder.exists(path):
            rows += listed_images(replace(args, dataset=path))
            continue
        if os.path.isdir(path):  # noqa: PTH112  (Path raises on long text)
            files = _images_among([path], name)
        elif ImageFinder.exists(path):
            files = [path]
        elif glob.has_magic(name) and (matches := glob.glob(os.path.expanduser(name), recursive=True)):  # noqa: PTH111, PTH207
            files = _images_among(sorted(map(os.path.abspath, matches)), name)
        elif len(names) > 1 and Path(path).suffix.lower() in IMAGE_SUFFIXES and not glob.has_magic(name):
            files = [path]
        else:
            raise InputError(f"{name}: no such file or folder. Give a folder, a pattern or a table of images first.")
        rows += [Row(name, number, "", file, "", []) for number, file in enumerate(files, 1)]
    return rows


def _images_among(paths: Sequence[str], name: str) -> list[str]:
    images: list[str] = []
    others: list[str] = []
    for file in dict.fromkeys(file for path in paths for file in _files_in(path)):
        (images if _may_be_image(Path(file)) else others).append(file)
    if not images:
        raise InputError(f"{name}: has no images")
    if others:
        logger.warning("%s: files that are no images are passed over: %s, such as %s", name, len(others), others[0])
    return images


def _files_in(path: str, above: frozenset[Path] = frozenset()) -> Iterator[str]:
    """At any depth and through links, without hidden files."""
    if not Path(path).is_dir():
        yield path
    elif (folder := Path(path).resolve()) not in above:
        for entry in sorted(Path(path).iterdir()):
            if not entry.name.startswith("."):
                yield from _files_in(str(entry), above | {folder})


def _may_be_image(file: Path) -> bool:
    """A file that cannot be opened may be one, and its row will say so."""
    try:
        return is_image(file) or (file.suffix.lower() in IMAGE_SUFFIXES and not file.exists())
    except OSError:
        return True


def _distinct(rows: Sequence[Row]) -> list[Row]:
    """An image that has several rows keeps the cells in which they agree."""
    kept: dict[object, Row] = {}
    for row in rows:
        first = kept.setdefault(row.image or row, row)
        if first.others and row.others and first.others != row.others:
            agreed = {heading: cell for heading, cell in first.others.items() if row.others.get(heading) == cell}
            kept[row.image] = replace(first, others=agreed)
    return list(kept.values())
