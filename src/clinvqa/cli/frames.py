"""`clinvqa frames`: cut a video into sharp frames."""

import argparse
import json
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

from tqdm.auto import tqdm

from clinvqa.configuration.errors import InputError
from clinvqa.data.video.frame_quality import MIN_SHARPNESS, MIN_VISIBLE, frame_fault
from clinvqa.data.video.sampling import sample_frames

INDEX_NAME = "frames.jsonl"


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("clinvqa frames", description="Cut a video into sharp frames.")
    parser.add_argument("video", type=Path)
    parser.add_argument("--output_dir", type=Path, help="a new or empty folder (default: frames/ and the video's name)")
    parser.add_argument("--fps", type=float, default=1.0, help="frames to sample per second (default: 1)")
    parser.add_argument("--crop", type=int, nargs=4, metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"), help="in pixels")
    parser.add_argument(
        "--min_sharpness",
        type=float,
        default=MIN_SHARPNESS,
        help="drop frames whose Laplacian has less variance; 0 keeps them (default: %(default)g)",
    )
    parser.add_argument(
        "--min_visible",
        type=float,
        default=MIN_VISIBLE,
        help="drop frames with a smaller share that is neither black nor glare; 0 keeps them (default: %(default)g)",
    )
    args = parser.parse_args(argv)

    folder = args.output_dir or Path("frames", args.video.stem)
    if any(folder.glob("*")):
        raise InputError(f"{folder} is not empty; choose another --output_dir")
    frames = sample_frames(args.video, args.fps, args.crop)
    first = list(islice(frames, 1))  # a wrong file or flag fails here, and leaves no folder behind
    folder.mkdir(parents=True, exist_ok=True)

    faults: Counter[str] = Counter()
    with (folder / INDEX_NAME).open("w", encoding="utf-8") as index:
        for number, (seconds, frame) in enumerate(tqdm(chain(first, frames), unit=" frames", disable=None)):
            fault = frame_fault(frame, args.min_sharpness, args.min_visible)
            faults[fault] += 1
            name = "" if fault else f"{number:06}.png"
            if name:
                frame.save(folder / name, compress_level=1)
            entry = {"image": name, "video": args.video.stem, "second": round(seconds, 3), "dropped": fault}
            print(json.dumps(entry), file=index)
    print(
        f"Kept {faults['']:,} of {faults.total():,} frames in {folder}; "
        f"dropped {faults['blurred']:,} blurred and {faults['occluded']:,} occluded"
    )
