import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

    from clinvqa.data.table import InMemory

    Data: TypeAlias = str | InMemory
    Facts: TypeAlias = str | dict[str, Any] | None
    Reviews: TypeAlias = list[str | pd.DataFrame] | pd.DataFrame | None
else:
    Data = str  # of a union, HfArgumentParser would take the type that is not `str`
    Facts = str | None
    Reviews = list[str] | None


def flag(default: object, text: str) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass
class DataArguments:
    """Where the questions and images are, and how they are split. From Python, `dataset` may be a table in memory."""

    dataset: Data = field(
        default="phantom",
        repr=False,
        metadata={"help": "A folder, a table file, a Hub dataset id, or phantom, vqa-rad, path-vqa, vqa-med."},
    )
    dataset_config_name: str | None = flag(None, "The configuration of a Hub dataset that has several.")
    image_dir: str | None = flag(None, "Where a table's images are. Default: beside the table.")
    image_column: str | None = flag(None, "The column of images, if it has an unusual name.")
    question_column: str | None = flag(None, "The column of questions, if it has an unusual name.")
    answer_column: str | None = flag(None, "The column of answers, if it has an unusual name.")
    label_columns: list[str] | None = field(default=None, metadata={"help": "Columns of labels to learn as facts."})
    facts: Facts = field(default=None, metadata={"help": "A YAML file with the labels' questions, names and groups."})
    reviews: Reviews = field(
        default=None,
        repr=False,
        metadata={"help": "Reviewed sheets of `clinvqa predict`, to train on as well."},
    )
    group_column: str | None = flag(None, "The column of patients or videos, which no split cuts through.")
    split_by: str | None = flag(None, "Cut all splits anew, keeping together each `image`, or each value of a column.")
    split_seed: int = flag(0, "The seed for cutting splits, apart from the training seed.")
    skip_bad_rows: bool = flag(False, "Leave out and count rows that cannot be used, instead of stopping.")
    cache_dir: str | None = flag(None, "Where derived data is kept. Default: $CLINVQA_CACHE, or ~/.cache/clinvqa.")

    @property
    def dataset_name(self) -> str:
        """`dataset` for messages and comparisons. Printed, a table in memory would show patients' rows."""
        return os.fspath(self.dataset) if isinstance(self.dataset, str | os.PathLike) else "in-memory table"
