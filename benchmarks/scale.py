"""Time and peak memory of reading, checking, splitting and auditing a dataset of PitVQA's size, and a tenth of it.

python benchmarks/scale.py [--layout pitvqa|csv] [--folder DIR]
"""

import argparse
import csv
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image

FRAMES, QUESTIONS, VIDEOS, ANSWERS = 109_173, 884_242, 25, 59


def write_dataset(folder: Path, frames: int, questions: int) -> None:
    """The same questions in PitVQA's layout and as one CSV file, on distinct frames of 16 × 16 pixels."""
    rng = random.Random(0)
    videos = [f"video_{number:02}" for number in range(1, VIDEOS + 1)]
    for video in videos:
        (folder / "QA" / video).mkdir(parents=True)
        (folder / "images" / video).mkdir(parents=True)
    with (folder / "table.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["image", "video", "question", "answer"])
        for frame in range(frames):
            video, name = videos[frame % VIDEOS], f"{frame // VIDEOS:05}"
            image = f"images/{video}/{name}.png"
            Image.frombytes("RGB", (16, 16), rng.randbytes(768)).save(folder / image, compress_level=0)
            count = questions // frames + (frame < questions % frames)
            pairs = [(f"What is finding {n} of the image?", f"answer_{rng.randrange(ANSWERS)}") for n in range(count)]
            (folder / "QA" / video / f"{name}.txt").write_text("".join(f"{q}|{a}\n" for q, a in pairs))
            table.writerows((image, video, *pair) for pair in pairs)


def measure(dataset: Path) -> str:
    from clinvqa.data.arguments import DataArguments
    from clinvqa.data.loading import load_splits
    from clinvqa.evaluation.audit import audit

    with tempfile.TemporaryDirectory() as cache:
        args = DataArguments(str(dataset), cache_dir=cache)
        start = time.perf_counter()
        splits = load_splits(args)
        read = time.perf_counter()
        audit(splits)
        audited = time.perf_counter()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        load_splits(args)
        again = time.perf_counter() - audited
    questions, frames = len(splits.rows), splits.rows["image"].nunique()
    return f"{questions:>9,} {frames:>8,} {read - start:>8.1f} {audited - read:>8.1f} {peak / 1e9:>8.2f} {again:>8.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layout", choices=["pitvqa", "csv"], default="pitvqa")
    parser.add_argument("--folder", type=Path, help="keep the generated data (1 GB) here, and use it again")
    args = parser.parse_args()

    print(f"{'questions':>9} {'frames':>8} {'read s':>8} {'audit s':>8} {'peak GB':>8} {'again s':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        for name, divisor in {"tenth": 10, "whole": 1}.items():
            folder = (args.folder or Path(scratch)) / name
            if not folder.exists():
                write_dataset(folder, FRAMES // divisor, QUESTIONS // divisor)
            # A fresh process for each size, so that each has its own peak.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print(pool.submit(measure, folder / "table.csv" if args.layout == "csv" else folder).result())


if __name__ == "__main__":
    main()
