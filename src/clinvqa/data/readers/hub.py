"""Datasets on the Hugging Face Hub, and folders written by `save_to_disk`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import datasets
from datasets import Dataset, DatasetDict

from clinvqa.configuration.errors import InputError
from clinvqa.data.cache import cache_folder
from clinvqa.data.readers import vqa_med, vqa_rad
from clinvqa.data.table import Source
from clinvqa.data.tables.columns import HEADINGS, SPLIT_NAMES
from clinvqa.data.tables.files import TABLE_SUFFIXES
from clinvqa.data.tables.frames import dataset_table
from clinvqa.data.tables.records import Column, Table, heading_key, match_headings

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


def dataset_tables(name: str, parts: Mapping[str, Dataset], split_by: str | None) -> list[Table]:
    """A table for each split of a dataset."""
    beside = Path(name) if is_saved_dataset(Path(name)) else Path()
    tables = []
    for part, dataset in parts.items():
        split = SPLIT_NAMES.get(str(part).casefold(), "")
        if len(parts) == 1 and split != "test":  # `datasets` calls any undivided table "train"
            split = ""
        elif not split and not split_by:
            grouped = match_headings(dataset.column_names, [Column("group", HEADINGS["group"].split())])
            cut = "group" if grouped else "image"
            raise InputError(f'{name}: the split "{part}" is not train, validation or test; pass --split_by {cut}')
        table = replace(dataset_table(f"{name} ({part})" if part else name, dataset), beside=beside, split=split)
        tables.append(replace(table, roleless=_origins(table)) if split else table)
    return tables


def _origins(table: Table) -> list[str]:
    """Beside named splits, a `subset` that never names a split tells where a row comes from."""
    columns = [Column("split", HEADINGS["split"].split())]
    heading = table.headings(columns).get("split", "split")
    if heading_key(heading) == "split":
        return []
    words = (str(record.cells["split"]).casefold() for record in table.records(columns))
    return [] if any(word in SPLIT_NAMES for word in words) else [heading]
