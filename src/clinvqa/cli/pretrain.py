"""`clinvqa pretrain`: pretrain an image backbone on unlabelled images."""

from collections.abc import Sequence

from clinvqa.process import is_first_process, tune_process
from clinvqa.runs.pretrain import DEFAULTS, FLAGS, PretrainingArguments, pretrain
from clinvqa.settings.arguments import TrainerArguments
from clinvqa.settings.parsing import Parser


def main(argv: Sequence[str]) -> None:
    tune_process()
    parser = Parser((PretrainingArguments, TrainerArguments), "clinvqa pretrain", "IMAGES [flags]", FLAGS)
    parser.add_argument("images", help="A folder or a Hub dataset of images.")
    parser.set_defaults(**DEFAULTS)  # for --help
    flags = parser.given(argv)
    own, args = pretrain(flags.pop("images"), **flags)
    if is_first_process():
        print(
            f"Saved. Train on it with: clinvqa train --image_backbone {args.output_dir} --image_size {own.image_size}"
        )
