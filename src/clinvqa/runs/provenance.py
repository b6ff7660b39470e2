"""Lets a checkpoint recognise what it was trained on, so that it is never scored on its training rows.

The config, which travels, holds only hashes of whole tables. The hash of each row stays on this machine: in the output
folder, and in the cache for copies of the model that lack it.
"""

import json
import logging
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from clinvqa.checkpoints import read_config
from clinvqa.configuration.errors import InputError
from clinvqa.configuration.facts import Fact
from clinvqa.data.arguments import DataArguments
from clinvqa.data.cache import cache_folder, write_whole
from clinvqa.data.loading import Splits, load_splits
from clinvqa.data.reviews.adding import with_reviews, without_reviews
from clinvqa.data.table import SPLITS
from clinvqa.features.store import fingerprint
from clinvqa.processing.answers import normalize_answer
from clinvqa.settings.settings import Settings

logger = logging.getLogger(__name__)
SEEN_FILE = "trained_on.json"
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
        return cls.read(file) if file else cls()

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            images, rows = map(set, json.loads(file.read_bytes()))
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"{file}, the record of what the model was trained on, is damaged: {error}") from error
        return cls(images, rows)

    def to_json(self) -> str:
        return json.dumps([sorted(self.images), sorted(self.rows)])

    def save(self, args: DataArguments) -> str:
        text = self.to_json()
        write_whole(cache_folder("trained", args.cache_dir) / fingerprint(text), text.encode())
        return fingerprint(text)

    def knows(self, rows: pd.DataFrame) -> pd.Series:
        """For each row, whether it has an answer and was trained on."""
        return pd.Series(row_keys(rows)).isin(self.rows) & (rows["answers"].map(len) > 0)


def row_keys(rows: pd.DataFrame) -> list[str]:
    pairs = zip(rows["digest"], rows["question"], strict=True)
    return [fingerprint(digest, normalize_answer(question))[:16] for digest, question in pairs]


def dataset_key(splits: Splits) -> str:
    """The same for any cut of one dataset, wherever its files lie, and whichever reviews are added to it."""
    rows = without_reviews(pd.concat([splits.rows, splits.unreadable]))
    return fingerprint(*sorted(row_keys(rows[rows["answers"].map(len) > 0])))


def table_key(splits: Splits) -> str:
    """Changes with the cut and the answers too."""
    parts = (splits[split] for split in SPLITS if len(splits[split]))
    return fingerprint(*(str([row_keys(rows), rows["answers"].map(list).tolist()]) for rows in parts))


def record_training(
    train: pd.DataFrame, splits: Splits, args: DataArguments, earlier: TrainedOn | None, refit: bool
) -> TrainedOn:
    """The config's `trained_on`."""
    seen = Seen.load(earlier, args)
    seen.images |= set(train["digest"])
    seen.rows |= set(row_keys(train))
    cut = {"split_by": args.split_by, "split_seed": args.split_seed, "group_column": args.group_column}
    return {"dataset": dataset_key(splits), "cut": cut, "refit": refit, "rows": seen.save(args)}


def read_splits(settings: Settings) -> tuple[Splits, Settings]:
    """The run's splits, and its settings with the flags that cut them."""
    with settings.run.main_process_first(desc="the dataset"):
        splits, data = splits_for(settings.data, settings.model.model_name_or_path, settings.run.do_train)
    return splits, replace(settings, data=data)


def splits_for(args: DataArguments, checkpoint: str | None, for_training: bool) -> tuple[Splits, DataArguments]:
    """The splits for that checkpoint or for a new model, and the arguments that cut them.

    Its own dataset is cut as it was for training. From any cut, the rows that it knows go back to the training split.
    Only a test split that the source gives stays whole, so that its figures compare with published ones. Reviews come
    last, so that they move no row.
    """
    splits, cut = _splits_without_reviews(replace(args, reviews=None), checkpoint, for_training)
    args = replace(cut, reviews=args.reviews)
    return with_reviews(splits, args) if for_training else splits, args


def _splits_without_reviews(
    args: DataArguments, checkpoint: str | None, for_training: bool
) -> tuple[Splits, DataArguments]:
    trained_on = recall(checkpoint, args)
    known = [Fact(**fields) for fields in read_config(checkpoint).get("facts") or []] if checkpoint else []
    splits = load_splits(args, for_training=for_training and not trained_on, known=known)
    if trained_on:
        given_test = {"train", "test"} <= set(splits.rows["split"]) and not args.split_by
        given_validation = "validation" in set(splits.rows["split"]) and not args.split_by
        if own := trained_on["dataset"] == dataset_key(splits) and not args.split_by:
            logger.info("The model was trained on this dataset, so it is cut as it was then")
            args = replace(args, **trained_on["cut"])
        if own or (for_training and not args.split_by):
            splits = load_splits(args, known=known)
        seen = Seen.load(trained_on, args)
        if not (own or seen.rows):
            logger.warning("%s has no %s: any rows that it was trained on are scored too", checkpoint, SEEN_FILE)
        rows = splits.rows
        moved = seen.knows(rows) & rows["split"].isin(["validation"] if given_test else ["validation", "test"])
        if not given_test and (for_training or args.split_by):  # clinvqa made this cut, and keeps groups whole
            has_seen = rows["digest"].isin(seen.images).groupby(rows["group"]).transform("any")
            is_cut = rows["split"].isin(["test"] if given_validation else ["validation", "test"])
            moved |= has_seen & is_cut & (rows["answers"].map(len) > 0)
        moved |= (rows["split"] == "validation") & (own and trained_on["refit"])
        splits = moved_to_training(splits, rows, moved)
    if set(splits.rows["split"]) <= {"train"} or (for_training and "validation" not in set(splits.rows["split"])):
        raise InputError(f"{args.dataset_name} has no held-out questions that the model was not trained on.")
    return splits, args


def require_unseen(splits: Splits, checkpoint: str | None, args: DataArguments) -> None:
    """For folds and random splits, which may put any row in a test split."""
    if not (trained_on := recall(checkpoint, args)):
        return
    known = Seen.load(trained_on, args).knows(splits.rows)
    if known.any() or trained_on["dataset"] == dataset_key(splits):
        raise InputError(f"{checkpoint} was trained on rows of {args.dataset_name}, which new cuts would test it on.")


def recall(checkpoint: str | None, args: DataArguments) -> TrainedOn | None:
    """The checkpoint's `trained_on`, with the hashes from its folder put back in the cache."""
    if not checkpoint:
        return None
    if os.access(file := Path(checkpoint, SEEN_FILE), os.R_OK):  # only its owner may read it
        Seen.read(file).save(args)
    return read_config(checkpoint).get("trained_on")


def moved_to_training(splits: Splits, rows: pd.DataFrame, moved: pd.Series) -> Splits:
    if not moved.any():
        return splits
    logger.info("%s held-out questions are not scored, since the model was trained on them", moved.sum())
    return replace(splits, rows=rows.assign(split=rows["split"].mask(moved, "train")))
