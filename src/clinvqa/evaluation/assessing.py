"""Answers the held-out questions as the pipeline would, and scores the answers."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from clinvqa.configuration.errors import InputError
from clinvqa.disk import disk_fault
from clinvqa.evaluation.baselines import shuffled_images
from clinvqa.evaluation.calibration import fit_calibration
from clinvqa.evaluation.metrics import match
from clinvqa.evaluation.results import Evaluation, evaluate_rows
from clinvqa.features.batches import Collator, Example
from clinvqa.features.store import NoRoomError
from clinvqa.modeling.base import VQAModel
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.progress import progress_bar


class Logits(NamedTuple):
    own: Tensor  # [questions, answers]
    shuffled: Tensor | None  # with another image of the split for each question, if there is another


def answer(vqa: VQAPipeline, rows: pd.DataFrame, cache: Path | None, batch_size: int) -> Logits:
    examples = [Example(*cells) for cells in rows[["image", "digest", "question"]].to_numpy()]
    collator = Collator(vqa.model, vqa.processor, cache)
    try:
        collator.prepare(examples)
    except (NoRoomError, OSError) as error:  # the cache only saves time here, and its lack must not cost a model
        if cache is None or not (isinstance(error, NoRoomError) or disk_fault(error)):
            raise
        return answer(vqa, rows, None, batch_size)
    own = predict(collator, examples, batch_size)
    if not own.isfinite().all():
        raise InputError("The model's logits are not finite, so its training diverged. Lower --learning_rate.")
    on_image = {example.image: example for example in examples}
    if len(on_image) < 2:
        return Logits(own, None)
    pairs = zip(shuffled_images(rows["image"].tolist()), rows["question"], strict=True)
    swapped = [on_image[image]._replace(question=question) for image, question in pairs]
    if vqa.model.question_sees_image:  # its cached features would be read only once
        collator.questions = None
    return Logits(own, predict(collator, swapped, batch_size))


def calibration(model: VQAModel, rows: pd.DataFrame, logits: Logits) -> tuple[float, float]:
    """The `temperature` and `score_ceiling` that fit these rows."""
    correct = np.equal(*match(best_answers(model, logits.own), rows["answers"].tolist()))
    return fit_calibration(logits.own, correct)


def assess(model: VQAModel, rows: pd.DataFrame, logits: Logits, train: pd.DataFrame) -> Evaluation:
    """`train` is for the question-only baseline, and may be empty."""
    rows = rows.assign(prediction=best_answers(model, logits.own), score=model.scores(logits.own).amax(1).tolist())
    shuffled = None if logits.shuffled is None else best_answers(model, logits.shuffled)
    return evaluate_rows(rows, list(model.config.id2label.values()), None if train.empty else train, shuffled)


def best_answers(model: VQAModel, logits: Tensor) -> list[str]:
    answers = model.config.id2label
    return [answers[index] for index in logits.argmax(1).tolist()]


@torch.no_grad()
def predict(collator: Collator, examples: Sequence[Example], batch_size: int) -> Tensor:
    """The logits of each example, computed image by image."""
    model = collator.model.eval()
    order = np.argsort(pd.factorize(pd.Series([example.image for example in examples]))[0], kind="stable")
    logits = torch.empty(len(order), model.config.num_labels)
    for start in progress_bar("Answering", range(0, len(order), batch_size)):
        places = order[start : start + batch_size]
        batch = collator([examples[place] for place in places])
        inputs = {name: tensor.to(model.device) for name, tensor in batch.items() if name != "labels"}
        logits[places] = model(**inputs).logits.float().cpu()
    return logits
