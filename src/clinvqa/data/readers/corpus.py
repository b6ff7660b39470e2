"""From `--dataset` to the reader that knows its layout."""

import logging
from pathlib import Path

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.readers.hub import is_saved_dataset, read_hub
from clinvqa.data.readers.phantom import read_phantom
from clinvqa.data.readers.surgical import is_endovis, is_pitvqa, read_endovis, read_pitvqa
from clinvqa.data.readers.user_tables import read_user_tables
from clinvqa.data.readers.vqa_med import is_vqa_med, read_vqa_med
from clinvqa.data.readers.vqa_rad import is_vqa_rad, read_vqa_rad
from clinvqa.data.table import Corpus

logger = logging.getLogger(__name__)

LAYOUTS = {is_vqa_rad: read_vqa_rad, is_vqa_med: read_vqa_med, is_pitvqa: read_pitvqa, is_endovis: read_endovis}


def read_corpus(args: DataArguments, answers_required: bool = False) -> Corpus:
    """The rows of any dataset, unchecked. A file or folder comes before a short name or Hub id of the same spelling."""
    path = Path(args.dataset).expanduser().resolve()
    if args.dataset == "phantom" and not path.exists():
        corpus = read_phantom(args.cache_dir)
    elif not path.exists():
        corpus = read_hub(args.dataset, args, answers_required)
    elif is_saved_dataset(path):
        corpus = read_hub(str(path), args, answers_required)
    elif reader := next((read for matches, read in LAYOUTS.items() if matches(path)), None):
        corpus = reader(path, args)
    else:
        corpus = read_user_tables(path, args, answers_required)
    if not corpus.rows:
        raise InputError(f"{args.dataset}: has no questions")
    if not (answers_required or any(row.answers for row in corpus.rows)):
        logger.warning("%s has no answers to score. If a column holds them, name it: --answer_column", args.dataset)
        for row in corpus.rows:
            row.split = row.split or "test"
    if args.split_by not in (None, "image", "group", corpus.grouped_by):
        choices = " or ".join(dict.fromkeys(("image", corpus.grouped_by)))
        raise InputError(f'--split_by: {corpus.source.name} has no column "{args.split_by}"; choose {choices}')
    return corpus
