"""The rows that every reader gives, and the table that they become."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import TypeAlias

import pandas as pd
from datasets import Dataset, DatasetDict, Features, List, Value

from clinvqa.configuration.facts import Fact
from clinvqa.processing.answers import normalize_answer

InMemory: TypeAlias = pd.DataFrame | Dataset | DatasetDict

OTHER = "other:"  # stands before the heading of each of the user's other columns
SPLITS = ("train", "validation", "test")
FEATURES = Features(
    {
        "image": Value("string"),
        "question": Value("string"),
        "answers": List(Value("string")),
        "answer_type": Value("string"),
        "category": Value("string"),
        "group": Value("string"),
    }
)


@dataclass(slots=True, eq=False)
class Row:
    """One question. `file` and `number` say where it stands, and `fault` what its reader found wrong with it."""

    file: str
    number: int
    split: str  # empty if the source has no splits
    image: str
    question: str
    answers: list[str]
    answer_type: str = ""
    category: str = ""
    group: str = ""  # empty if nothing but the image ties questions together
    fault: str = ""
    others: Mapping[str, str] | None = None  # the cells of the user's other columns, by heading
    fact: str = ""  # the fact whose open question this is, if it is one

    def __post_init__(self) -> None:
        self.answer_type = self.answer_type or _answer_type(self.answers[0] if self.answers else "")


@dataclass(frozen=True)
class Source:
    """What a model card says about a dataset. It holds no local path."""

    name: str
    hub_id: str | None = None
    credit: str | None = None
    licence: str | None = None


@dataclass
class Corpus:
    """What a reader returns."""

    source: Source
    rows: list[Row]
    grouped_by: str = "image"  # what `Row.group` holds, by the name that `--split_by` knows
    pick_validation: Callable[[int], Iterable[Row]] | None = None  # from a seed, in place of the cut by group
    headings: dict[str, str] = field(default_factory=dict)  # the heading that was taken for "image", "answer", …
    facts: Sequence[Fact] = ()


@dataclass(frozen=True)
class Splits:
    """A checked dataset.

    `rows` has the fields of `Row`, the user's other columns under names that start with `OTHER`, and these labels:
    `digest` is the same for equal pixels, `picture` for near-copies too, and `subject` for the rows of one patient,
    lesion, video or file (it is empty where none is known). `group` is what a cut keeps on one side.
    """

    rows: pd.DataFrame
    source: Source
    skipped: int = 0  # rows left out by --skip_bad_rows
    headings: Mapping[str, str] = field(default_factory=dict)
    ties: Sequence[str] = ()  # in words, what holds groups together besides the group column
    facts: Sequence[Fact] = ()
    unreadable: pd.DataFrame | None = None  # the skipped rows that only this run's tokenizer cannot read

    def __getitem__(self, split: str) -> pd.DataFrame:
        """The rows of one split, which may be none."""
        return self.rows[self.rows["split"] == split].reset_index(drop=True)

    @cached_property
    def table(self) -> DatasetDict:
        """The rows for code that works with `datasets`."""
        parts = {split: self[split][list(FEATURES)] for split in SPLITS}
        return DatasetDict({split: Dataset.from_pandas(rows, FEATURES) for split, rows in parts.items() if len(rows)})


def to_frame(rows: Sequence[Row]) -> pd.DataFrame:
    """A column for each field of `Row`, and one for each of the user's other columns."""
    names = [column.name for column in fields(Row) if column.name != "others"]
    frame = pd.DataFrame({name: list(map(attrgetter(name), rows)) for name in names})
    if any(row.others for row in rows):
        frame = frame.join(pd.DataFrame([row.others or {} for row in rows]).fillna("").add_prefix(OTHER))
    return frame


@lru_cache(maxsize=4096)
def _answer_type(answer: str) -> str:
    return "closed" if normalize_answer(answer) in ("yes", "no") else "open"
