"""Lets a checkpoint recognise what it was trained on, so that it is never scored on its training rows.

The config, which travels, holds only hashes of whole tables. The hash of each row stays in the cache on this machine.
"""

import json
import logging
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd
from datasets import Dataset, DatasetDict

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.cache import cache_folder
from clinvqa.data.image_files import write_whole
from clinvqa.data.loading import Splits, load_splits
from clinvqa.data.table import FEATURES
from clinvqa.processing.answers import normalize_answer
from clinvqa.training.feature_store import fingerprint

logger = logging.getLogger(__name__)
TrainedOn = dict[str, Any]


@dataclass
class Seen:
    """Hashes of the images and the rows that a model was trained on."""

    images: set[str] = field(default_factory=set)
    rows: set[str] = field(default_factory=set)

    @classmethod
    def load(cls, trained_on: TrainedOn | None, args: DataArguments) -> Self:
        """Empty for a model that was trained elsewhere."""
        files = cache_folder("trained", args.cache_dir).iterdir()
        file = next((file for file in files if trained_on and file.name == trained_on["rows"]), None)
        return cls(*map(set, json.loads(file.read_bytes()))) if file else cls()

    def save(self, args: DataArguments) -> str:
        text = json.dumps([sorted(self.images), sorted(self.rows)])
        write_whole(cache_folder("trained", args.cache_dir) / fingerprint(text), text.encode())
        return fingerprint(text)


def row_keys(rows: pd.DataFrame, splits: Splits) -> list[str]:
    pairs = zip(rows["image"], rows["question"], strict=True)
    return [fingerprint(splits.digests[image], normalize_answer(question))[:16] for image, question in pairs]


def dataset_key(splits: Splits) -> str:
    """The same for any cut of one dataset, wherever its files lie."""
    parts = [split.to_pandas() for split in splits.table.values()]
    return fingerprint(*sorted(key for rows in parts for key in row_keys(rows[rows["answers"].map(len) > 0], splits)))


def table_key(splits: Splits) -> str:
    """Changes with the cut and the answers too."""
    parts = (split.to_pandas() for split in splits.table.values())
    return fingerprint(*(str([row_keys(rows, splits), rows["answers"].map(list).tolist()]) for rows in parts))


def record_training(
    train: pd.DataFrame, splits: Splits, args: DataArguments, earlier: TrainedOn | None, refit: bool
) -> TrainedOn:
    """The config's `trained_on`."""
    seen = Seen.load(earlier, args)
    seen.images |= {splits.digests[image] for image in train["image"].unique()}
    seen.rows |= set(row_keys(train, splits))
    cut = {"split_by": args.split_by, "split_seed": args.split_seed, "group_column": args.group_column}
    return {"dataset": dataset_key(splits), "cut": cut, "refit": refit, "rows": seen.save(args)}


def splits_for(args: DataArguments, trained_on: TrainedOn | None, for_training: bool) -> tuple[Splits, DataArguments]:
    """The splits for a model with that past, and the arguments that cut them.

    Its own dataset is cut as it was for training. From any other cut, the rows that it knows go back to the training
    split. Only a test split that the source gives stays whole, so that its figures compare with published ones.
    """
    if not trained_on:
        return load_splits(args, for_training=for_training), args
    splits = load_splits(args, for_training=False)
    given_test = {"train", "test"} <= splits.table.keys() and not args.split_by
    if own := trained_on["dataset"] == dataset_key(splits) and not args.split_by:
        logger.info("The model was trained on this dataset, so it is cut as it was then")
        args = replace(args, **trained_on["cut"])
    if own or (for_training and not args.split_by):
        splits = load_splits(args, digests=splits.digests)

    rows = pd.concat([split.to_pandas().assign(split=name) for name, split in splits.table.items()], ignore_index=True)
    known = pd.Series(row_keys(rows, splits)).isin(Seen.load(trained_on, args).rows) & (rows["answers"].map(len) > 0)
    if own:
        moved = (rows["split"] == "validation") & trained_on["refit"]
    else:
        moved = known & rows["split"].isin(["validation"] if given_test else ["validation", "test"])
    if moved.any():
        logger.info("%s held-out questions are not scored, since the model was trained on them", moved.sum())
        rows.loc[moved, "split"] = "train"
        parts = {name: part.drop(columns="split") for name, part in rows.groupby("split")}
        table = {name: Dataset.from_pandas(part, FEATURES, preserve_index=False) for name, part in parts.items()}
        splits = replace(splits, table=DatasetDict(table))
    if splits.table.keys() <= {"train"} or (for_training and "validation" not in splits.table):
        raise InputError(f"{args.dataset} has no held-out questions that the model was not trained on.")
    return splits, args
