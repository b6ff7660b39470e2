"""`clinvqa explain`: draw where the model found its answer."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from clinvqa.cli.questions import require_questions
from clinvqa.configuration.errors import InputError
from clinvqa.processing.images import read_image
from clinvqa.sample import or_sample

SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("clinvqa explain", description="Draw where the model found its answer.")
    parser.add_argument("image", type=or_sample, help="An image, a DICOM file (scan.dcm#3 for a frame) or `sample`.")
    parser.add_argument("question")
    parser.add_argument("--output", type=Path, required=True, help=f"The picture to write: {', '.join(SUFFIXES)}.")
    parser.add_argument("--model", help="A folder or Hub id. Default: the radiology model in the package.")
    parser.add_argument("--answer", help="The answer to explain. Default: the model's best.")
    parser.add_argument("--method", default="grad-cam", help="grad-cam (the default), hirescam or attention.")
    parser.add_argument("--layer", type=int, help="For attention: the fusion layer to show, from 0.")
    parser.add_argument("--force", dest="decline", action="store_false", help="Explain where it would decline.")
    args = parser.parse_args(argv)

    require_questions([args.question])
    image = read_image(args.image)
    if args.output.suffix.lower() not in SUFFIXES:
        raise InputError(f"--output {args.output}: the name must end in one of {', '.join(SUFFIXES)}.")
    if args.output.resolve() == Path(args.image).expanduser().resolve():
        raise InputError(f"--output {args.output} would overwrite the image.")

    # These take seconds, so they come after what can be refused at once.
    from clinvqa.checkpoints import load_pipeline
    from clinvqa.explanation import Explainer
    from clinvqa.explanation.drawing import save_figure
    from clinvqa.process import tune_process

    tune_process()
    explainer = Explainer(load_pipeline(args.model), image)
    explanation = explainer.explain(args.question, args.answer, args.method, layer=args.layer, decline=args.decline)
    if explanation.reason:
        print(f"{args.question} → {explanation.answer}. {explanation.reason}\nNo picture was written.")
        return
    args.output.parent.mkdir(parents=True, exist_ok=True)
    save_figure(explanation, args.output)
    print(f"{args.question} → {explanation.answer} ({explanation.score:.2f})\nSaved to {args.output}")
