"""From `--dataset` to checked splits."""

import gc
import logging
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from datasets import DatasetDict

from clinvqa.configuration.errors import InputError
from clinvqa.configuration.facts import Fact
from clinvqa.data.arguments import DataArguments
from clinvqa.data.checks import Findings, check_rows, describe_faults
from clinvqa.data.groups import group_rows, label_rows
from clinvqa.data.readers.corpus import read_corpus
from clinvqa.data.reviews.adding import with_reviews
from clinvqa.data.reviews.sheet import is_sheet, read_sheet_as_dataset
from clinvqa.data.splits import SHARES, move_groups
from clinvqa.data.table import Corpus, Splits, to_frame

logger = logging.getLogger(__name__)


def read_dataset(args: DataArguments) -> DatasetDict:
    """The table with the splits that the source gives, unchecked. A source without splits is all `train`."""
    rows, corpus = _read(args, "train")
    return Splits(rows.assign(group=rows["group"].mask(rows["group"] == "", rows["image"])), corpus.source).table


def load_splits(args: DataArguments, *, for_training: bool = True, known: Sequence[Fact] = ()) -> Splits:
    """Read and check a dataset, cut the splits that it lacks, and add any reviews to its training split.

    With `for_training=False`, a source without splits is all `test`, and only `--split_by` cuts anything.
    `known` are the facts of a model, whose labels the dataset may hold.
    """
    cuts = for_training or bool(args.split_by)
    rows, corpus = _read(args, "train" if cuts else "test", answers_required=cuts, known=known)
    findings = check_rows(rows, args.cache_dir)
    rows, ties = label_rows(_usable(rows, findings, args.skip_bad_rows), findings.images)
    rows = group_rows(rows, by_image=args.split_by == "image")
    if cuts:
        rows = _cut_missing_splits(rows, corpus, args)
    return with_reviews(_splits(rows, corpus, len(findings.faults), [] if args.split_by == "image" else ties), args)


def load_uncut(args: DataArguments) -> tuple[Splits, Findings]:
    """The splits that the source gives, and what is wrong with them. Bad rows stay, unless they are to be skipped."""
    rows, corpus = _read(args, "train")
    findings = check_rows(rows, args.cache_dir)
    skipped = list(findings.faults) if args.skip_bad_rows else []
    rows, ties = label_rows(rows.drop(skipped), findings.images)
    return _splits(group_rows(rows), corpus, len(skipped), ties), findings


def _read(
    args: DataArguments, default_split: str, answers_required: bool = False, known: Sequence[Fact] = ()
) -> tuple[pd.DataFrame, Corpus]:
    """The rows as a frame, and the corpus without them."""
    collecting = gc.isenabled()
    gc.disable()  # the collector would search the growing list of rows again and again, for a third of the time
    try:
        if is_sheet(args.dataset):
            corpus = read_sheet_as_dataset(args, known)
        else:
            corpus = read_corpus(args, answers_required, known)
        rows, corpus = to_frame(corpus.rows), replace(corpus, rows=[])
    finally:
        if collecting:
            gc.enable()
    return rows.assign(split=rows["split"].mask(rows["split"] == "", default_split)), corpus


def _splits(rows: pd.DataFrame, corpus: Corpus, skipped: int, ties: list[str]) -> Splits:
    return Splits(rows.reset_index(drop=True), corpus.source, skipped, corpus.headings, ties=ties, facts=corpus.facts)


def _usable(rows: pd.DataFrame, findings: Findings, skip: bool) -> pd.DataFrame:
    if not findings.faults:
        return rows
    usable = rows.drop(list(findings.faults))
    headline = f"{len(findings.faults):,} of {len(rows):,} rows cannot be used"
    listing = describe_faults(headline, list(findings.faults.values()))
    if findings.unreadable and not findings.images:
        raise InputError(f"{listing}\nIf the images are in another folder, name it with --image_dir.")
    if usable.empty:
        raise InputError(f"{listing}\nMend them (`clinvqa audit` lists them all).")
    if not skip:
        raise InputError(f"{listing}\nMend them (`clinvqa audit` lists them all), or pass --skip_bad_rows.")
    logger.warning("%s\nThey are left out.", listing)
    return usable


def _cut_missing_splits(rows: pd.DataFrame, corpus: Corpus, args: DataArguments) -> pd.DataFrame:
    if args.split_by:
        rows = rows.assign(split=rows["split"].mask(rows["answers"].astype(bool), "train"))
    given = {"train"} if args.split_by else set(rows["split"].unique())
    if "train" not in given:
        unit = "group" if (rows["subject"] != "").any() else "image"
        raise InputError(f"{args.dataset_name}: has no training split; cut one with --split_by {unit}")
    missing = [split for split in SHARES if split not in given]
    for done, split in enumerate(missing):
        if split == "validation" and corpus.pick_validation and not args.split_by:
            picked = {(row.file, row.number) for row in corpus.pick_validation(args.split_seed)}
            chosen = [place in picked for place in zip(rows["file"], rows["number"], strict=True)]
            rows = rows.assign(split=rows["split"].mask(chosen, split))
        else:
            _require_groups(rows, len(missing) - done + 1, args)
            rows = move_groups(rows, split, args.split_seed, keep=len(missing) - done)
    return rows


def _require_groups(rows: pd.DataFrame, needed: int, args: DataArguments) -> None:
    training = rows[rows["split"] == "train"]
    if (count := training["group"].nunique()) >= needed:
        return
    advice = "Add data, or give all three splits in a `split` column"
    if group_rows(rows, by_image=True)["group"].nunique() >= 3:
        advice += ". If a patient or video may be on both sides, pass --split_by image"
    raise InputError(
        f"{args.dataset_name}: too few groups to cut without a leak: it takes {needed}, and there are {count}. "
        f"The rows of one patient (by column or DICOM header), lesion, video, file or picture are one group. {advice}."
    )
