"""A table of any origin, and its rows as numbered records of text. Nothing is read as a number: `007` stays."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from PIL import Image

from clinvqa.configuration.errors import InputError

MAX_CHARACTERS = 1000  # in a cell that is used
MAX_OTHER_CHARACTERS = 200  # what is kept of any other
# In a CSV file they stand in the spreadsheet's language, as #BEZUG! for #REF!. Err:502 is LibreOffice's.
SPREADSHEET_ERROR = re.compile(r"#[^\sa-z\d#]{2,}0?[!?]|#(N/[ABD]|NV|Н/Д|##+)|Err:5\d\d")  # noqa: RUF001
MAX_DEPTH = 4  # a conversation is a list of turns, whose content is a list of parts

Line: TypeAlias = tuple[int, Sequence[Any], str]  # a row's number, a cell for each heading, and what is wrong with it


@dataclass(frozen=True)
class Column:
    name: str  # its key in the records
    headings: Sequence[str]  # what a file may call it, the most telling first
    required: bool = False
    flag: str = ""  # the flag that gives it another heading
    kept: bool = False  # whether it is among a record's `others` too


class Record(NamedTuple):
    number: int  # the line or spreadsheet row; the position from 1 in JSON, Parquet, Arrow and memory
    cells: dict[str, Any]  # text, by the columns' names; where the format has them, also lists, objects and images
    fault: str = ""
    others: Mapping[str, str] | None = None  # the text of the columns that were not asked for, by heading


@dataclass(frozen=True)
class Table:
    """A file, a sheet, a split of a `datasets` dataset or a DataFrame."""

    name: str  # for messages
    header: Sequence[str]
    lines: Callable[[Collection[int]], Iterable[Line]]  # outside these places, what is no text may be left out
    beside: Path = Path()  # where its images are looked for
    split: str = ""  # what its name says about all its rows
    roleless: Collection[str] = ()  # headings that do not mean here what they usually do

    def headings(self, columns: Sequence[Column]) -> dict[str, str]:
        """The heading that is taken for each of the columns that the table has."""
        return {name: self.header[at] for name, at in self._locate(columns).items()}

    def records(self, columns: Sequence[Column]) -> Iterator[Record]:
        """The rows that are not blank. Headings match whatever their case, spaces and underscores."""
        places = self._locate(columns)
        taken = {places.get(column.name) for column in columns if not column.kept}
        spare = {heading: at for at, heading in enumerate(self.header) if heading and at not in taken}

        @lru_cache(maxsize=1024)  # the rows of one patient or video share one mapping
        def others(*texts: str | None) -> dict[str, str]:
            return {heading: _shorten(text) for heading, text in zip(spare, texts, strict=True) if text is not None}

        for number, line, fault in self.lines(set(places.values())):
            rest = others(*[line[at] if type(line[at]) is str else None for at in spare.values()]) if spare else None
            yield Record(number, {name: line[at] for name, at in places.items()}, fault, rest)

    def _locate(self, columns: Sequence[Column]) -> dict[str, int]:
        header = ["" if heading in self.roleless else heading for heading in self.header]
        places = match_headings(header, [column for column in columns if not column.required])
        places |= match_headings(self.header, [column for column in columns if column.required])
        keys = [heading_key(heading) for heading in self.header]
        faults = [f'two columns are headed "{self.header[at]}"' for at in places.values() if keys.count(keys[at]) > 1]
        for column in columns:
            if column.required and column.name not in places:
                advice = f" (name it with {column.flag})" if column.flag else ""
                faults.append(f'no column "{column.headings[0]}"{advice}')
        if faults:
            listed = ", ".join(filter(None, self.header))[:500]
            advice = "" if places else ". If those are no headings, add a first row that names the columns"
            raise InputError(f"{self.name}: {'; '.join(dict.fromkeys(faults))}. Its columns are: {listed}{advice}")
        return {column.name: places[column.name] for column in columns if column.name in places}


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def match_headings(header: Sequence[str], columns: Sequence[Column]) -> dict[str, int]:
    """The place of each of the columns that the header names."""
    keys = [heading_key(heading[:MAX_OTHER_CHARACTERS]) for heading in header]
    places = {}
    for column in columns:
        if present := [key for key in map(heading_key, column.headings) if key in keys]:
            places[column.name] = keys.index(present[0])
    return places


def cell_fault(name: str, cell: Any) -> str:
    """Why a cell cannot be used as the text of a question, an answer or the like."""
    if not isinstance(cell, str):
        return f"the {name} is a list, an object or an image, where one value is expected"
    if len(cell) > MAX_CHARACTERS:
        return f"the {name} has {len(cell):,} characters; the limit is {MAX_CHARACTERS:,}"
    if SPREADSHEET_ERROR.fullmatch(cell):
        return f"the {name} is the spreadsheet error {cell}"
    return ""


def tidy(text: str) -> str:
    """Without what nobody typed or can see: no-break spaces from web pages, and padding from fixed-width exports."""
    return text.replace("\xa0", " ").replace("\0", "").strip()


def as_cell(value: Any, depth: int = 0) -> Any:
    """A single value as text, and a list or an object with text inside. An image stays what it is."""
    match value:
        case str():
            return tidy(str(value))
        case _ if value is None or value is pd.NA or value is pd.NaT:
            return ""
        case bytearray() | memoryview():
            return bytes(value)
        case bytes() | Image.Image():
            return value
        case {"bytes": content, "path": path}:  # how `datasets` stores an image
            return content or as_cell(path, depth + 1)
        case dict() | list() | tuple() if depth == MAX_DEPTH:
            return {}
        case dict():
            return {str(key): as_cell(item, depth + 1) for key, item in value.items()}
        case [[int() | float() | [int() | float(), *_], *_], *_]:  # how Arrow gives an array of pixels
            return _pixels(value)
        case list() | tuple():
            return [as_cell(item, depth + 1) for item in value]
        case np.ndarray() if value.ndim == 1:  # how pandas gives a list
            return as_cell(value.tolist(), depth)
        case bool() | np.bool_():
            return str(value).lower()
        case float() | np.floating():
            return "" if math.isnan(value) else f"{float(str(value)):.15g}"
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case _ if getattr(value, "ndim", 0) > 1:
            return value
        case _:
            return str(value)


def _pixels(rows: list[Any]) -> np.ndarray | dict[str, str]:
    try:
        pixels = np.array(rows)
    except ValueError:  # rows of different lengths, such as outlines
        return {}
    fits_a_byte = pixels.dtype.kind == "i" and pixels.min() >= 0 and pixels.max() <= 255
    return pixels.astype(np.uint8) if fits_a_byte else pixels


def _shorten(text: str) -> str:
    return text if len(text) <= MAX_OTHER_CHARACTERS else f"{text[: MAX_OTHER_CHARACTERS - 1]}…"
