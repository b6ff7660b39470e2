"""Frame-wise annotations of surgical video: a row for each instrument, gathered by frame."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path

from clinvqa.configuration.errors import InputError
from clinvqa.data.checks import describe_faults
from clinvqa.data.image_files import ImageFinder
from clinvqa.data.readers.moved_images import find_moved
from clinvqa.data.tables.columns import HEADINGS
from clinvqa.data.tables.files import open_table
from clinvqa.data.tables.records import Column, cell_fault

BOX = ("x", "y", "width", "height")
SYNONYMS = {"instrument": ["tool"], "action": ["verb"], "operation_note": ["note"], "width": ["w"], "height": ["h"]}


@dataclass
class Frame:
    image: str
    video: str
    split: str | None
    rows: list[dict[str, str]] = field(default_factory=list)


def read_annotations(path: Path, names: Iterable[str], none: Collection[str], image_dir: str | None) -> list[Frame]:
    """The frames of a table. Their rows hold those of `names` that the columns give, with `none` cells emptied."""
    names = set(names)
    boxed = BOX if names & {"position", "count"} else ()
    columns = {name: Column(name, [name, *SYNONYMS.get(name, [])]) for name in (*sorted(names), *boxed, "instrument")}
    columns["image"] = Column("image", [*HEADINGS["image"].split(), "frame"], required=True)
    columns["video"] = Column("video", ["video", "video_id", *HEADINGS["group"].split()])
    columns["split"] = Column("split", HEADINGS["split"].split())

    find_image = ImageFinder(path.parent, image_dir)
    frames: dict[str, Frame] = {}
    faults = []
    wanted = list(columns.values())
    records = list(open_table(path, wanted).records(wanted))
    named = (record.cells["image"] for record in records if not cell_fault("image", record.cells["image"]))
    moved = find_moved(map(find_image, filter(None, named)), image_dir) if image_dir else {}
    for number, cells, fault, _ in records:
        try:
            if reasons := [reason for reason in (fault, *starmap(cell_fault, cells.items())) if reason]:
                raise InputError(reasons[0])
            if not cells["image"] or cells.get("video") == "":
                raise InputError("the image or its video is not named")
            image = find_image(cells["image"])
            image, doubt = moved.get(image, (image, ""))
            if image not in frames:
                if not find_image.exists(image):
                    raise InputError(doubt or f"{image}: no such file")
                frames[image] = Frame(image, cells.get("video", Path(image).parent.name), cells.get("split"))
            row = {name: "" if cell.casefold() in none else cell for name, cell in cells.items()}
            if "position" not in row and all(name in row for name in BOX):
                row["position"] = _position(row)
            frames[image].rows.append(row)
        except InputError as error:
            faults.append(f"{path}, row {number}: {error}")
    if faults:
        raise InputError(describe_faults(f"{len(faults):,} rows cannot be used", faults))
    if not frames:
        raise InputError(f"{path}: has no rows")
    for frame in frames.values():
        _count_instruments(frame.rows)
    return list(frames.values())


def _position(row: dict[str, str]) -> str:
    cells = [row[name] for name in BOX]
    if not any(cells):
        return ""
    try:
        # A fraction has no thousands, so a comma in it can only be a decimal comma.
        left, top, width, height = box = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        raise InputError(f"the box ({'; '.join(cells)}) is not four numbers") from None
    if box == [-1] * 4:  # how CholecT50 marks a missing box
        return ""
    x, y = left + width / 2, top + height / 2
    if not (0 <= x <= 1 and 0 <= y <= 1 and width >= 0 and height >= 0):
        raise InputError(f"the box ({'; '.join(cells)}) is not in fractions of the frame")
    if max(abs(x - 0.5), abs(y - 0.5)) < 1 / 8:
        return "centre"
    return f"{'top' if y < 0.5 else 'bottom'} {'left' if x < 0.5 else 'right'}"


def _count_instruments(rows: list[dict[str, str]]) -> None:
    if "instrument" in rows[0] and "count" not in rows[0]:
        # An instrument that does two things has two rows, with one box.
        instruments = {(row["instrument"].casefold(), *map(row.get, (*BOX, "position"))) for row in rows}
        count = sum(bool(name) for name, *_ in instruments)
        for row in rows:
            row["count"] = str(count)
