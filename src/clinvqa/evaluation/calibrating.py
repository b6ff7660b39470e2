"""Fits a model's scores to held-out rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch

from clinvqa.configuration.facts import OperatingPoint
from clinvqa.evaluation.assessing import Examiner
from clinvqa.evaluation.calibration import fit_calibration, fit_temperature
from clinvqa.evaluation.metrics import match


@dataclass(frozen=True)
class Calibration:
    temperature: float = 1.0
    score_ceiling: float = 1.0
    fact_temperatures: dict[str, float] = field(default_factory=dict)
    operating_points: dict[str, OperatingPoint] = field(default_factory=dict)  # by fact

    def apply(self, config: Any) -> None:
        config.temperature, config.score_ceiling = self.temperature, self.score_ceiling
        for fact in config.facts or []:
            fact["temperature"] = self.fact_temperatures.get(fact["name"], 1.0)
            fact["operating_point"] = self.operating_points.get(fact["name"])


def calibrate(examiner: Examiner, rows: pd.DataFrame) -> Calibration:
    reader, logits = examiner.vqa.reader, examiner.logits(rows)
    temperatures = {}
    for name, fact in reader.facts.items():
        labels = pd.Index(fact.values).get_indexer(rows["answers"].str[0])
        if (usable := (rows["fact"] == name).to_numpy() & (labels >= 0)).any():
            own = logits[usable][:, reader.value_ids[name]]
            temperatures[name] = fit_temperature(own, torch.tensor(labels[usable]))
    if (free_form := np.array(rows["fact"] == "")).any():
        rows, logits = rows[free_form], logits[free_form]
    best = [reader.answers[index] for index in logits.argmax(1).tolist()]
    correct = np.equal(*match(best, rows["answers"].tolist()))
    return Calibration(*fit_calibration(logits, correct), temperatures)
