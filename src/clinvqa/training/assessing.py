"""Answers the held-out questions as the pipeline would, and scores the answers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm.auto import tqdm

from clinvqa.configuration.errors import InputError
from clinvqa.evaluation.baselines import shuffled_images
from clinvqa.evaluation.calibration import fit_calibration
from clinvqa.evaluation.metrics import match
from clinvqa.evaluation.results import Evaluation, evaluate_rows
from clinvqa.training.batches import Collator, Example


def assess(
    collator: Collator, rows: pd.DataFrame, train: pd.DataFrame | None, batch_size: int, calibrate: bool = False
) -> Evaluation:
    """With `calibrate`, the model's scores are first fitted to these rows."""
    model, questions, images = collator.model, rows["question"].tolist(), rows["image"].tolist()
    answers = np.array([model.config.id2label[index] for index in range(model.config.num_labels)], dtype=object)
    logits = predict(collator, images, questions, batch_size)
    if not logits.isfinite().all():
        raise InputError("The model's logits are not finite, so its training diverged. Lower --learning_rate.")
    predictions = answers[logits.argmax(1).numpy()].tolist()
    if calibrate:
        correct = np.equal(*match(predictions, rows["answers"].tolist()))
        model.config.temperature, model.config.score_ceiling = fit_calibration(logits, correct)
    shuffled = None
    if len(set(images)) > 1:
        shuffled = answers[predict(collator, shuffled_images(images), questions, batch_size).argmax(1).numpy()].tolist()
    rows = rows.assign(prediction=predictions, score=model.scores(logits).amax(1).tolist())
    return evaluate_rows(rows, answers.tolist(), train, shuffled)


@torch.no_grad()
def predict(collator: Collator, images: Sequence[str], questions: Sequence[str], batch_size: int) -> Tensor:
    """The logits of each question, computed image by image."""
    model = collator.model.eval()
    order = np.argsort(pd.factorize(pd.Series(images))[0], kind="stable")
    examples = [Example(images[row], questions[row]) for row in order]
    collator.prepare(examples)
    logits = torch.empty(len(order), model.config.num_labels)
    for start in tqdm(range(0, len(order), batch_size), desc="Answering", disable=None, leave=False):
        batch = collator(examples[start : start + batch_size])
        inputs = {name: tensor.to(model.device) for name, tensor in batch.items() if name != "labels"}
        logits[order[start : start + batch_size]] = model(**inputs).logits.float().cpu()
    return logits
