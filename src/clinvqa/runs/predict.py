"""Answers questions about many images, and lists the answers for review."""

import logging
import math
import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import Image

from clinvqa.checkpoints import load_pipeline
from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.reviews.image_lists import find_images
from clinvqa.data.reviews.sheet import CHECKSUM, HEADINGS, PICTURE, REVIEWED, checksum
from clinvqa.data.table import Row
from clinvqa.data.tables.records import heading_key
from clinvqa.processing.images import read_image
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.processing.pixels import digest_pixels
from clinvqa.processing.processor import VQAProcessor, distinct
from clinvqa.processing.questions.beliefs import FactReading
from clinvqa.processing.replies import CANNOT_ANSWER, CANNOT_TELL, STRANGE_IMAGE, Reading, Reply, replies_to
from clinvqa.progress import progress_bar
from clinvqa.reporting.sheets import require_writable, write_sheet
from clinvqa.runs.isolation import isolated

logger = logging.getLogger(__name__)
IMAGES_ON_A_CPU, IMAGES_ON_A_GPU = 4, 64  # in a batch
MAX_DECODERS = 8


class Decoded(NamedTuple):
    row: Row
    picture: Image.Image | None  # at the model's size
    checksum: str = ""
    fault: str = ""


class Outcome(NamedTuple):
    """A row without a score is not worth a review, and comes last."""

    prediction: str
    score: float = math.nan
    runner_up: str = ""
    runner_up_score: float = math.nan
    reason: str = ""


def predict(
    model: str | PathLike | VQAPipeline | None,
    images: Any,
    questions: str | Sequence[str] | None = None,
    *,
    output: str | PathLike | None = None,
    overwrite: bool = False,
    decline: bool = True,
    image_dir: str | PathLike | None = None,
    image_column: str | None = None,
) -> pd.DataFrame:
    """A row for each image and question, least sure first, with an empty column for a reviewer's answers.

    Args:
        model: A checkpoint's folder or Hub id, a pipeline, or `None` for the radiology model in the package.
        images: A folder, a pattern such as `scans/*.dcm`, a file, a list of those, or a table in a file or in memory.
        questions: What is asked about each image. By default, the open question of each of the model's facts.
        output: A `.csv` or `.xlsx` file to write the rows to.
        overwrite: Whether that may replace a file.
        decline: `False` forces an answer where the model would decline.
        image_dir: Where a table's images are. By default, beside the table.
        image_column: A table's column of images, if it has an unusual name.
    """
    path = Path(output).expanduser() if output else None
    if path:
        require_writable(path, overwrite)
    rows = find_images(
        images, DataArguments(image_dir=str(image_dir) if image_dir else None, image_column=image_column)
    )
    with isolated():
        vqa = model if isinstance(model, VQAPipeline) else load_pipeline(model)
        readings = read_questions(vqa, questions)
        if path:
            require_writable(path, overwrite, len(rows) * len(readings))
        sheet = answer_all(vqa, rows, readings, decline)
    if path:
        write_sheet(sheet, {question: choices(vqa, reading) for question, reading in readings.items()}, path)
    return sheet


def read_questions(vqa: VQAPipeline, questions: str | Sequence[str] | None) -> dict[str, Reading]:
    asked = [questions] if isinstance(questions, str) else list(() if questions is None else questions)
    asked = asked or [fact.question for fact in vqa.reader.facts.values()]
    if not asked:
        raise InputError("Give at least one question: only a model that was trained on labels has its own.")
    vqa.processor.tokenize(asked)  # refuses an empty or overlong one
    readings = {question: vqa.reader.read(question) for question in asked}
    if not vqa.reader.knows_its_limits:
        logger.warning(CANNOT_TELL)
    return readings


def answer_all(vqa: VQAPipeline, rows: Sequence[Row], readings: dict[str, Reading], decline: bool) -> pd.DataFrame:
    size = IMAGES_ON_A_CPU if vqa.device.type == "cpu" else IMAGES_ON_A_GPU
    lines = []
    images = decoded(rows, vqa.processor, ahead=2 * size)
    with progress_bar("Answering", total=len(rows), unit="image") as progress:
        while batch := list(islice(images, size)):
            pictures = [image.picture for image in batch if image.picture]
            replies = iter(replies_for(vqa, pictures, list(readings.values())) if pictures else ())
            for image in batch:
                for question, reading in readings.items():
                    if image.picture:
                        outcome = outcome_of(next(replies), reading, decline)
                    else:
                        outcome = Outcome(CANNOT_ANSWER, reason=printable(image.fault))
                    lines.append((printable(image.row.image), question, *outcome, image.checksum))
            progress.update(len(batch))
    answers = pd.DataFrame(lines, columns=["image", "question", *Outcome._fields, CHECKSUM])
    answers[REVIEWED] = pd.Series("", answers.index, dtype=object)  # it takes labels of any type
    others = other_columns(rows).loc[np.repeat(np.arange(len(rows)), len(readings))].set_axis(answers.index)
    sheet = pd.concat([answers[list(HEADINGS)], others, answers[CHECKSUM]], axis="columns")
    unreadable_last = sheet.sort_values(CHECKSUM, key=lambda cells: cells == "", kind="stable")
    return unreadable_last.sort_values("score", kind="stable", ignore_index=True)


