"""Opening table files of every format."""

import csv
import io
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Features

from clinvqa.configuration.errors import InputError
from clinvqa.data.tables.frames import BATCH, arrow_table
from clinvqa.data.tables.json_files import json_items, object_table
from clinvqa.data.tables.records import Column, Line, Table, match_headings, tidy

TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # rows; above the header there may be a title or notes

Grid: TypeAlias = Iterator[tuple[int, list[str]]]  # numbered rows, the header among them


def read_table_file(
    path: str | Path, required: Sequence[str], optional: Sequence[str] = ()
) -> list[tuple[int, dict[str, str]]]:
    """The named columns of a table file as (row number, {name: text}). Optional columns that it lacks are left out."""
    columns = [Column(name, [name], name in required) for name in (*required, *optional)]
    records = list(open_table(Path(path), columns).records(columns))
    if faults := [f"{path}, row {record.number}: {record.fault}" for record in records if record.fault]:
        raise InputError("\n".join(faults))
    return [(record.number, {name: str(cell) for name, cell in record.cells.items()}) for record in records]


def open_table(path: Path, columns: Sequence[Column]) -> Table:
    """The table in a file. The required `columns` show where it is: its sheet, its delimiter and its header's row."""
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            table = _open_delimited(path, columns)
        case ".json" | ".jsonl" | ".ndjson":
            table = object_table(str(path), json_items(str(path), read_text(path), columns))
        case ".xlsx":
            table = _open_workbook(path, columns)
        case ".parquet":
            table = _open_parquet(path)
        case _:
            raise InputError(f"{path}: not a table file; the formats are {', '.join(TABLE_SUFFIXES)}")
    return replace(table, beside=path.parent)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, row {line}: not UTF-8 text; save the file as UTF-8") from error


def _open_delimited(path: Path, columns: Sequence[Column]) -> Table:
    text = read_text(path)
    # The limit is the process's. By default it is 128 kB, which a report in a column that nobody reads can exceed.
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    # The delimiter is the one under which the header appears.
    tops = {delimiter: list(islice(_split(text[:100_000], delimiter), HEADER_WITHIN)) for delimiter in DELIMITERS}
    delimiter = max(tops, key=lambda key: max((_likeness(row, columns) for _, row in tops[key]), default=(0, 0)))
    return _grid_table(path, partial(_split, text, delimiter, strictly_for=path), columns)


def _split(text: str, delimiter: str, strictly_for: Path | None = None) -> Grid:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=bool(strictly_for))
    number = 1
    try:
        for row in reader:
            yield number, [tidy(cell) for cell in row]
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{strictly_for}, row {number}: a quote mark is out of place or unclosed ({error})") from error


def _open_workbook(path: Path, columns: Sequence[Column]) -> Table:
    from clinvqa.data.tables.workbooks import read_sheets  # openpyxl is slow to import

    sheets = read_sheets(path)
    found = {
        title: max((_likeness(row, columns)[0] for _, row in rows[:HEADER_WITHIN]), default=0)
        for title, rows in sheets.items()
    }
    required = sum(column.required for column in columns)
    best = max(found, key=found.__getitem__)
    rivals = [title for title in sheets if found[title] == found[best] >= min(2, required)]
    if len(rivals) > 1:
        raise InputError(f"{path}: the sheets {', '.join(rivals)} each hold a table; join them or save them apart")
    return _grid_table(path, partial(iter, sheets[best]), columns)


def _grid_table(path: Path, grid: Callable[[], Grid], columns: Sequence[Column]) -> Table:
    top = [row for _, row in islice(grid(), HEADER_WITHIN)]
    if not any(map(any, top)):
        raise InputError(f"{path}: the file is empty")
    start = max((at for at, row in enumerate(top) if any(row)), key=lambda at: _likeness(top[at], columns)[0])
    header = top[start]
    width = max(at for at, heading in enumerate(header) if heading) + 1

    def lines(_: Collection[int]) -> Iterator[Line]:
        for number, row in islice(grid(), start + 1, None):
            if not any(row) or row == header:  # files that were joined repeat their header
                continue
            if len(row) == width:
                yield number, row, ""
            elif any(row[width:]):
                yield number, row, "more cells than headings; add a heading, or quote text that holds the delimiter"
            else:
                yield number, row + [""] * (width - len(row)), ""

    return Table(str(path), header[:width], lines)


def _likeness(row: Sequence[str], columns: Sequence[Column]) -> tuple[int, int]:
    """How much a row looks like the header: the required columns that it names, then its width."""
    return len(match_headings(row, [column for column in columns if column.required])), len(row)


def _open_parquet(path: Path) -> Table:
    def batches() -> Iterator[pa.RecordBatch]:
        with _parquet_file(path) as file:
            yield from file.iter_batches(BATCH)

    with _parquet_file(path) as file:
        return arrow_table(str(path), Features.from_arrow_schema(file.schema_arrow), batches)


@contextmanager
def _parquet_file(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except pa.ArrowException as error:
        raise InputError(f"{path}: cannot be read as {path.suffix} ({error})") from error
