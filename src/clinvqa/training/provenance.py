"""Lets a checkpoint recognise the dataset that it was trained on, so that it is never scored on its training rows."""

from dataclasses import replace
from typing import Any

from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import Splits, load_splits
from clinvqa.training.feature_store import fingerprint


def provenance(splits: Splits, args: DataArguments) -> dict[str, Any]:
    cut = {"split_by": args.split_by, "split_seed": args.split_seed, "group_column": args.group_column}
    return {"images": fingerprint(*sorted(set(splits.digests.values()))), "cut": cut}


def splits_to_evaluate(args: DataArguments, trained_on: dict[str, Any] | None) -> Splits:
    """The model's own dataset is cut as it was for training. Any other is taken as it comes."""
    splits = load_splits(args, for_training=False)
    if trained_on and not args.split_by and trained_on["images"] == provenance(splits, args)["images"]:
        return load_splits(replace(args, **trained_on["cut"]))
    return splits


def table_fingerprint(splits: Splits) -> str:
    """A hash of each split's images, questions and answers, wherever the files lie."""
    rows = (split.to_pandas() for split in splits.table.values())
    return fingerprint(
        *(part.assign(image=part["image"].map(splits.digests)).drop(columns="group").to_json() for part in rows)
    )
