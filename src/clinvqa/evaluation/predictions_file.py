"""Scores the answers that any other model gave."""

from collections import defaultdict, deque
from pathlib import PurePosixPath

import pandas as pd

from clinvqa.configuration.errors import InputError
from clinvqa.data.checks import describe_faults
from clinvqa.data.tables.files import read_table_file
from clinvqa.data.tables.spreadsheet import from_cell
from clinvqa.processing.answers import normalize_answer


def join_predictions(rows: pd.DataFrame, path: str) -> pd.DataFrame:
    """`rows` with the `prediction` and `score` of a table of `image`, `question`, `prediction` and maybe `score`.

    An image is named by its path or any end of it. Without that column, the rows that ask one question follow
    the order of the test split. A question that the file lacks gets an empty, wrong answer.
    """
    table = read_table_file(path, ("question", "prediction"), ("image", "score"))
    names = rows["image"] if any("image" in cells for _, cells in table) else pd.Series("", rows.index)
    images = defaultdict(set)
    for image in names.unique():
        for ending in endings(image):
            images[ending].add(image)
    waiting: dict[tuple[str, str], deque[int]] = defaultdict(deque)
    for row, (image, question) in enumerate(zip(names, rows["question"], strict=True)):
        waiting[image, normalize_answer(question)].append(row)

    predictions, scores, faults = [""] * len(rows), [0.0] * len(rows), []
    for number, raw in table:
        cells = {name: from_cell(cell) for name, cell in raw.items()}
        named = next((images[ending] for ending in endings(cells.get("image", "")) if ending in images), set())
        score = pd.to_numeric(cells.get("score") or float("nan"), errors="coerce")
        if len(named) > 1:
            faults.append(
                f"{path}, row {number}: several test images are named {cells['image']}; give more of the path"
            )
        elif not (places := waiting.get((min(named, default=""), normalize_answer(cells["question"])))):
            faults.append(f"{path}, row {number}: the test split has no such question, or an earlier row answers it")
        elif cells.get("score") and not 0 <= score <= 1:
            faults.append(
                f"{path}, row {number}: the score {cells['score']} is no number from 0 to 1 with a decimal point"
            )
        else:
            place = places.popleft()
            predictions[place], scores[place] = cells["prediction"], score
    if faults:
        raise InputError(describe_faults(f"{len(faults):,} predictions cannot be used", faults))
    return rows.assign(prediction=predictions, score=scores)


def endings(path: str) -> list[str]:
    """From the whole path down to the file's name, and last that name without its suffix."""
    file = PurePosixPath(path.replace("\\", "/").casefold())
    return [*("/".join(file.parts[start:]) for start in range(len(file.parts))), file.stem]
