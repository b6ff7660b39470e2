"""The rows that every reader gives, and the table that they become."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa
from datasets import Dataset, DatasetDict, Features, List, Value
from datasets.fingerprint import generate_random_fingerprint
from datasets.table import InMemoryTable

from clinvqa.processing.answers import normalize_answer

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


def to_table(rows: Iterable[Row]) -> DatasetDict:
    splits: dict[str, list[Row]] = {name: [] for name in SPLITS}
    for row in rows:
        splits[row.split or "train"].append(row)
    return DatasetDict({name: _to_dataset(members) for name, members in splits.items() if members})


def from_arrow(table: pa.Table) -> Dataset:
    # A fingerprint names cache files, which a table in memory has none of. Computing one would copy the table.
    return Dataset(InMemoryTable(table), fingerprint=generate_random_fingerprint())


def _to_dataset(rows: list[Row]) -> Dataset:
    columns = {name: [getattr(row, name) for row in rows] for name in FEATURES}
    columns["group"] = [row.group or row.image for row in rows]
    return from_arrow(pa.table(columns, schema=FEATURES.arrow_schema))


@lru_cache(maxsize=4096)
def _answer_type(answer: str) -> str:
    return "closed" if normalize_answer(answer) in ("yes", "no") else "open"
