"""Users' own tables: a file, a folder with a file for each split, a `datasets` dataset or a DataFrame."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from datasets import Dataset, DatasetDict

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.readers.hub import dataset_tables, is_saved_dataset, open_dataset
from clinvqa.data.table import SPLITS, Corpus, Row, Source
from clinvqa.data.tables.columns import SPLIT_NAMES, grouped_by, question_columns, question_records, split_in_name
from clinvqa.data.tables.files import TABLE_SUFFIXES, open_table
from clinvqa.data.tables.frames import frame_table
from clinvqa.data.tables.pipe_files import is_pipe_file, open_headerless
from clinvqa.data.tables.records import Column, Table
from clinvqa.data.tables.rows import to_rows

logger = logging.getLogger(__name__)
SHARD = re.compile(r"-\d+-of-\d+.*")


def read_user_tables(args: DataArguments, answers_required: bool) -> Corpus:
    source, tables = open_tables(args, question_columns(args, answers_required=True))
    return read_questions(source, tables, args, answers_required)


def open_tables(args: DataArguments, columns: Sequence[Column]) -> tuple[Source, list[Table]]:
    """The tables of any source that consists of tables. The required `columns` show where a file's header is."""
    name = args.dataset_name
    match args.dataset:
        case pd.DataFrame():
            return Source(name), [frame_table(name, args.dataset)]
        case Dataset():
            return Source(name), dataset_tables(name, {"": args.dataset}, args.split_by)
        case DatasetDict():
            return Source(name), dataset_tables(name, args.dataset, args.split_by)
    path = Path(name).expanduser().resolve()
    if not path.exists() or is_saved_dataset(path):
        name = str(path) if path.exists() else name
        source, parts = open_dataset(name, args.dataset_config_name, args.cache_dir)
        return source, dataset_tables(name, parts, args.split_by)
    files = {path: ""} if path.is_file() else _find_tables(path)
    tables = [replace(_open_file(file, columns), split=split) for file, split in files.items()]
    return Source(path.stem if path.is_file() else path.name), tables


def read_questions(source: Source, tables: Sequence[Table], args: DataArguments, answers_required: bool) -> Corpus:
    rows: list[Row] = []
    taken: dict[str, list[str]] = defaultdict(list)
    errors = []
    for table in tables:
        try:
            headings, records = question_records(table, args, answers_required)
            rows += to_rows(table, records, args)
        except InputError as error:
            errors.append(str(error))
            continue
        for role, heading in headings.items():
            taken[role].append(heading)
    if errors:
        raise InputError("\n".join(dict.fromkeys(errors)))
    headings = {role: " or ".join(dict.fromkeys(names)) for role, names in taken.items()}
    return Corpus(source, rows, grouped_by(args), headings=headings)


def _find_tables(folder: Path) -> dict[Path, str]:
    """The table files of a folder, each with its split."""
    files = _tables_in(folder) or _tables_in(folder / "data")
    splits = {file: split for file in files if (split := split_in_name(file.stem))}
    if not splits:  # train/metadata.csv, as in the image folders of `datasets`
        parts = [part for part in sorted(folder.iterdir()) if part.name.casefold() in SPLIT_NAMES]
        splits = {file: SPLIT_NAMES[part.name.casefold()] for part in parts for file in _tables_in(part)}
    if len(files) == 1 and splits in ({}, {files[0]: "train"}):
        return {files[0]: ""}
    if not splits:
        found = f"It holds {', '.join(file.name for file in files[:10])}: name one of them" if files else "It has none"
        raise InputError(f"{folder}: expected a known layout, one table, or train, validation and test tables. {found}")
    for split in SPLITS:
        names = sorted({SHARD.sub("", file.name) for file in splits if splits[file] == split})
        if len(names) > 1:
            raise InputError(f"{folder}: {' and '.join(names)} could each be the {split} split; keep one of them")
    if unread := [file.name for file in files if file not in splits]:
        logger.warning("%s: not read, since their names give no split: %s", folder, ", ".join(unread))
    return splits


def _tables_in(folder: Path) -> list[Path]:
    # Excel leaves "~$" files beside open workbooks, and macOS "._" files on shared drives.
    files = sorted(file for file in folder.glob("*") if not file.name.startswith((".", "~$")))
    return [file for file in files if file.suffix.lower() in TABLE_SUFFIXES] or list(filter(is_pipe_file, files))


def _open_file(file: Path, columns: Sequence[Column]) -> Table:
    return open_headerless(file, columns) or open_table(file, columns)
