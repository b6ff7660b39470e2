"""`clinvqa train`: train and evaluate a model."""

from collections.abc import Sequence

from clinvqa.process import is_first_process, tune_process
from clinvqa.runs.train import train
from clinvqa.settings.settings import PARSER


def main(argv: Sequence[str]) -> None:
    tune_process()
    run = train(**PARSER.given(argv))
    if is_first_process():
        print(run)
