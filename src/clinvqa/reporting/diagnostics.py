"""The diagnostic figures as the summary, the report and the card tell them."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from clinvqa.evaluation.clinical.diagnostics import Diagnosis
from clinvqa.evaluation.intervals import Estimate
from clinvqa.explanation.drawing import shorten
from clinvqa.processing.answers import normalize_answer

# By their keys in `Diagnosis.estimates`: a name, and what the figure means.
FIGURES = {
    "sensitivity": ("Sensitivity", "the share of the real cases that the model finds"),
    "specificity": ("Specificity", "the share of the others that it clears"),
    "ppv": ("PPV", "how often it is right when it says so"),
    "npv": ("NPV", "how often it is right when it does not"),
    "auroc": ("AUROC", "the chance that a real case gets a higher probability than another, where 0.5 is guessing"),
}
RARE = 0.25
MISSES_SHOWN = 4
ROWS_SHOWN = 25
MATRIX_SIDE = 12
OTHER = "(other)"


@dataclass(frozen=True)
class Section:
    title: str
    diagnoses: list[Diagnosis]
    left_out: int


def worth_showing(diagnoses: Sequence[Diagnosis]) -> list[Diagnosis]:
    return [found for found in diagnoses if found.point or not found.target.is_absence]


def leading(diagnoses: Sequence[Diagnosis]) -> Diagnosis | None:
    """The one to show where there is room for only one. How well the model does has no part in the choice."""
    return next(iter(worth_showing(diagnoses)), None)


def sections(diagnoses: Sequence[Diagnosis]) -> list[Section]:
    """One for each fact with several values, one for all yes/no facts, and one for all yes/no questions."""
    members: dict[str, list[Diagnosis]] = {}
    for found in diagnoses:
        fact = found.target.fact
        title = "Yes/no questions" if fact is None else "Yes/no labels" if fact.is_yes_no else fact.question
        members.setdefault(title, []).append(found)
    return [Section(title, rows[:ROWS_SHOWN], len(rows[ROWS_SHOWN:])) for title, rows in members.items()]


def confusion_matrix(section: Section, rows: pd.DataFrame) -> pd.DataFrame | None:
    """Counts by reference and by prediction, if the section is about one thing. The rarest answers share a line."""
    target = section.diagnoses[0].target
    if len(section.diagnoses) > 1 and (target.fact is None or target.fact.is_yes_no):
        return None
    rows = rows.loc[target.cases.index]
    sides = [rows["answers"].str[0].map(normalize_answer), rows["prediction"].map(normalize_answer)]
    names = list(dict.fromkeys(name for side in sides for name in side.value_counts().index if name))[:MATRIX_SIDE]
    true, given = (side.where(side.isin(names), OTHER) for side in sides)
    if not pd.concat([true, given]).isin(names).all():
        names.append(OTHER)
    spelled = {normalize_answer(value): value for value in target.fact.values} if target.fact else {}
    matrix = pd.crosstab(true, given).reindex(index=names, columns=names, fill_value=0)
    return matrix.rename(index=spelled, columns=spelled)


def value(figure: str, estimate: Estimate) -> str:
    return f"{estimate.value:.3f}" if figure == "auroc" else f"{estimate.value:.1%}"


def interval(figure: str, estimate: Estimate) -> str:
    style = ".3f" if figure == "auroc" else ".1%"
    return f"{estimate.low:{style}} to {estimate.high:{style}}"


def counts(found: Diagnosis, figure: str) -> str:
    return "{:,} of {:,}".format(*found.counts[figure]) if figure in found.counts else ""


def in_full(found: Diagnosis, figure: str) -> str:
    if not (estimate := found.estimates.get(figure)):
        return "–"
    return f"{value(figure, estimate)} ({'; '.join(filter(None, [counts(found, figure), interval(figure, estimate)]))})"


def misses(diagnoses: Sequence[Diagnosis]) -> list[str]:
    """A sentence for each class of which the model finds less than half, the largest first."""
    sides = [(found, "sensitivity") for found in diagnoses]
    sides += [(found, "specificity") for found in diagnoses if not found.target.fact]  # the rare answer may be "no"
    missed = [(found, figure) for found, figure in sides if 2 * found.counts[figure][0] < found.counts[figure][1]]
    missed.sort(key=lambda side: -side[0].counts[side[1]][1])
    sentences = [
        f"The model misses most cases of {subject(found, figure)}: it finds {counts(found, figure)} "
        f"(95% interval {interval(figure, found.estimates[figure])})."
        for found, figure in missed[:MISSES_SHOWN]
    ]
    if rest := missed[MISSES_SHOWN:]:
        names = ", ".join(subject(*side) for side in rest[:MISSES_SHOWN])
        more = f" and {len(rest) - MISSES_SHOWN:,} more" if len(rest) > MISSES_SHOWN else ""
        sentences.append(f"It also misses most cases of {names}{more}.")
    if any(found.counts[figure][1] < RARE * len(found.target.cases) for found, figure in missed):
        sentences[-1] += " Accuracy hides what happens to a rare class."
    return sentences


def subject(found: Diagnosis, figure: str) -> str:
    title = shorten(found.target.title, 60)
    if found.target.fact:
        return title
    return f'{"yes" if figure == "sensitivity" else "no"} to "{title}"'


def operating_points(diagnoses: Sequence[Diagnosis], split: str) -> list[str]:
    """What each point was meant to reach, and what it reached."""
    sentences = []
    for found in diagnoses:
        if not (point := found.point):
            continue
        figure, title = point["figure"], shorten(found.target.title, 60)
        sentences.append(
            f"The model answers {title} when its probability is above {point['threshold']:.3g}, whichever answer is "
            f"likeliest. That point was chosen on validation data for a {figure} of {100 * point['target']:g}%."
        )
        reached = [
            f"{name} of {in_full(found, name)}" for name in ("sensitivity", "specificity") if name in found.estimates
        ]
        sentences.append(f"On the {split} split, it reached a {' and a '.join(reached)}.")
        if figure in found.estimates and found.estimates[figure].value < point["target"]:
            clearly = "clearly " if found.estimates[figure].high < point["target"] else ""
            sentences[-1] += f" That falls {clearly}short of the aim."
    return sentences
