"""The cells of an Excel workbook as the spreadsheet shows them."""

import io
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.worksheet.cell_range import CellRange

from clinvqa.configuration.errors import InputError

MERGED_RANGE = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=.([A-Z]+\d+:[A-Z]+\d+)")


def read_sheets(path: Path) -> dict[str, list[list[Any]]]:
    """The rows of each sheet, by its title."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about what saving would lose, and nothing is saved
            book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
            return {sheet.title: _rows(sheet) for sheet in book.worksheets}
    except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as an Excel workbook ({error})") from error


def _rows(sheet: Any) -> list[list[Any]]:
    """A cell that is merged with those below it, such as one patient beside their questions, counts for each row."""
    sheet.reset_dimensions()  # some programs declare a range that is too small
    rows = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
    with sheet._get_source() as source:  # openpyxl lists merged cells only in a mode that builds every one of them
        ranges = [CellRange(reference.decode()) for reference in MERGED_RANGE.findall(source.read())]
    for merged in ranges:
        covered = [row for row in rows[merged.min_row - 1 : merged.max_row] if any(cell is not None for cell in row)]
        for row in covered:
            row += [None] * (merged.min_col - len(row))
            row[merged.min_col - 1] = covered[0][merged.min_col - 1]
    return rows


def _shown(cell: Any) -> Any:
    """The cell's value, or its text where that differs in meaning from the number it stores."""
    if type(cell.value) in (int, float):
        if re.fullmatch("0+", cell.number_format):
            return str(cell.value).removesuffix(".0").zfill(len(cell.number_format))
        if cell.number_format.endswith("%"):
            return f"{cell.value * 100:g}%"
    return cell.value
