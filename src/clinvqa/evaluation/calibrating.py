"""Fits a model's scores to held-out rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from clinvqa.configuration.facts import OperatingPoint
from clinvqa.evaluation.assessing import Examiner
from clinvqa.evaluation.calibration import fit_calibration, fit_temperature
from clinvqa.evaluation.metrics import match
from clinvqa.processing.questions.free_form import gist_of
from clinvqa.processing.questions.reader import Reader

MIN_QUESTIONS = 50  # of a kind, for a calibration of its own
UNFIT = -1e4  # the logit of an answer that cannot be given


@dataclass(frozen=True)
class Calibration:
    temperature: float = 1.0
    score_ceiling: float = 1.0
    fact_temperatures: dict[str, float] = field(default_factory=dict)
    operating_points: dict[str, OperatingPoint] = field(default_factory=dict)  # by fact
    by_kind: dict[str, list[float]] = field(default_factory=dict)  # for free-form questions: see `Wordings`

    def apply(self, config: Any) -> None:
        config.temperature, config.score_ceiling = self.temperature, self.score_ceiling
        if config.wordings:
            config.wordings["calibrations"] = self.by_kind
        for fact in config.facts or []:
            fact["temperature"] = self.fact_temperatures.get(fact["name"], 1.0)
            fact["operating_point"] = self.operating_points.get(fact["name"])


class Trial(NamedTuple):
    """A model's raw output on rows that it was not trained on."""

    reader: Reader
    rows: pd.DataFrame
    logits: Tensor


def try_on(examiner: Examiner, rows: pd.DataFrame) -> Trial:
    return Trial(examiner.vqa.reader, rows, examiner.logits(rows))


def calibrate(trials: Sequence[Trial]) -> Calibration:
    """One calibration for the trials of one model, or of its twins."""
    by_fact, by_kind, overall = defaultdict(list), defaultdict(list), []
    for reader, rows, logits in trials:
        for name, fact in reader.facts.items():
            labels = pd.Index(fact.values).get_indexer(rows["answers"].str[0])
            if (usable := (rows["fact"] == name).to_numpy() & (labels >= 0)).any():
                own = logits[usable][:, reader.value_ids[name]]
                by_fact[name].append(fit_temperature(own, torch.tensor(labels[usable])))
        if (free_form := np.array(rows["fact"] == "")).any():
            rows, logits = rows[free_form], logits[free_form]
        overall.append(outcomes(reader, rows, logits))
        if reader.wordings:
            gists = list(map(cache(gist_of), rows["question"]))
            fitting = torch.tensor(np.array([reader.fitting(gist, reader.wordings) for gist in gists]))
            for kind, places in pd.Series(gists).groupby([gist.kind for gist in gists]).indices.items():
                own = logits[places].masked_fill(~fitting[places], UNFIT)
                by_kind[kind].append(outcomes(reader, rows.iloc[places], own))
    plenty = {kind: parts for kind, parts in by_kind.items() if sum(len(right) for _, right in parts) >= MIN_QUESTIONS}
    return Calibration(
        *fit_together(overall),
        fact_temperatures={name: geometric_mean(values) for name, values in by_fact.items()},
        by_kind={kind: list(fit_together(parts)) for kind, parts in plenty.items()},
    )


def outcomes(reader: Reader, rows: pd.DataFrame, logits: Tensor) -> tuple[Tensor, np.ndarray]:
    best = [reader.answers[index] for index in logits.argmax(1).tolist()]
    return logits, np.equal(*match(best, rows["answers"].tolist()))


def fit_together(parts: Sequence[tuple[Tensor, np.ndarray]]) -> tuple[float, float]:
    """Twins know different numbers of answers."""
    width = max(logits.shape[1] for logits, _ in parts)
    padded = [F.pad(logits, (0, width - logits.shape[1]), value=UNFIT) for logits, _ in parts]
    return fit_calibration(torch.cat(padded), np.concatenate([correct for _, correct in parts]))
