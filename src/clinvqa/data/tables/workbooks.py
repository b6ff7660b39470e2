"""The cells of an Excel workbook as the spreadsheet shows them."""

import io
import warnings
import zipfile
import zlib
from bisect import bisect_left, bisect_right
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._reader import WorkSheetParser

from clinvqa.configuration.errors import InputError
from clinvqa.data.tables.number_formats import shown
from clinvqa.data.tables.records import as_cell

MAX_UNPACKED_BYTES = 2**30


def read_sheets(path: Path) -> dict[str, list[tuple[int, list[str]]]]:
    """The numbered rows of each sheet, by its title. Empty rows and columns are left out."""
    content = io.BytesIO(path.read_bytes())
    try:
        with zipfile.ZipFile(content) as archive:
            size = sum(part.file_size for part in archive.infolist())
        if size <= MAX_UNPACKED_BYTES:
            with warnings.catch_warnings(action="ignore"):  # about what saving would lose, and nothing is saved
                book = load_workbook(content, read_only=True, data_only=True)
                return {sheet.title: _rows(sheet) for sheet in book.worksheets}
    except (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as an Excel workbook ({error})") from error
    raise InputError(f"{path}: unpacked, it is larger than the limit of 1 GiB for a workbook; save the table as CSV")


def _rows(sheet: Any) -> list[tuple[int, list[str]]]:
    # `iter_rows` would build every cell up to the last that is formatted, and does not list the merged ones.
    book = sheet.parent
    formats = {"date_formats": book._date_formats, "timedelta_formats": book._timedelta_formats}
    with sheet._get_source() as source:
        parser = WorkSheetParser(source, sheet._shared_strings, data_only=True, epoch=book.epoch, **formats)
        rows = {number: texts for number, cells in parser.parse() if (texts := _texts(sheet, cells))}

    # A cell that is merged with those below it, such as one patient beside their questions, counts for each row.
    numbers = sorted(rows)
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        text = rows.get(merged.min_row, {}).get(merged.min_col, "")
        for number in numbers[bisect_left(numbers, merged.min_row) : bisect_right(numbers, merged.max_row)]:
            rows[number][merged.min_col] = text
    columns = sorted({column for row in rows.values() for column in row})
    return [(number, [rows[number].get(column, "") for column in columns]) for number in numbers]


def _texts(sheet: Any, cells: list[dict[str, Any]]) -> dict[int, str]:
    filled = [ReadOnlyCell(sheet, **cell) for cell in cells if cell["value"] is not None]
    texts = {cell.column: as_cell(shown(cell.value, cell.number_format)) for cell in filled}
    return {column: text for column, text in texts.items() if text}
