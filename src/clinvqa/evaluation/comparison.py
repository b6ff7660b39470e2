"""How two runs differ on the same test rows, paired by patient."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinvqa.configuration.facts import Fact
from clinvqa.evaluation.clinical.targets import find_targets
from clinvqa.evaluation.intervals import paired_difference, paired_p_value
from clinvqa.processing.answers import normalize_answer

LEVEL = 0.05
ROWS_SHOWN = 40


@dataclass(frozen=True)
class Difference:
    """A figure of the second run, `b`, less that of the first, `a`, with its 95% interval."""

    title: str
    samples: int
    a: float
    b: float
    difference: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True, repr=False)
class Comparison:
    names: tuple[str, str]
    groups: int
    differences: dict[str, Difference]  # by the figure's key in all_results.json, without `test_`

    @property
    def figures(self) -> dict[str, float]:
        """What `clinvqa compare --json` prints."""
        figures: dict[str, float] = {"samples": self.differences["accuracy"].samples, "groups": self.groups}
        for key, found in self.differences.items():
            figures |= {f"{key}_a": found.a, f"{key}_b": found.b, f"{key}_p_value": found.p_value}
            figures |= {f"{key}_difference": found.difference}
            figures |= {f"{key}_difference_low": found.low, f"{key}_difference_high": found.high}
        return figures

    def __repr__(self) -> str:
        accuracy, shown = self.differences["accuracy"], list(self.differences.values())[:ROWS_SHOWN]
        width = max(len(found.title) for found in shown)
        lines = [
            f"A: {self.names[0]}",
            f"B: {self.names[1]}",
            f"{accuracy.samples:,} test questions on {self.groups:,} patients, videos or images",
            "",
            f"{'':{width}}  {'Cases':>6}  {'A':>6}  {'B':>6}  {'B - A':>6}  {'95% interval':>16}  {'p':>6}",
            *(table_row(found, width) for found in shown),
        ]
        if len(shown) < len(self.differences):
            lines.append(f"{len(self.differences) - len(shown):,} more figures are in --json.")
        lines += ["", verdict(accuracy)]
        if len(shown) > 2:
            lines.append("Of many rows, one in twenty may have p < 0.05 by chance. Choose yours before you look.")
        return "\n".join(lines)


def compare_rows(first: pd.DataFrame, second: pd.DataFrame, facts: Sequence[Fact]) -> dict[str, Difference]:
    """The two tables hold the same scored questions and groups, in one order."""
    right, groups = (first["correct"], second["correct"]), first["group"]
    answers = first["answers"].str[0].map(normalize_answer)
    differences = {
        "accuracy": difference("Accuracy", *right, groups),
        "balanced_accuracy": difference("Balanced accuracy", *right, groups, 1 / answers.map(answers.value_counts())),
    }
    for one, other in zip(find_targets(first, facts), find_targets(second, facts), strict=True):
        if one.is_absence:
            continue
        for figure, truth in (("sensitivity", True), ("specificity", False)):
            if (among := one.cases["truth"] == truth).any():
                a, b = (target.cases["called"][among] == truth for target in (one, other))
                title = f"{one.title[:50]}: {figure}"
                differences[f"{one.key}_{figure}"] = difference(title, a, b, one.cases["group"][among])
    return differences


def difference(
    title: str, first: pd.Series, second: pd.Series, groups: pd.Series, weights: pd.Series | None = None
) -> Difference:
    a, b = first.to_numpy(float), second.to_numpy(float)
    shares = np.ones(len(a)) if weights is None else weights.to_numpy(float)
    before, after = (float(np.average(hits, weights=shares)) for hits in (a, b))
    change, p_value = paired_difference(b - a, shares, groups), paired_p_value(b - a, shares, groups)
    return Difference(title, len(a), before, after, *change, p_value)


def table_row(found: Difference, width: int) -> str:
    interval = f"{100 * found.low:+.1f} to {100 * found.high:+.1f}"
    p_value = "<0.001" if found.p_value < 0.001 else f"{found.p_value:.3f}"
    return (
        f"{found.title:{width}}  {found.samples:6,}  {found.a:6.1%}  {found.b:6.1%}  "
        f"{100 * found.difference:+6.1f}  {interval:>16}  {p_value:>6}"
    )


def verdict(accuracy: Difference) -> str:
    if accuracy.p_value >= LEVEL:
        return "These test rows do not show that either run is more accurate. That is no proof that they are equal."
    better, worse = "BA" if accuracy.difference > 0 else "AB"
    return f"{better} is more accurate than {worse}, by {100 * abs(accuracy.difference):.1f} points."
