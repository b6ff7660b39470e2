"""CSV files in which users' text stays text when a spreadsheet opens them."""

import csv
import re
from pathlib import Path

import pandas as pd

FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def to_cell(text: str) -> str:
    """An apostrophe goes before whatever a spreadsheet would run as a formula."""
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and to_cell(cell[1:]) == cell else cell


def write_csv(table: pd.DataFrame, path: Path) -> None:
    cells = table.astype(object).map(lambda value: to_cell(value) if isinstance(value, str) else value)
    cells.to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC)  # quoted, or a locale's ";" could start a new cell
