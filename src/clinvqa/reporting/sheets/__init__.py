"""Writes a model's answers as a sheet that a colleague can review."""

import codecs
import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from clinvqa.configuration.errors import InputError
from clinvqa.data.cache import write_whole
from clinvqa.data.reviews.sheet import SHEET_SUFFIXES
from clinvqa.data.tables.spreadsheet import write_csv
from clinvqa.reporting.sheets.workbook import as_workbook

MAX_WORKBOOK_ROWS = 2**20 - 1  # Excel's limit, less the header


def require_writable(path: Path, overwrite: bool, rows: int = 0) -> None:
    """Refuses before any work is done what could not be saved after it."""
    if path.suffix.lower() not in SHEET_SUFFIXES or path.is_dir():
        raise InputError(f"--output {path}: name a file that ends in {' or '.join(SHEET_SUFFIXES)}.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists, and may hold reviews. Choose another --output, or pass --overwrite.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError(f"--output {path}: {folder} is no folder that you can write to.")
    if path.suffix.lower() == ".xlsx" and rows > MAX_WORKBOOK_ROWS:
        raise InputError(f"A workbook holds {MAX_WORKBOOK_ROWS:,} rows, but there are {rows:,}. Write a CSV file.")


def write_sheet(sheet: pd.DataFrame, choices: Mapping[str, Sequence[str]], path: Path) -> None:
    """Only its owner can read the file. `choices` are each question's answers, for the drop-down."""
    content = as_workbook(sheet, choices) if path.suffix.lower() == ".xlsx" else _as_csv(sheet)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, content)


def _as_csv(sheet: pd.DataFrame) -> bytes:
    file = io.BytesIO()
    write_csv(sheet, file)  # type: ignore[arg-type]
    content = file.getvalue()
    return content if content.isascii() else codecs.BOM_UTF8 + content  # or Excel takes it for the local code page
