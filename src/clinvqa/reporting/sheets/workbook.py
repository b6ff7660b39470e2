"""The sheet as an Excel workbook, with thumbnails and a drop-down."""

import io
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.cell.rich_text import CellRichText
from openpyxl.drawing.image import Image as Drawing
from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, TwoCellAnchor
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.utils.units import pixels_to_EMU, pixels_to_points
from openpyxl.worksheet.datavalidation import DataValidation
from PIL import Image, ImageDraw, ImageOps

from clinvqa.configuration.errors import InputError
from clinvqa.data.reviews.sheet import CHECKSUM, PICTURE, REVIEWED
from clinvqa.processing.images import read_image
from clinvqa.progress import progress_bar

MAX_THUMBNAILS = 1000  # rows; more make a spreadsheet program slow
SIDE, CAPTION, MARGIN = 224, 16, 4  # pixels
CAPTION_CHARACTERS = 34
WIDTHS = {PICTURE: 35, "image": 26, "question": 28, "score": 8, REVIEWED: 22, "reason": 40}  # in characters
USUAL_WIDTH = 18
# Excel reads `_x1024_`, as in the name of a slide's tile, as the code of a sign, unless it spans two runs of text.
INSIDE_A_CODE = re.compile(r"(?<=_x)(?=[0-9A-Fa-f]{4}_)")


def as_workbook(sheet: pd.DataFrame, choices: Mapping[str, Sequence[str]]) -> bytes:
    book = Workbook(write_only=True)
    _add_styles(book)
    page, headings = book.create_sheet("answers"), [PICTURE, *sheet.columns]
    letters = {heading: get_column_letter(place) for place, heading in enumerate(headings, 1)}
    for heading, letter in letters.items():
        page.column_dimensions[letter].width = WIDTHS.get(heading, USUAL_WIDTH)
    page.freeze_panes = "B2"
    page.auto_filter.ref = f"A1:{letters[headings[-1]]}{len(sheet) + 1}"
    if source := _list_choices(book, choices, f"${letters['question']}2"):
        cells = f"{letters[REVIEWED]}2:{letters[REVIEWED]}{len(sheet) + 1}"
        warning = {"showErrorMessage": True, "errorStyle": "warning", "error": "The model does not know this answer."}
        page.data_validations.append(DataValidation("list", source, allow_blank=True, sqref=cells, **warning))

    top = sheet[:MAX_THUMBNAILS]
    thumbnails = _thumbnails(top["image"][top[CHECKSUM] != ""].unique().tolist())
    styles = [{REVIEWED: "review", "score": "score", "runner_up_score": "score"}.get(name, "text") for name in headings]
    page.append([_cell(page, heading, "heading") for heading in headings])
    for place, row in enumerate(sheet.itertuples(index=False), 1):
        if place <= MAX_THUMBNAILS and thumbnails.get(row.image):
            page.row_dimensions[place + 1].height = pixels_to_points(SIDE + CAPTION + 3 * MARGIN)
            page.add_image(_in_cell(thumbnails[row.image], place))
        page.append([_cell(page, value, style) for value, style in zip(("", *row), styles, strict=True)])
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _add_styles(book: Workbook) -> None:
    """In a cell of the format "@", what is typed stays text: 1/2 is no date, and 007 no number."""
    common = {
        "font": Font("Calibri", 11),
        "alignment": Alignment("left", "center", wrap_text=True),
        "border": Border(bottom=Side("thin", "999999")),
    }
    book.add_named_style(NamedStyle("heading", Font("Calibri", 11, bold=True), number_format="@"))
    book.add_named_style(NamedStyle("text", number_format="@", **common))
    book.add_named_style(NamedStyle("review", number_format="@", fill=PatternFill("solid", "FFF6CC"), **common))
    book.add_named_style(NamedStyle("score", number_format="0.00", **common))


def _cell(page: Any, value: Any, style: str) -> Cell:
    cell = WriteOnlyCell(page)
    if isinstance(value, str) and value:
        runs = INSIDE_A_CODE.split(ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", value))
        cell.value = CellRichText(runs) if len(runs) > 1 else runs[0]
        cell.data_type = "s"  # never a formula or an error
    elif not isinstance(value, str) and pd.notna(value):
        cell.value = value
    cell.style = style
    return cell


def _list_choices(book: Workbook, choices: Mapping[str, Sequence[str]], question_cell: str) -> str:
    """Puts the choices on a hidden page, and returns the drop-down's formula.

    Sorting leaves drop-downs where they are, so one formula serves all rows and looks up each row's question.
    """
    if not any(choices.values()):
        return ""
    page = book.create_sheet("choices")
    page.sheet_state = "hidden"
    for question, answers in choices.items():
        for answer in answers or [""]:
            page.append([_cell(page, answer, "text"), _cell(page, question, "text"), max(len(answers), 1)])
    last = sum(max(len(answers), 1) for answers in choices.values())
    if len(choices) == 1:
        return f"choices!$A$1:$A${last}"
    row = f"MATCH({question_cell},choices!$B$1:$B${last},0)"
    return f"OFFSET(choices!$A$1,{row}-1,0,INDEX(choices!$C$1:$C${last},{row}),1)"


def _thumbnails(images: Sequence[str]) -> dict[str, bytes]:
    with ThreadPoolExecutor(4) as pool:
        drawn = progress_bar("Drawing thumbnails", pool.map(_thumbnail, images), total=len(images))
        return dict(zip(images, drawn, strict=True))


def _thumbnail(reference: str) -> bytes:
    """A JPEG with the file's name on it, so that a picture that has strayed from its row is noticed."""
    try:
        image = read_image(reference)
    except InputError:  # it went during the run, which must not cost the answers
        return b""
    canvas = Image.new("RGB", (SIDE, SIDE + CAPTION), "white")
    scale = SIDE / max(image.size)
    image = image.resize([max(1, round(side * scale)) for side in image.size], Image.Resampling.LANCZOS, reducing_gap=3)
    canvas.paste(ImageOps.pad(image.convert("RGB"), (SIDE, SIDE), color="white"))
    caption = "/".join(PurePath(reference).parts[-2:])[-CAPTION_CHARACTERS:]
    ImageDraw.Draw(canvas).text((0, SIDE + 1), " ".join(caption.split()), "black", font_size=11)
    file = io.BytesIO()
    canvas.save(file, "JPEG", quality=88)
    return file.getvalue()


def _in_cell(thumbnail: bytes, row: int) -> Drawing:
    """Both corners are tied to one cell, so that the picture follows its row through sorting and filtering."""
    drawing = Drawing(io.BytesIO(thumbnail))
    start = AnchorMarker(0, pixels_to_EMU(MARGIN), row, pixels_to_EMU(MARGIN))
    end = AnchorMarker(0, pixels_to_EMU(MARGIN + SIDE), row, pixels_to_EMU(MARGIN + SIDE + CAPTION))
    drawing.anchor = TwoCellAnchor("twoCell", start, end)
    return drawing
