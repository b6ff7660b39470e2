"""Users' own tables: one file, or a folder with a file for each split."""

import logging
import re
from pathlib import Path

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.table import SPLITS, Corpus, Row, Source
from clinvqa.data.tables.columns import SPLIT_NAMES, grouped_by, question_columns, to_rows
from clinvqa.data.tables.files import TABLE_SUFFIXES, read_records

logger = logging.getLogger(__name__)
SHARD = re.compile(r"-\d+-of-\d+.*")


def read_user_tables(path: Path, args: DataArguments, answers_required: bool) -> Corpus:
    rows: list[Row] = []
    errors = []
    for file, split in ({path: ""} if path.is_file() else _find_tables(path)).items():
        columns = question_columns(args, answers_required and split != "test")
        try:
            rows += to_rows(str(file), read_records(file, columns), split, file.parent, args)
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(dict.fromkeys(errors)))
    return Corpus(Source(path.stem if path.is_file() else path.name), rows, grouped_by(args))


def _find_tables(folder: Path) -> dict[Path, str]:
    """The table files of a folder, each with its split."""
    files = _tables_in(folder) or _tables_in(folder / "data")
    splits = {file: split for file in files if (split := _split_in_name(file))}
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
    files = (file for file in folder.glob("*") if file.suffix.lower() in TABLE_SUFFIXES)
    return sorted(file for file in files if not file.name.startswith((".", "~$")))


def _split_in_name(file: Path) -> str:
    words = re.findall("[a-z]+", file.stem.casefold())
    splits = {SPLIT_NAMES.get(word.removesuffix("set"), "") for word in words} - {""}
    return splits.pop() if len(splits) == 1 else ""