def decoded(rows: Sequence[Row], processor: VQAProcessor, ahead: int) -> Iterator[Decoded]:
    """Threads decode the next few images while the model works."""
    with ThreadPoolExecutor(min(MAX_DECODERS, os.cpu_count() or 1)) as pool:
        waiting: deque[Future[Decoded]] = deque()
        for row in rows:
            waiting.append(pool.submit(decode, row, processor))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def decode(row: Row, processor: VQAProcessor) -> Decoded:
    if row.fault or not row.image:
        return Decoded(row, None, fault=f"{row.file}, row {row.number}: {row.fault or 'no image is named'}")
    try:
        image = read_image(row.image)
    except InputError as error:
        return Decoded(row, None, fault=f"The file cannot be read. {error}")
    return Decoded(row, processor.scale(image), checksum(digest_pixels(image)))


@torch.no_grad()
def replies_for(vqa: VQAPipeline, pictures: Sequence[Image.Image], readings: Sequence[Reading]) -> list[Reply]:
    """Picture by picture. Each is encoded once, and questions on one fact share a pass through the network."""
    model, count = vqa.model.eval(), len(pictures)
    wordings, places = distinct([text for reading in readings for text in reading.wordings], str)
    inputs = vqa.processor.tokenize(wordings * count, truncation=True)
    inputs["image_index"] = torch.arange(count).repeat_interleave(len(wordings))
    features = model.encode_images(vqa.processor.normalize(pictures).to(model.device))
    logits = model(**{name: x.to(model.device) for name, x in inputs.items()}, image_features=features).logits
    logits = logits.unflatten(0, (count, len(wordings)))[:, places].flatten(0, 1)
    return replies_to(model, list(readings) * count, logits, features, np.repeat(range(count), len(readings)).tolist())


def outcome_of(reply: Reply, reading: Reading, decline: bool) -> Outcome:
    if decline and reply.reason:
        if refusal := getattr(reading, "reason", ""):  # of the question, whatever the image
            return Outcome(CANNOT_ANSWER, reason=refusal)
        has_condition = isinstance(reading, FactReading) and bool(reading.needs or reading.claim.given)
        is_moot = has_condition and reply.reason != STRANGE_IMAGE  # as is an MRI's weighting for a CT
        return Outcome(CANNOT_ANSWER, math.nan if is_moot else 0.0, reason=reply.reason)
    ranked = reply.ranked(top_k=2, decline=False)
    return Outcome(*(cell for answer in ranked for cell in (answer["answer"], answer["score"])))


def choices(vqa: VQAPipeline, reading: Reading) -> list[str]:
    """The answers that fit a question, whatever the image."""
    even = np.zeros((len(reading.wordings), len(vqa.reader.answers)))
    reply = reading.reply(even, even + 1 / even.shape[1])
    if isinstance(reading, FactReading):
        return list(reply.answers)
    if reply.reason and vqa.reader.wordings is None:  # the values of its facts do not answer some other question
        return []
    return sorted(answer for answer, fits in zip(reply.answers, reply.fitting, strict=True) if fits)


def other_columns(rows: Sequence[Row]) -> pd.DataFrame:
    """The table's own columns. One whose heading the sheet needs is renamed."""
    others = pd.DataFrame([row.others or {} for row in rows], index=range(len(rows))).fillna("")
    taken = set(map(heading_key, (PICTURE, *HEADINGS, CHECKSUM)))
    for heading in others.columns:
        name = heading
        while heading_key(name) in taken or (name != heading and name in others):
            name = f"table_{name}"
        others = others.rename(columns={heading: name})
    return others


def printable(text: str) -> str:
    """A file's name may hold bytes that are no UTF-8."""
    return text.encode(errors="backslashreplace").decode()
