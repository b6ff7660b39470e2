"""`clinvqa ask`: answer questions about an image or a video."""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, product
from typing import Any

from clinvqa.cli.questions import require_questions
from clinvqa.configuration.errors import InputError
from clinvqa.data.video.sampling import is_video, sample_frames
from clinvqa.processing.images import read_image
from clinvqa.processing.replies import CANNOT_TELL
from clinvqa.sample import or_sample

FRAMES_ON_A_GPU = 16


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("clinvqa ask", description="Answer questions about an image or a video.")
    parser.add_argument(
        "image", type=or_sample, help="An image, a DICOM file (scan.dcm#3 for a frame), a video or `sample`."
    )
    parser.add_argument("questions", nargs="+", metavar="question")
    parser.add_argument("--model", help="A folder or Hub id. Default: the radiology model in the package.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object per question.")
    parser.add_argument("--top_k", type=int, default=3, help="How many answers to give (default: 3).")
    parser.add_argument("--min_score", type=float, help="Leave out answers with a lower score.")
    parser.add_argument("--candidate_answers", nargs="+", metavar="ANSWER", help="Choose among these answers only.")
    parser.add_argument("--force", dest="decline", action="store_false", help="Answer where the model would decline.")
    parser.add_argument("--fps", type=float, default=1.0, help="For a video: frames per second (default: 1).")
    parser.add_argument("--crop", type=int, nargs=4, metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"), help="For a video.")
    parser.add_argument("--dtype", choices=("float32", "bfloat16"), default="float32", help="The model's precision.")
    args = parser.parse_intermixed_args(argv)

    require_questions(args.questions)
    if is_video(args.image):
        frames: Iterator[tuple[Any, Any]] = sample_frames(args.image, args.fps, args.crop and tuple(args.crop))
    elif args.crop:
        raise InputError("--crop is for videos.")
    else:
        frames = iter([(None, read_image(args.image))])

    # These take seconds, so they come after what can be refused at once.
    from clinvqa.checkpoints import load_pipeline
    from clinvqa.process import tune_process, warn_of_slow_bf16

    tune_process()
    if args.dtype == "bfloat16":
        warn_of_slow_bf16()
    vqa = load_pipeline(args.model, dtype=args.dtype)
    options = {"top_k": args.top_k, "min_score": args.min_score, "candidate_answers": args.candidate_answers}
    declined = False
    for seconds, question, answers in answer_frames(vqa, frames, args.questions, decline=args.decline, **options):
        print((as_json if args.json else as_text)(seconds, question, answers), flush=True)
        declined |= any("reason" in answer for answer in answers)
    if not vqa.reader.knows_its_limits:
        print(CANNOT_TELL, file=sys.stderr)
    elif declined and not args.json:
        print("\nThe model can be asked, in your own words:" if vqa.reader.facts else "\nThe model can be asked:")
        print(*(f"  {line}" for line in vqa.reader.scope()), sep="\n")


def answer_frames(
    vqa: Any, frames: Iterator[tuple[Any, Any]], questions: list[str], **options: Any
) -> Iterator[tuple[Any, str, list[dict[str, Any]]]]:
    """Each frame's time with each question and its answers. The next frames are decoded while the model works."""
    count = 1 if vqa.device.type == "cpu" else FRAMES_ON_A_GPU
    with ThreadPoolExecutor(1) as decoder:
        upcoming = decoder.submit(list, islice(frames, count))
        while batch := upcoming.result():
            upcoming = decoder.submit(list, islice(frames, count))
            asked = list(product(batch, questions))
            rows = [{"image": frame, "question": question} for (_, frame), question in asked]
            for ((seconds, _), question), answers in zip(
                asked, vqa(rows, batch_size=len(rows), **options), strict=True
            ):
                yield seconds, question, answers


def as_json(seconds: float | None, question: str, answers: list[dict[str, Any]]) -> str:
    return json.dumps(({} if seconds is None else {"seconds": seconds}) | {"question": question, "answers": answers})


def as_text(seconds: float | None, question: str, answers: list[dict[str, Any]]) -> str:
    time = "" if seconds is None else f"{int(seconds // 3600)}:{int(seconds % 3600 // 60):02}:{seconds % 60:05.2f}  "
    if answers and "reason" in answers[0]:
        return f"{time}{question} → {answers[0]['answer']}. {answers[0]['reason']}"
    listed = ", ".join(f"{answer['answer']} ({answer['score']:.2f})" for answer in answers)
    return f"{time}{question} → {listed or 'no answer is sure enough'}"
