"""From `--dataset` to the reader that knows its layout."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from clinvqa.configuration.errors import InputError
from clinvqa.configuration.facts import Fact
from clinvqa.data.arguments import DataArguments
from clinvqa.data.facts.class_folders import DEFAULT_FACT, is_class_folders, read_class_folders
from clinvqa.data.facts.facts_file import descriptions_for
from clinvqa.data.facts.label_tables import read_label_tables
from clinvqa.data.facts.naming import with_facts
from clinvqa.data.readers.moved_images import with_moved_images
from clinvqa.data.readers.phantom import read_phantom
from clinvqa.data.readers.surgical import is_endovis, is_pitvqa, read_endovis, read_pitvqa
from clinvqa.data.readers.user_tables import read_user_tables
from clinvqa.data.readers.vqa_med import is_vqa_med, is_vqa_med_2020, read_vqa_med, read_vqa_med_2020
from clinvqa.data.readers.vqa_rad import is_vqa_rad, read_vqa_rad
from clinvqa.data.readers.vqa_v2 import is_vqa_v2, read_vqa_v2
from clinvqa.data.table import Corpus, InMemory

logger = logging.getLogger(__name__)

LAYOUTS = {
    is_vqa_rad: read_vqa_rad,
    is_pitvqa: read_pitvqa,
    is_endovis: read_endovis,
    is_vqa_med: read_vqa_med,
    is_vqa_med_2020: read_vqa_med_2020,
    is_vqa_v2: read_vqa_v2,
}


def read_corpus(args: DataArguments, answers_required: bool = False, known: Sequence[Fact] = ()) -> Corpus:
    """The rows of any dataset, unchecked. A file or folder comes before a short name or Hub id of the same spelling.

    `known` are the facts of a model, whose labels the dataset may hold.
    """
    descriptions = descriptions_for(args.facts, known)
    corpus = _read_layout(args, list(descriptions)) or _read_tables(args, list(descriptions), answers_required)
    corpus = with_facts(corpus, descriptions)
    if not corpus.rows:
        raise InputError(f"{args.dataset_name}: has no questions")
    _check_flags(corpus, args)
    if not (answers_required or any(row.answers for row in corpus.rows)):
        advice = " If a column holds them, name it: --answer_column" if corpus.headings else ""
        logger.warning("%s has no answers to score.%s", args.dataset_name, advice)
        for row in corpus.rows:
            row.split = row.split or "test"
    if args.image_dir:
        return replace(corpus, rows=with_moved_images(corpus.rows, args.image_dir))
    return corpus


def _read_tables(args: DataArguments, described: list[str], answers_required: bool) -> Corpus:
    if args.label_columns or described:
        return read_label_tables(args, args.label_columns or described, bool(args.label_columns), answers_required)
    return read_user_tables(args, answers_required)


def _read_layout(args: DataArguments, described: list[str]) -> Corpus | None:
    """The rows of a dataset that has a reader of its own."""
    if isinstance(args.dataset, InMemory):
        return None
    if not isinstance(args.dataset, str | os.PathLike):
        kind = type(args.dataset).__name__
        raise InputError(f"a dataset is a path, a Hub id, a DataFrame, a Dataset or a DatasetDict, not {kind}")
    path = Path(args.dataset).expanduser().resolve()
    if not path.exists():
        return read_phantom(args.cache_dir) if args.dataset == "phantom" else None
    if read := next((read for matches, read in LAYOUTS.items() if matches(path)), None):
        return read(path, args)
    if not is_class_folders(path):
        return None
    names = args.label_columns or described or [DEFAULT_FACT]
    if len(names) > 1:
        raise InputError(f"{path}: class folders give one label. Say with --label_columns which of {', '.join(names)}")
    return read_class_folders(path, names[0])


def _check_flags(corpus: Corpus, args: DataArguments) -> None:
    """Refuses a flag that names a column which the dataset's layout does not have."""
    if args.split_by not in (None, "image", "group", corpus.grouped_by):
        choices = " or ".join(dict.fromkeys(("image", corpus.grouped_by)))
        raise InputError(f'--split_by: {corpus.source.name} has no column "{args.split_by}"; choose {choices}')
    if args.label_columns and not corpus.facts:
        raise InputError(f"--label_columns: {corpus.source.name} has no such labels; leave the flag out")
    if args.dataset_config_name and not corpus.source.hub_id:
        raise InputError(f"--dataset_config_name: {corpus.source.name} is not from the Hub; leave the flag out")
    implied = {"image": "image", "question": "question", "answer": "answer", "group": corpus.grouped_by}
    for role, heading in implied.items():
        if not corpus.headings and getattr(args, f"{role}_column") not in (None, heading):
            raise InputError(f"--{role}_column: {corpus.source.name} has no columns to choose from; leave the flag out")
