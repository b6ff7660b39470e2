"""Table files of every format as numbered records of text. Nothing is read as a number or as missing: `007` stays."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import ClassLabel, Features

from clinvqa.configuration.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # rows; above the header there may be a title or notes


@dataclass(frozen=True)
class Column:
    name: str  # its key in the records
    headings: Sequence[str]  # what a file may call it, the most telling first
    required: bool = False
    flag: str = ""  # the flag that gives it another heading


class Record(NamedTuple):
    number: int  # the line or spreadsheet row; the position from 1 in JSON, Parquet and Arrow
    cells: dict[str, Any]  # text; JSON, Parquet and Arrow can also hold lists of text and embedded images
    fault: str = ""


def read_table_file(
    path: str | Path, required: Sequence[str], optional: Sequence[str] = ()
) -> list[tuple[int, dict[str, str]]]:
    """The named columns of a table file as (row number, {name: text}). Optional columns that it lacks are left out."""
    columns = [Column(name, [name], name in required) for name in (*required, *optional)]
    records = list(read_records(Path(path), columns))
    if faults := [f"{path}, row {record.number}: {record.fault}" for record in records if record.fault]:
        raise InputError("\n".join(faults))
    return [(record.number, {name: str(cell) for name, cell in record.cells.items()}) for record in records]


def read_records(path: Path, columns: Sequence[Column]) -> Iterator[Record]:
    """The rows of a table file that are not blank. Headings match whatever their case, spaces and underscores."""
    try:
        match path.suffix.lower():
            case ".csv" | ".tsv" | ".txt":
                yield from _read_delimited(path, columns)
            case ".json":
                yield from _read_objects(path, _json_items(path), columns)
            case ".jsonl" | ".ndjson":
                yield from _read_objects(path, _json_lines(path), columns)
            case ".xlsx":
                yield from _read_workbook(path, columns)
            case ".parquet":
                with pq.ParquetFile(path) as file:
                    features = Features.from_arrow_schema(file.schema_arrow)
                    yield from arrow_records(str(path), features, file.iter_batches(256), columns)
            case _:
                raise InputError(f"{path}: not a table file; the formats are {', '.join(TABLE_SUFFIXES)}")
    except pa.ArrowException as error:
        raise InputError(f"{path}: cannot be read as {path.suffix} ({error})") from error


def arrow_records(
    name: str, features: Features, batches: Iterable[pa.Table | pa.RecordBatch], columns: Sequence[Column]
) -> Iterator[Record]:
    header = list(features)
    found = {key: header[place] for key, place in _locate(name, header, columns).items()}
    labels = {key: features[column].names for key, column in found.items() if isinstance(features[column], ClassLabel)}
    rows = (row for batch in batches for row in batch.select(list(set(found.values()))).to_pylist())
    for number, row in enumerate(rows, 1):
        cells = {key: row[column] for key, column in found.items()}
        for key, names in labels.items():
            cells[key] = None if cells[key] in (None, -1) else names[cells[key]]
        yield Record(number, {key: _to_cell(value) for key, value in cells.items()})


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, row {line}: not UTF-8 text; save the file as UTF-8") from error


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def _read_delimited(path: Path, columns: Sequence[Column]) -> Iterator[Record]:
    text = read_text(path)
    # The delimiter is the one under which the header appears.
    tops = {delimiter: list(islice(_split(text[:100_000], delimiter), HEADER_WITHIN)) for delimiter in DELIMITERS}
    delimiter = max(tops, key=lambda key: max((_likeness(row, columns) for _, row in tops[key]), default=(0, 0)))
    return _read_grid(path, _split(text, delimiter, strictly_for=path), columns)


def _split(text: str, delimiter: str, strictly_for: Path | None = None) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=bool(strictly_for))
    number = 1
    try:
        for row in reader:
            yield number, [_tidy(cell) for cell in row]
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{strictly_for}, row {number}: a quote mark is out of place or unclosed ({error})") from error


def _read_workbook(path: Path, columns: Sequence[Column]) -> Iterator[Record]:
    from clinvqa.data.tables.workbooks import read_sheets  # openpyxl is slow to import

    sheets = {title: list(enumerate(map(_to_cell, rows), 1)) for title, rows in read_sheets(path).items()}
    found = {
        title: max((_likeness(row, columns)[0] for _, row in rows[:HEADER_WITHIN]), default=0)
        for title, rows in sheets.items()
    }
    complete = [title for title in sheets if found[title] == sum(column.required for column in columns)]
    if len(complete) > 1:
        raise InputError(f"{path}: the sheets {', '.join(complete)} each hold a table; join them or save them apart")
    return _read_grid(path, iter(sheets[max(found, key=found.__getitem__)]), columns)


def _read_grid(path: Path, rows: Iterator[tuple[int, list[str]]], columns: Sequence[Column]) -> Iterator[Record]:
    top = list(islice(rows, HEADER_WITHIN))
    if not top:
        raise InputError(f"{path}: the file is empty")
    start = max(range(len(top)), key=lambda index: _likeness(top[index][1], columns)[0])
    header = top[start][1]
    places = _locate(str(path), header, columns)
    width = max(place for place, heading in enumerate(header) if heading) + 1
    for part in (top[start + 1 :], rows):
        for number, row in part:
            if any(row) and row != header:  # files that were joined repeat their header
                fault = "more cells than headings; put text that holds the delimiter in quotes" * any(row[width:])
                yield Record(number, {key: row[at] if at < len(row) else "" for key, at in places.items()}, fault)


def _json_items(path: Path) -> list[tuple[int, Any]]:
    content = _parse_json(path, read_text(path), 1)
    if isinstance(content, dict):  # {"version": …, "data": [the rows]}
        lists = [value for value in content.values() if isinstance(value, list) and value and type(value[0]) is dict]
        content = lists[0] if len(lists) == 1 else None
    if not isinstance(content, list):
        raise InputError(f"{path}: expected one list of objects, with an object for each row")
    return list(enumerate(content, 1))


def _json_lines(path: Path) -> list[tuple[int, Any]]:
    lines = enumerate(read_text(path).split("\n"), 1)
    return [(number, _parse_json(path, line, number)) for number, line in lines if line.strip()]


_JSON = json.JSONDecoder(parse_int=str, parse_float=str)


def _parse_json(path: Path, text: str, first_line: int) -> Any:
    try:
        return _JSON.decode(text)
    except json.JSONDecodeError as error:
        hint = "; a file with one object per line is named .jsonl" if error.msg == "Extra data" else ""
        raise InputError(f"{path}, line {first_line + error.lineno - 1}: not valid JSON ({error.msg}){hint}") from error


def _read_objects(path: Path, items: list[tuple[int, Any]], columns: Sequence[Column]) -> Iterator[Record]:
    if not items:
        raise InputError(f"{path}: the file is empty")
    keys = dict.fromkeys(key for _, item in items if isinstance(item, dict) for key in item)
    spellings: dict[str, list[str]] = {}  # objects may spell one key differently
    for key in keys:
        spellings.setdefault(heading_key(key), []).append(key)
    groups = list(spellings.values())
    found = {name: groups[at] for name, at in _locate(str(path), [group[0] for group in groups], columns).items()}
    for number, item in items:
        if not isinstance(item, dict):
            yield Record(number, dict.fromkeys(found, ""), "not a JSON object")
        elif item:
            cells = {name: next((item[key] for key in group if key in item), None) for name, group in found.items()}
            yield Record(number, {name: _to_cell(value) for name, value in cells.items()})


def _match(header: Sequence[str], columns: Sequence[Column]) -> dict[str, int]:
    keys = [heading_key(heading) for heading in header]
    places = {}
    for column in columns:
        if present := [key for key in map(heading_key, column.headings) if key in keys]:
            places[column.name] = keys.index(present[0])
    return places


def _likeness(row: Sequence[str], columns: Sequence[Column]) -> tuple[int, int]:
    """How much a row looks like the header: the required columns that it names, then its width."""
    return len(_match(row, [column for column in columns if column.required])), len(row)


def _locate(name: str, header: Sequence[str], columns: Sequence[Column]) -> dict[str, int]:
    places = _match(header, columns)
    keys = [heading_key(heading) for heading in header]
    faults = [f'two columns are headed "{header[at]}"' for at in places.values() if keys.count(keys[at]) > 1]
    for column in columns:
        if column.required and column.name not in places:
            faults.append(f'no column "{column.headings[0]}"' + f" (name it with {column.flag})" * bool(column.flag))
    if faults:
        raise InputError(f"{name}: {'; '.join(faults)}. Its columns are: {', '.join(filter(None, header))[:500]}")
    return places


def _tidy(text: str) -> str:
    """Without what nobody typed or can see: no-break spaces from web pages, and padding from fixed-width exports."""
    return text.replace("\xa0", " ").replace("\0", "").strip()


def _to_cell(value: Any) -> Any:
    match value:
        case str():
            return _tidy(value)
        case None:
            return ""
        case bytes():
            return value
        case {"bytes": content, "path": path}:  # how `datasets` stores an image
            return content or _to_cell(path)
        case dict():
            return value
        case list():
            return [_to_cell(item) for item in value]
        case bool():
            return str(value).lower()
        case float():
            return "" if math.isnan(value) else f"{value:.15g}"
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case _:
            return str(value)
