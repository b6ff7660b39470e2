"""The sheet that `clinvqa predict` writes, and its reviewed rows as they come back from a spreadsheet program."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from clinvqa.configuration.errors import InputError
from clinvqa.configuration.facts import Fact
from clinvqa.data.arguments import DataArguments
from clinvqa.data.checks import check_images
from clinvqa.data.facts.facts_file import descriptions_for
from clinvqa.data.facts.naming import with_facts
from clinvqa.data.image_files import ImageFinder
from clinvqa.data.readers.moved_images import with_moved_images
from clinvqa.data.table import Corpus, Row, Source
from clinvqa.data.tables.columns import grouped_by, question_columns
from clinvqa.data.tables.files import open_table
from clinvqa.data.tables.frames import frame_table
from clinvqa.data.tables.records import Column, Record, Table, match_headings
from clinvqa.data.tables.rows import to_rows
from clinvqa.data.tables.spreadsheet import from_cell
from clinvqa.processing.answers import normalize_answer
from clinvqa.processing.images import READER_VERSION
from clinvqa.processing.replies import CANNOT_ANSWER

# The model's answer is not headed "answer", so that no reader of tables can take it for a label.
PICTURE, PREDICTION, REVIEWED, CHECKSUM = "picture", "prediction", "reviewed_answer", "checksum"
HEADINGS = ("image", "question", PREDICTION, "score", REVIEWED, "runner_up", "runner_up_score", "reason")
SHEET_SUFFIXES = (".csv", ".xlsx")
CHECKSUM_START = f"v{READER_VERSION}-"  # another version may read other pixels from the same file
REQUIRED = [
    Column("image", ["image"], required=True),
    Column("question", ["question"], required=True),
    Column("answer", [REVIEWED], required=True),
]


def checksum(digest: str) -> str:
    return f"{CHECKSUM_START}{digest[:8]}"


def is_sheet(dataset: Any) -> bool:
    marks = [Column(heading, [heading]) for heading in (PREDICTION, REVIEWED)]
    is_file = isinstance(dataset, str | os.PathLike) and Path(dataset).suffix.lower() in SHEET_SUFFIXES
    if is_file or isinstance(dataset, pd.DataFrame):
        with suppress(InputError):  # its own reader will say what is wrong with it
            return len(match_headings(_open(dataset).header, marks)) == len(marks)
    return False


def read_sheet_as_dataset(args: DataArguments, known: Sequence[Fact]) -> Corpus:
    if args.label_columns or args.answer_column not in (None, REVIEWED):
        flag = "--label_columns" if args.label_columns else "--answer_column"
        raise InputError(f"{args.dataset_name} is a sheet of predictions, so only {REVIEWED} counts. Omit {flag}.")
    corpus = read_sheet(args.dataset, args)
    return with_facts(corpus, descriptions_for(args.facts, known))


def read_sheet(sheet: Any, args: DataArguments) -> Corpus:
    """The reviewed rows alone."""
    table = _open(sheet)
    usual = {column.name: column for column in question_columns(args, answers_required=False)}
    columns = [*REQUIRED, usual["group"], usual["split"], Column(CHECKSUM, [CHECKSUM], kept=True)]
    rows = list(to_rows(table, _reviewed(table, columns), args))
    if not rows:
        raise InputError(f'{table.name}: no row is reviewed. Write the right answers in the column "{REVIEWED}".')
    folders = filter(None, [args.image_dir, None if isinstance(sheet, pd.DataFrame) else str(table.beside)])
    searches = [with_moved_images(rows, folder) for folder in folders] or [rows]
    checked = zip(*(_with_checked_images(found, args.cache_dir) for found in searches), strict=True)
    rows = [max(tries, key=lambda row: (ImageFinder.exists(row.image), not row.fault)) for tries in checked]
    return Corpus(Source(Path(table.name).stem), rows, grouped_by(args), headings=table.headings(columns[:-1]))


def _open(sheet: Any) -> Table:
    if isinstance(sheet, pd.DataFrame):
        return frame_table("in-memory sheet", sheet)
    if not isinstance(sheet, str | os.PathLike):
        raise InputError(f"--reviews: a sheet is a file or a DataFrame, not {type(sheet).__name__}")
    if not ImageFinder.exists(str(path := Path(sheet).expanduser())):
        raise InputError(f"--reviews: {sheet} is not a file")
    return open_table(path.resolve(), REQUIRED)


def _reviewed(table: Table, columns: Sequence[Column]) -> Iterator[Record]:
    for record in table.records(columns):
        answer = record.cells["answer"]
        if not isinstance(answer, str) or normalize_answer(answer) not in ("", CANNOT_ANSWER):
            cells = {name: from_cell(cell) if isinstance(cell, str) else cell for name, cell in record.cells.items()}
            others = {heading: from_cell(cell) for heading, cell in (record.others or {}).items()}
            own = {heading: cell for heading, cell in others.items() if heading not in (PICTURE, *HEADINGS)}
            yield record._replace(cells=cells, others=own)


def _with_checked_images(rows: Sequence[Row], cache_dir: str | None) -> list[Row]:
    """A path may lead to another image by now, and so may the search for one that has moved."""
    images, _ = check_images((row.image for row in rows if row.image), cache_dir)
    checked = []
    for row in rows:
        others, fault = dict(row.others or {}), row.fault
        written = others.pop(CHECKSUM, "")
        if written.startswith(CHECKSUM_START) and row.image in images and written != checksum(images[row.image].digest):
            fault = fault or f"{row.image} is not the image that was reviewed; if it is a copy, empty its {CHECKSUM}"
        checked.append(replace(row, others=others, fault=fault))
    return checked
