"""Tables whose columns have types: DataFrames, and the Arrow data of Parquet files and `datasets`."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
from datasets import ClassLabel, Dataset, Features, Value

from clinvqa.data.tables.records import Line, Table, as_cell

BATCH = 256  # rows; each may hold an image


def frame_table(name: str, frame: pd.DataFrame) -> Table:
    """An index counts as a column if it has a name of its own, as after `set_index("image")`."""
    levels = [at for at, level in enumerate(frame.index.names) if level is not None and level not in frame.columns]
    columns = [*(frame.index.get_level_values(at) for at in levels), *(column for _, column in frame.items())]

    def lines(_: Collection[int]) -> Iterator[Line]:
        # Plain iteration would widen a float32 of 0.1 to 0.100000001490116.
        values = [column.to_numpy() if column.dtype == "float32" else column for column in columns]
        for number, row in enumerate(zip(*values, strict=True), 1):
            cells = [as_cell(value) for value in row]
            if not all(isinstance(cell, str) and not cell for cell in cells):
                yield number, cells, ""

    return Table(name, [str(column.name) for column in columns], lines)


def dataset_table(name: str, dataset: Dataset) -> Table:
    # As Arrow, embedded images stay bytes: they are decoded once each, not once per question.
    return arrow_table(name, dataset.features, lambda: dataset.with_format("arrow").iter(BATCH))


def arrow_table(name: str, features: Features, batches: Callable[[], Iterable[pa.Table | pa.RecordBatch]]) -> Table:
    def lines(places: Collection[int]) -> Iterator[Line]:
        wanted = {heading for at, heading in enumerate(features) if at in places or _is_text(features[heading])}
        number = 0
        for batch in batches():
            columns = [
                _cells(batch[heading], feature) if heading in wanted else [None] * len(batch)
                for heading, feature in features.items()
            ]
            for row in zip(*columns, strict=True):
                number += 1
                yield number, row, ""

    return Table(name, list(features), lines)


def _is_text(feature: Any) -> bool:
    return isinstance(feature, ClassLabel) or (isinstance(feature, Value) and "binary" not in feature.dtype)


def _cells(column: pa.Array | pa.ChunkedArray, feature: Any) -> list[Any]:
    values = column.to_numpy(zero_copy_only=False) if column.type == pa.float32() else column.to_pylist()
    labels = getattr(feature, "feature", feature)  # of a list, its items
    if isinstance(labels, ClassLabel):
        values = [_label(value, labels.names) for value in values]
    return [as_cell(value) for value in values]


def _label(value: int | list[Any] | None, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_label(item, names) for item in value]
    return None if value is None or value == -1 else names[value]
