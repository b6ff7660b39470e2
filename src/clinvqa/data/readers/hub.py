"""Datasets on the Hugging Face Hub, and folders written by `save_to_disk`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import datasets
from datasets import Dataset, DatasetDict

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.cache import cache_folder
from clinvqa.data.readers import vqa_med, vqa_rad
from clinvqa.data.table import Corpus, Row, Source
from clinvqa.data.tables.columns import SPLIT_NAMES, grouped_by, question_columns, to_rows
from clinvqa.data.tables.files import TABLE_SUFFIXES, Column, Record, arrow_records

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
SHORT_NAMES = {
    "vqa-rad": replace(vqa_rad.SOURCE, hub_id="flaviagiammarino/vqa-rad"),
    "path-vqa": Source("PathVQA", "flaviagiammarino/path-vqa", "He et al., arXiv:2003.10286 (2020)"),
    **dict.fromkeys(("vqa-med", "vqa-med-2019"), replace(vqa_med.SOURCE, hub_id="simwit/vqa-med-2019")),
}


def is_saved_dataset(folder: Path) -> bool:
    return (folder / "dataset_dict.json").is_file() or (
        (folder / "state.json").is_file() and any(folder.glob("*.arrow"))
    )


def open_dataset(name: str, config: str | None, cache_dir: str | None) -> tuple[Source, dict[str, Dataset]]:
    """The splits of a saved folder, a short name or a Hub id. A saved dataset without splits has the one named ""."""
    if is_saved_dataset(Path(name)):
        saved = datasets.load_from_disk(name)
        return Source(Path(name).name), dict(saved) if isinstance(saved, DatasetDict) else {"": saved}
    known = SHORT_NAMES | {source.hub_id: source for source in SHORT_NAMES.values()}
    source = known.get(name, Source(name, hub_id=name))
    if name not in known and (not HUB_ID.fullmatch(name) or Path(name).suffix.lower() in TABLE_SUFFIXES):
        raise InputError(
            f"{name}: no such file or folder, and not a Hub id or one of phantom, {', '.join(SHORT_NAMES)}"
        )
    try:
        return source, dict(datasets.load_dataset(source.hub_id, config, cache_dir=str(cache_folder("hub", cache_dir))))
    except Exception as error:  # the Hub client, its HTTP library and the builders share no base class
        raise InputError(f"{name}: no such file or folder, and it cannot be loaded from the Hub ({error})") from error


def dataset_records(name: str, dataset: Dataset, columns: Sequence[Column]) -> Iterator[Record]:
    # As Arrow, embedded images stay bytes: they are decoded once each, not once per question.
    return arrow_records(name, dataset.features, dataset.with_format("arrow").iter(256), columns)


def split_column(name: str, dataset: Dataset, column: Column) -> Column:
    """Beside named splits, a `subset` that never names a split tells where a row comes from, and is not read."""
    words = (str(record.cells.get("split")).casefold() for record in dataset_records(name, dataset, [column]))
    return column if any(word in SPLIT_NAMES for word in words) else replace(column, headings=["split"])


def read_hub(name: str, args: DataArguments, answers_required: bool) -> Corpus:
    source, parts = open_dataset(name, args.dataset_config_name, args.cache_dir)
    beside = Path(name) if Path(name).is_dir() else Path()
    rows: list[Row] = []
    for part, dataset in parts.items():
        split = SPLIT_NAMES.get(part.casefold(), "")
        if len(parts) == 1 and split != "test":  # `datasets` calls any undivided table "train"
            split = ""
        elif not split and not args.split_by:
            raise InputError(f'{name}: the split "{part}" is not train, validation or test; pass --split_by image')
        label = f"{name} ({part})" if part else name
        columns = question_columns(args, answers_required and split != "test")
        if split:
            columns = [split_column(label, dataset, column) if column.name == "split" else column for column in columns]
        rows += to_rows(label, dataset_records(label, dataset, columns), split, beside, args)
    return Corpus(source, rows, grouped_by(args))
