"""Scores the answers that any other model gave."""

import json
import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Collection
from itertools import takewhile

import pandas as pd

from clinvqa.configuration.errors import InputError
from clinvqa.data.checks import describe_faults
from clinvqa.data.tables.files import read_table_file
from clinvqa.data.tables.spreadsheet import from_cell
from clinvqa.processing.answers import normalize_answer
from clinvqa.processing.images import split_frame

ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")


def join_predictions(rows: pd.DataFrame, path: str, all_images: Collection[str] = ()) -> pd.DataFrame:
    """`rows` with the answers in a table of `image`, `question`, `prediction` and maybe `score` and `probabilities`.

    An image is named by its path or any end of it, and never joined to another of the dataset's `all_images`.
    Without that column, the rows that ask one question follow the order of the test split. A question that the file
    lacks gets an empty, wrong answer.
    """
    table = read_table_file(path, ("question", "prediction"), ("image", "score", "probabilities"))
    by_image = any("image" in cells for _, cells in table)
    names = rows["image"] if by_image else pd.Series("", rows.index)
    images = ImageNames(rows["image"].unique(), all_images)
    waiting: dict[tuple[str, str], deque[int]] = defaultdict(deque)
    for row, (image, question) in enumerate(zip(names, rows["question"], strict=True)):
        waiting[image, normalize_answer(question)].append(row)

    predictions, scores, faults = [""] * len(rows), [0.0] * len(rows), []
    probabilities = [""] * len(rows)
    for number, raw in table:
        cells = {name: from_cell(cell) for name, cell in raw.items()}
        named = images.find(cells.get("image", "")) if by_image else {""}
        score = pd.to_numeric(cells.get("score") or float("nan"), errors="coerce")
        if not named:
            faults.append(
                f'{path}, row {number}: no test image\'s path ends in "{cells.get("image", "")}"; '
                "name each image as the dataset does, and leave out those of other splits"
            )
        elif len(named) > 1:
            faults.append(
                f"{path}, row {number}: several test images are named {cells['image']}; give more of the path"
            )
        elif not (places := waiting.get((min(named), normalize_answer(cells["question"])))):
            faults.append(f"{path}, row {number}: the test split has no such question, or an earlier row answers it")
        elif cells.get("score") and not 0 <= score <= 1:
            faults.append(
                f"{path}, row {number}: the score {cells['score']} is no number from 0 to 1 with a decimal point"
            )
        elif not are_probabilities(cells.get("probabilities") or "{}"):
            faults.append(f'{path}, row {number}: the probabilities are no JSON object like {{"yes": 0.9, "no": 0.1}}')
        else:
            place = places.popleft()
            predictions[place], scores[place] = cells["prediction"], score
            probabilities[place] = cells.get("probabilities", "")
    if faults:
        raise InputError(describe_faults(f"{len(faults):,} predictions cannot be used", faults))
    return rows.assign(prediction=predictions, score=scores, probabilities=probabilities)


def are_probabilities(cell: str) -> bool:
    try:
        return all(0 <= share <= 1 for share in json.loads(cell).values())
    except (ValueError, TypeError, AttributeError, RecursionError):
        return False


class ImageNames:
    """Finds the test images that a name can mean."""

    def __init__(self, images: Collection[str], all_images: Collection[str]) -> None:
        paths = {image: _parts(image) for image in (*images, *all_images)}
        levels = zip(*paths.values(), strict=False)
        shared_folders = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        # What stays when the dataset moves: the path inside it, and at least the image's own folder.
        self._by_inner_path = {parts[min(shared_folders, len(parts) - 2) :]: image for image, parts in paths.items()}
        self._images = set(images)
        self._by_ending: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for image in images:
            for parts in (paths[image], _parts(_without_suffix(image))):
                for start in range(len(parts)):
                    self._by_ending[parts[start:]].add(image)

    def find(self, name: str) -> set[str]:
        parts = _parts(name)
        if found := self._by_ending.get(parts):
            return {image for image in found if image.endswith(name)} or found  # letter case only breaks a tie
        if not ABSOLUTE.match(name):
            return set()
        # A path from another machine, or from where the dataset lay before.
        meant = filter(None, (self._by_inner_path.get(parts[start:]) for start in range(len(parts))))
        return {next(meant, "")} & self._images


def _parts(path: str) -> tuple[str, ...]:
    parts = posixpath.normpath(path.replace("\\", "/")).casefold().split("/")
    return tuple(part for part in parts if part != "..")


def _without_suffix(image: str) -> str:
    file, frame = split_frame(image)
    stem = posixpath.splitext(file)[0]
    return stem if frame is None else f"{stem}#{frame}"
