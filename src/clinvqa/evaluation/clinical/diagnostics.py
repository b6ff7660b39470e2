"""Sensitivity, specificity, predictive values and AUROC, with intervals that count patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from clinvqa.configuration.facts import Fact, OperatingPoint
from clinvqa.evaluation.clinical.targets import Target, find_targets
from clinvqa.evaluation.intervals import Estimate, auroc, proportion


@dataclass(frozen=True)
class Diagnosis:
    """How well a target is detected. A figure that has no case to count is absent."""

    target: Target
    counts: dict[str, tuple[int, int]]  # for each share: how many were right, and of how many
    estimates: dict[str, Estimate]

    @property
    def positives(self) -> int:
        return self.counts["sensitivity"][1]

    @property
    def point(self) -> OperatingPoint | None:
        """The operating point, if it was set for this very target."""
        point = self.target.fact.operating_point if self.target.fact else None
        return point if point and point["name"] == self.target.name else None

    @property
    def figures(self) -> dict[str, float]:
        (found, cases), (cleared, controls) = self.counts["sensitivity"], self.counts["specificity"]
        figures: dict[str, float] = {"true_positives": found, "false_negatives": cases - found}
        figures |= {"true_negatives": cleared, "false_positives": controls - cleared}
        for name, estimate in self.estimates.items():
            figures |= estimate.keyed(name)
        if self.point:
            figures |= {"threshold": self.point["threshold"], f"{self.point['figure']}_target": self.point["target"]}
        return figures


def diagnose_all(rows: pd.DataFrame, facts: Sequence[Fact]) -> list[Diagnosis]:
    """What a reader wants first comes first: operating points, groups, values and questions, each by its cases."""

    def rank(found: Diagnosis) -> tuple[bool, bool, bool, int]:
        fact = found.target.fact
        return not found.point, not fact, not (fact and found.target.name in fact.groups), -found.positives

    return sorted(map(diagnose, find_targets(rows, facts)), key=rank)


def diagnose(target: Target) -> Diagnosis:
    truth, called, scores, groups = (
        target.cases[name].to_numpy() for name in ("truth", "called", "probability", "group")
    )
    right = truth == called
    among = {"sensitivity": truth, "specificity": ~truth, "ppv": called, "npv": ~called}
    counts = {name: (int(right[rows].sum()), int(rows.sum())) for name, rows in among.items()}
    estimates = {name: proportion(right[rows], groups[rows]) for name, rows in among.items() if rows.any()}
    if truth.any() and not truth.all() and pd.notna(scores).all():
        estimates["auroc"] = auroc(truth, scores, groups)
    return Diagnosis(target, counts, estimates)
