"""Turns answers into yes-or-no decisions: one for each value and group of a fact, and one for each yes/no question."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from clinvqa.configuration.facts import YES_NO, Fact
from clinvqa.processing.answers import normalize_answer

MIN_CASES = 5  # of yes and of no, for a free-form question


@dataclass(frozen=True)
class Target:
    """Something to detect. `cases` has `truth`, `called`, `probability` and `group`, under the index of the rows."""

    key: str  # its part of a figure's key
    name: str  # a value, a group or a question
    fact: Fact | None  # none for a question
    cases: pd.DataFrame
    is_ambiguous: bool = False  # whether another fact has a value or group of that name

    @property
    def is_absence(self) -> bool:
        """Whether it is the "no" of a yes/no label, whose figures only mirror those of the "yes"."""
        return bool(self.fact and self.fact.is_yes_no and self.name == "no")

    @property
    def title(self) -> str:
        if self.fact and self.fact.is_yes_no:
            return self.fact.title if self.name == "yes" else f"no {self.fact.title}"
        if self.fact and (self.is_ambiguous or self.name.isdigit()):
            return f"{self.fact.title} {self.name}"
        return self.name


def find_targets(rows: pd.DataFrame, facts: Sequence[Fact]) -> list[Target]:
    """`rows` all have `answers`, and a `prediction`. They may lack the columns `fact` and `probabilities`."""
    rows = rows.reindex(columns=["question", "answers", "prediction", "group", "fact", "probabilities"], fill_value="")
    rows = rows.assign(
        answer=rows["answers"].str[0].map(normalize_answer), prediction=rows["prediction"].map(normalize_answer)
    )
    of_facts = [target for fact in facts for target in fact_targets(rows[rows["fact"] == fact.name], fact)]
    uses = Counter(target.name for target in of_facts)
    of_facts = [replace(target, is_ambiguous=uses[target.name] > 1) for target in of_facts]
    return [*of_facts, *question_targets(rows[rows["fact"] == ""])]


def fact_targets(rows: pd.DataFrame, fact: Fact) -> Iterator[Target]:
    if rows.empty:
        return
    probabilities = read_probabilities(rows)
    for name, values in fact.classes.items():
        yield Target(as_key(f"{fact.name} {name}"), name, fact, cases(rows, probabilities, values))


def question_targets(rows: pd.DataFrame) -> Iterator[Target]:
    keys = rows["question"].map({text: as_key(normalize_answer(text).rstrip("?")) for text in set(rows["question"])})
    closed = rows["answer"].isin(YES_NO)
    counts = pd.DataFrame({answer: rows["answer"] == answer for answer in YES_NO}).groupby(keys).sum()
    enough = closed & keys.isin(counts.index[counts.min(axis=1) >= MIN_CASES])
    for key, asked in rows[enough].groupby(keys[enough]):
        found = cases(asked, read_probabilities(asked), ["yes"])
        # An answer that is neither yes nor no is wrong, whatever the truth.
        found["called"] |= ~found["truth"] & (asked["prediction"] != "no")
        yield Target(f"question_{key}", asked["question"].iloc[0], None, found)


def cases(rows: pd.DataFrame, probabilities: pd.DataFrame, values: Sequence[str]) -> pd.DataFrame:
    wanted = list(map(normalize_answer, values))
    probability = probabilities.loc[:, probabilities.columns.isin(wanted)].sum(axis=1)
    probability = probability.where(probabilities.notna().any(axis=1))
    truth, called = rows["answer"].isin(wanted), rows["prediction"].isin(wanted)
    return pd.DataFrame({"truth": truth, "called": called, "probability": probability, "group": rows["group"]})


def read_probabilities(rows: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame([json.loads(cell or "{}") for cell in rows["probabilities"]], rows.index, dtype=float)
    return table.rename(columns=normalize_answer)


def as_key(text: str) -> str:
    return "_".join(text.split())
