"""`clinvqa evaluate`: score a model on a dataset."""

from collections.abc import Sequence

from clinvqa.data.arguments import DataArguments
from clinvqa.process import is_first_process, tune_process
from clinvqa.runs.evaluate import evaluate
from clinvqa.settings.arguments import ModelArguments, RunArguments
from clinvqa.settings.effects import EVALUATION_FLAGS
from clinvqa.settings.parsing import Parser


def main(argv: Sequence[str]) -> None:
    tune_process()
    parser = Parser(
        (ModelArguments, DataArguments, RunArguments), "clinvqa evaluate", "MODEL DATASET [flags]", EVALUATION_FLAGS
    )
    parser.description = "Score a model on the rows that it was not trained on. With --output_dir, save the results."
    parser.add_argument("model", metavar="MODEL", help="A checkpoint's folder or Hub id.")
    parser.add_argument("data", metavar="DATASET", help="A folder, a table file, a Hub dataset id or a short name.")
    parser.set_defaults(output_dir=None, per_device_eval_batch_size=64)  # for --help
    run = evaluate(**parser.given(argv))
    if is_first_process():
        print(run)
