"""Text files of fields between pipes, with no header and no quoting."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import mode

from clinvqa.data.tables.columns import split_in_name
from clinvqa.data.tables.files import HEADER_WITHIN, read_text
from clinvqa.data.tables.records import MAX_CHARACTERS, Column, Line, Table, cell_fault, match_headings, tidy

LAYOUTS = {1: "image|question", 2: "image|question|answer"}  # by the pipes in a line


def read_pipes(path: Path, layout: str) -> Iterator[tuple[int, list[str], str]]:
    """Each line that is not blank as (number, the fields of a `layout` such as "question|answer", fault)."""
    names = layout.split("|")
    for number, line in enumerate(read_text(path).split("\n"), 1):
        fields = [field.strip() for field in line.split("|")]
        if len(fields) != len(names):
            if line.strip():
                yield number, [""] * len(names), f"expected {layout}"
        elif len(line) <= MAX_CHARACTERS and "#" not in line:  # nearly every line, and no cell of it can be at fault
            yield number, fields, ""
        else:
            fault = next(filter(None, map(cell_fault, names, fields)), "")
            yield number, [""] * len(names) if fault else fields, fault


def is_pipe_file(path: Path) -> bool:
    return any("|" in line for line in _top_lines(path)[:1])


def open_headerless(path: Path, columns: Sequence[Column]) -> Table | None:
    """The table in a .txt file of `image|question|answer` lines, unless the file has a header or other lines."""
    top = _top_lines(path)
    layout = LAYOUTS.get(mode(line.count("|") for line in top)) if top else None
    required = [column for column in columns if column.required]
    if not layout or any(len(match_headings(re.split("[|,;\t]", line), required)) > 1 for line in top):
        return None

    def lines(_: Collection[int]) -> Iterator[Line]:
        for number, fields, fault in read_pipes(path, layout):
            yield number, [*map(tidy, fields), ""], fault  # two fields leave the answer empty

    return Table(str(path), ["image", "question", "answer"], lines, images_beside(path))


def images_beside(file: Path) -> Path:
    """The folder of a file's images, as `Train_images` is that of `Train_QA_pairs.txt`."""
    folders = [path for path in file.parent.glob("*[_-][Ii]mages") if path.is_dir()]
    fitting = [folder for folder in folders if split_in_name(folder.name) in ("", split_in_name(file.stem))]
    return fitting[0] if len(fitting) == 1 else file.parent


def _top_lines(path: Path) -> list[str]:
    if path.suffix.lower() != ".txt" or not path.is_file():
        return []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return [line for line in islice(file, HEADER_WITHIN) if line.strip()]
