"""From `--dataset` to checked splits."""

import logging
from itertools import compress

from datasets import DatasetDict

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.checks import Findings, check_rows, describe_faults
from clinvqa.data.readers.corpus import read_corpus
from clinvqa.data.splits import TEST_SHARE, VALIDATION_SHARE, hold_out
from clinvqa.data.table import Corpus, Row, Splits, to_frame

logger = logging.getLogger(__name__)


def read_dataset(args: DataArguments) -> DatasetDict:
    """The table with the splits that the source gives, unchecked. A source without splits is all `train`."""
    corpus = read_corpus(args)
    return Splits(to_frame(corpus.rows, {}), corpus.source).table


def load_splits(args: DataArguments, *, for_training: bool = True, digests: dict[str, str] | None = None) -> Splits:
    """Read and check a dataset, and cut the splits that it lacks.

    With `for_training=False`, a source without splits is all `test`, and only `--split_by` cuts anything.
    `digests` are those of another cut of the same dataset, whose images are not read again.
    """
    cuts = for_training or bool(args.split_by)
    corpus = read_corpus(args, answers_required=cuts)
    for row in corpus.rows:
        row.split = row.split or ("train" if cuts else "test")

    findings = check_rows(corpus.rows, digests)
    rows = [row for row in corpus.rows if row not in findings.faults]
    if findings.faults:
        headline = f"{len(findings.faults):,} of {len(corpus.rows):,} rows cannot be used"
        _report(headline, findings, skip=args.skip_bad_rows and bool(rows))
    for row in rows:
        if args.split_by == "image" or not row.group:
            row.group = findings.digests[row.image]
        if args.split_by and row.answers:
            row.split = "train"
    if cuts:
        _cut_missing_splits(corpus, rows, args)
    return Splits(to_frame(rows, findings.digests), corpus.source, len(findings.faults), corpus.headings)


def _report(headline: str, findings: Findings, skip: bool) -> None:
    listing = describe_faults(headline, list(findings.faults.values()))
    if skip:
        logger.warning("%s\nThey are left out.", listing)
    elif findings.unreadable and not findings.digests:
        raise InputError(f"{listing}\nIf the images are in another folder, name it with --image_dir.")
    else:
        raise InputError(f"{listing}\nMend them (`clinvqa audit` lists them all), or pass --skip_bad_rows.")


def _cut_missing_splits(corpus: Corpus, rows: list[Row], args: DataArguments) -> None:
    given = {"train"} if args.split_by else {row.split for row in rows}
    if "train" not in given:
        raise InputError(f"{args.dataset_name}: has no training split; cut one with --split_by image")
    for split, share in {"test": TEST_SHARE, "validation": VALIDATION_SHARE}.items():
        if split in given:
            continue
        if split == "validation" and corpus.pick_validation and not args.split_by:
            chosen = corpus.pick_validation(args.split_seed)
        else:
            training = [row for row in rows if row.split == "train"]
            chosen = compress(training, hold_out([row.group for row in training], share, args.split_seed))
        for row in chosen:
            row.split = split
