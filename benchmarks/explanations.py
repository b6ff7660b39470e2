"""Measures whether heat maps point at what a question is about, and at what the model relies on.

python benchmarks/explanations.py lesions --model MODEL
python benchmarks/explanations.py blanking --model MODEL --dataset DATASET
python benchmarks/explanations.py instruments --model MODEL --dataset GENERATED --annotations annotations.csv
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from clinvqa import VQAPipeline
from clinvqa.checkpoints import load_pipeline
from clinvqa.data.arguments import DataArguments
from clinvqa.data.readers.phantom import lesion_boxes
from clinvqa.data.video.annotations import BOX, read_annotations
from clinvqa.evaluation.metrics import match
from clinvqa.explanation import METHODS, Explainer, Explanation
from clinvqa.runs.provenance import splits_for

BLANKED = 0.2  # of the image
SHIFTS = 3

Box = tuple[float, ...]  # left, top, right, bottom, as fractions


def explain_rows(vqa: VQAPipeline, rows: pd.DataFrame, method: str) -> Iterator[Explanation]:
    """`rows` are sorted by image."""
    for image, questions in rows.groupby("image", sort=False)["question"]:
        explainer = Explainer(vqa, str(image))
        for question in questions:
            yield explainer.explain(question, method=method, words=False, decline=False)


def instrument_boxes(rows: pd.DataFrame, annotations: Path) -> list[list[Box]]:
    """For each question, the boxes of the instruments that it or its answer names."""
    frames = {
        Path(frame.image).resolve(): frame.rows for frame in read_annotations(annotations, ["position"], (), None)
    }
    found = []
    for row in rows.itertuples():
        text = " ".join([row.question, *row.answers]).casefold()
        boxes = [
            [float(tool[name]) for name in BOX]
            for tool in frames[Path(row.image).resolve()]
            if tool["position"] and tool["instrument"].replace("_", " ").casefold() in text
        ]
        found.append([(x, y, x + width, y + height) for x, y, width, height in boxes])
    return found


def hits(points: np.ndarray, boxes: list[Box]) -> float:
    """The share of `points` [n, 2] that lie in any of the boxes."""
    inside = [((points >= box[:2]) & (points <= box[2:])).all(1) for box in boxes]
    return float(np.any(inside, axis=0).mean())


def pointing(vqa: VQAPipeline, rows: pd.DataFrame, method: str) -> str:
    explanations = [(explanation.answer, explanation.peak) for explanation in explain_rows(vqa, rows, method)]
    right = np.equal(*match([answer for answer, _ in explanations], rows["answers"].tolist()))
    if not right.any():
        return f"none of {len(rows)} questions was answered correctly"
    peaks = np.array([peak or (-1, -1) for _, peak in explanations])[right]  # an empty map misses
    boxes, images = rows["boxes"][right].tolist(), rows["image"][right].to_numpy()
    anywhere = np.random.default_rng(0).random((10_000, 2))
    own = np.mean([hits(peak[None], box) for peak, box in zip(peaks, boxes, strict=True)])
    chance = np.mean([hits(anywhere, box) for box in boxes])
    # Targets and peaks both favour the middle of an image, so this is the harder baseline.
    others = np.mean([hits(peaks[images != image], box) for image, box in zip(images, boxes, strict=True)])
    return (
        f"peak in the box for {own:.1%} of {right.sum()} right answers ({len(rows)} asked); "
        f"a random point {chance:.1%}, another image's peak {others:.1%}"
    )


@torch.no_grad()
def blanking(vqa: VQAPipeline, rows: pd.DataFrame, method: str) -> str:
    """The control is the same mask at random places, so that it has the same area and as many edges."""
    model, random, drops = vqa.model, np.random.default_rng(0), []
    for explanation in explain_rows(vqa, rows, method):
        inputs = vqa.processor(explanation.image, explanation.question).to(model.device)
        pixels, heat = inputs["pixel_values"], torch.from_numpy(explanation.heat)
        hottest = torch.zeros(heat.numel())
        hottest[heat.flatten().topk(round(BLANKED * heat.numel())).indices] = 1
        shifts = [[0, 0], *random.integers(len(heat), size=(SHIFTS, 2)).tolist()]
        masks = torch.stack([hottest.view_as(heat).roll(shift, (0, 1)) for shift in shifts])[:, None]
        masks = F.interpolate(masks, pixels.shape[2:]).bool().to(model.device)
        blanked = torch.where(masks, pixels.mean((2, 3), keepdim=True), pixels)
        logits = model(inputs["input_ids"].expand(len(masks), -1), pixel_values=blanked).logits
        drop = explanation.score - model.scores(logits)[:, model.config.label2id[explanation.answer]]
        drops.append((float(drop[0]), float(drop[1:].mean())))
    hot, control = np.array(drops).T
    margin = 1.96 * np.std(hot - control) / len(hot) ** 0.5
    return (
        f"blanking the hottest {BLANKED:.0%} lowers the score by {hot.mean():.3f}, random regions by "
        f"{control.mean():.3f}; difference {np.mean(hot - control):.3f} ± {margin:.3f} on {len(hot)} questions"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=("lesions", "blanking", "instruments"))
    parser.add_argument("--model", help="A folder or Hub id. Default: the radiology model in the package.")
    parser.add_argument("--dataset", default="phantom")
    parser.add_argument("--annotations", type=Path, help="For instruments: the table that --dataset was made from.")
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["grad-cam"])
    parser.add_argument("--limit", type=int, help="Use a random sample of this many questions.")
    args = parser.parse_args()
    if args.measure == "instruments" and not args.annotations:
        parser.error("instruments needs --annotations")

    vqa = load_pipeline(args.model)
    splits, _ = splits_for(DataArguments(args.dataset), args.model, for_training=False)
    rows = splits.table[args.split].to_pandas()
    if args.measure == "lesions":
        rows, boxes = rows[rows["category"] == "lesion"], lesion_boxes()
        rows = rows.assign(boxes=[[boxes[image]] for image in rows["image"]])
    elif args.measure == "instruments":
        rows = rows.assign(boxes=instrument_boxes(rows, args.annotations))
        rows = rows[rows["boxes"].map(len) > 0]
    rows = rows.sample(frac=1, random_state=0)[: args.limit].sort_values("image")
    for method in args.methods:
        print(f"{method}: {(blanking if args.measure == 'blanking' else pointing)(vqa, rows, method)}", flush=True)


if __name__ == "__main__":
    main()
