"""`clinvqa predict`: answer questions about many images, in a sheet for review."""

import argparse
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from clinvqa.cli.questions import is_file_name
from clinvqa.configuration.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

REASONS_SHOWN = 3


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("clinvqa predict", description="Answer questions about many images.")
    parser.add_argument("images", help="A folder, a pattern such as 'scans/*.dcm', some files, or a table of images.")
    parser.add_argument("questions", nargs="*", metavar="question", help="Default: one for each of the model's facts.")
    parser.add_argument("--model", help="A folder or Hub id. Default: the radiology model in the package.")
    parser.add_argument("--output", required=True, help="A .csv file, or an .xlsx file with thumbnails for review.")
    parser.add_argument("--overwrite", action="store_true", help="Replace that file, with any reviews that it holds.")
    parser.add_argument("--force", dest="decline", action="store_false", help="Answer where the model would decline.")
    parser.add_argument("--image_dir", help="Where a table's images are. Default: beside the table.")
    parser.add_argument("--image_column", help="A table's column of images, if it has an unusual name.")
    options = vars(parser.parse_intermixed_args(argv))

    words = options.pop("questions")
    files = list(takewhile(is_file_name, words))  # the shell expands a pattern to many
    images, questions = [options.pop("images"), *files], words[len(files) :]
    if file := next(filter(is_file_name, questions), None):
        raise InputError(f'"{file}" names a file or a folder, where a question is expected. Give the images first.')

    # These take seconds, so they come after what can be refused at once.
    from clinvqa.process import tune_process
    from clinvqa.runs.predict import predict

    tune_process()
    print(summary(predict(images=images, questions=questions, **options), options["output"]))


def summary(sheet: "pd.DataFrame", output: str) -> str:
    unreadable = sheet["checksum"] == ""
    reasons = sheet["reason"][(sheet["reason"] != "") & ~unreadable].value_counts()
    lines = [f"Wrote {len(sheet):,} rows to {output}, least sure first."]
    if len(reasons):
        lines.append(f"Declined: {reasons.sum():,}")
        lines += [f"  {count:,} × {reason}" for reason, count in reasons.head(REASONS_SHOWN).items()]
    if unreadable.any():
        causes = sheet["reason"][unreadable].unique()
        lines.append(f"Unreadable, in the last rows: {len(causes):,}")
        lines += [f"  {cause}" for cause in causes[:REASONS_SHOWN]]
    return "\n".join(lines)
