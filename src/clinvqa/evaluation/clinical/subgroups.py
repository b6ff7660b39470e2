"""The figures within each value of a user's column, such as sex or scanner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clinvqa.configuration.errors import InputError
from clinvqa.data.table import OTHER, Splits
from clinvqa.data.tables.records import heading_key
from clinvqa.evaluation.clinical.diagnostics import Diagnosis, diagnose
from clinvqa.evaluation.clinical.targets import as_key
from clinvqa.evaluation.intervals import Estimate, proportion
from clinvqa.evaluation.metrics import flatten

BANDS = 4
MAX_NUMBERS = 10  # up to this many different numbers are codes or grades, and stay as they are
MAX_LEVELS = 100
MAX_TARGETS = 30
EMPTY = "(empty)"


@dataclass(frozen=True)
class Subgroup:
    heading: str
    level: str
    samples: int
    accuracy: Estimate
    diagnoses: dict[str, Diagnosis]  # by their targets' keys

    @property
    def key(self) -> str:
        return as_key(f"subgroup {self.heading} {self.level}")

    @property
    def figures(self) -> dict[str, float]:
        diagnostic = flatten({key: found.figures for key, found in self.diagnoses.items()})
        return {"samples": self.samples} | self.accuracy.keyed("accuracy") | diagnostic


def subgroup_columns(splits: Splits, headings: Sequence[str] | None) -> dict[str, str]:
    """For each heading, as the table spells it, its column among the rows."""
    columns = {name.removeprefix(OTHER): name for name in splits.rows.columns if name.startswith(OTHER)}
    columns |= {splits.headings[role]: role for role in ("category", "answer_type") if role in splits.headings}
    spelled, chosen = {heading_key(heading): heading for heading in columns}, {}
    for heading in headings or []:
        if not (own := spelled.get(heading_key(heading))):
            known = ", ".join(columns)[:500] or "none"
            if heading_key(heading) == heading_key(splits.headings.get("group", "")):
                raise InputError(f'--subgroups: "{heading}" says which rows are one patient\'s. Use one of: {known}')
            raise InputError(f'--subgroups: the dataset has no further column "{heading}". Those that it has: {known}')
        if (count := levels_of(splits.rows[columns[own]]).nunique()) > MAX_LEVELS:
            raise InputError(f'--subgroups: "{own}" has {count:,} different values; the limit is {MAX_LEVELS}.')
        chosen[own] = columns[own]
    return chosen


def find_subgroups(rows: pd.DataFrame, diagnoses: Sequence[Diagnosis], columns: dict[str, str]) -> list[Subgroup]:
    """`rows` are all scored."""
    subgroups = []
    for heading, column in columns.items():
        for level, members in rows.groupby(levels_of(rows[column]), observed=True):
            targets = [
                replace(found.target, cases=found.target.cases[found.target.cases.index.isin(members.index)])
                for found in diagnoses[:MAX_TARGETS]
            ]
            within = {target.key: diagnose(target) for target in targets if len(target.cases)}
            accuracy = proportion(members["correct"].to_numpy(bool), members["group"])
            subgroups.append(Subgroup(heading, str(level), len(members), accuracy, within))
    return subgroups


def levels_of(cells: pd.Series) -> pd.Series:
    """Categories in order: numbers, in bands of about equal count if they are many, and then words."""
    words = cells.fillna("").map(lambda cell: " ".join(cell.replace("_", " ").lower().split()) or EMPTY)
    numbers = pd.to_numeric(words.str.replace(r"^(-?\d+),(\d\d?)$", r"\1.\2", regex=True), errors="coerce")
    numbers = numbers[np.isfinite(numbers)].sort_values()
    bands = numbers
    if numbers.nunique() > MAX_NUMBERS:
        edges = numbers.quantile(np.arange(1, BANDS) / BANDS, interpolation="lower")
        bands = pd.Series(np.searchsorted(edges, numbers), numbers.index)
    ends = words[numbers.index].str.replace(r"\.0+$", "", regex=True).groupby(bands)
    first, last = ends.transform("first"), ends.transform("last")
    named = first.where(numbers.groupby(bands).transform("nunique") == 1, first + " to " + last)
    others = words.drop(numbers.index)
    order = [*named.unique(), *sorted(others.unique(), key=lambda word: (word == EMPTY, word))]
    return pd.concat([named, others]).reindex(cells.index).astype(pd.CategoricalDtype(order))
