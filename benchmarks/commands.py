"""Times each command from its start to its exit, on a small and a large input, and prints a Markdown table.

python benchmarks/commands.py [--images 10000] [--minutes 60]
"""

import argparse
import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from speed import QUESTIONS, new_image, write_video

from clinvqa.ready import ready_checkpoint


def row(title: str, *arguments: object) -> None:
    """The peak memory is an upper bound: a new process starts its count at this one's 0.8 GB."""
    start = time.perf_counter()
    process = subprocess.Popen(["clinvqa", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise SystemExit(f"Failed: {process.args}")
    print(
        f"| `{arguments[0]}` | {title} | {time.perf_counter() - start:.2f} | {usage.ru_maxrss / 1e6:.2f} |", flush=True
    )


def demo_row() -> None:
    start = time.perf_counter()
    with subprocess.Popen(["clinvqa", "demo"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        if b"http" not in process.stdout.readline():
            raise SystemExit(f"Failed: {process.args}")
        print(f"| `demo` | Until it serves | {time.perf_counter() - start:.2f} | |", flush=True)
        process.terminate()


def write_table(folder: Path, count: int) -> Path:
    (folder / f"{count}").mkdir()
    lines = ["image,video,phase,question,answer"]
    for number in range(count):
        new_image((256, 256)).save(folder / f"{count}/{number}.jpg")
        lines.append(f"{count}/{number}.jpg,v{number % 10},p{number % 3},{QUESTIONS[number % 8]},{'ab'[number % 2]}")
    (table := folder / f"{count}.csv").write_text("\n".join(lines))
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000, help="The large table.")
    parser.add_argument("--minutes", type=int, default=60, help="The long video.")
    args, model, question = parser.parse_args(), ready_checkpoint(), QUESTIONS[0]
    print("| Command | Input | Seconds | Peak memory, GB |\n|---|---|--:|--:|")
    row("", "--help")
    with TemporaryDirectory() as name:
        folder = Path(name)
        new_image().save(folder / "small.jpg")
        Image.fromarray(np.asarray(new_image((4000, 4000)).convert("L")).astype(np.uint16) * 16).save(
            folder / "large.png"
        )
        for title, image in {"512 px JPEG": "small.jpg", "4,000 px 16-bit PNG": "large.png"}.items():
            row(title, "ask", folder / image, question)
            row(title, "explain", folder / image, question, "--output", folder / "why.png")
        for count in (1, args.images):
            table, title = write_table(folder, count), f"{count:,} images"
            row(title, "audit", table)
            row(title, "generate", table, "--output_dir", folder / f"generated{count}")
            places = ("--output_dir", folder / f"out{count}", "--cache_dir", folder / "cache")
            row(f"--do_eval, {title}", "train", "--do_eval", "--model_name_or_path", model, "--dataset", table, *places)
        for count in (50, 500):
            table, title = write_table(folder, count), f"{count} images, one epoch"
            brief = ("--num_train_epochs", 1, "--cache_dir", folder / "cache", "--output_dir")
            row(title, "sweep", "blind", "--dataset", table, *brief, folder / f"sweep{count}")
            row(title, "pretrain", folder / f"{count}", *brief, folder / f"backbone{count}")
        demo_row()
        for minutes in (1, args.minutes):
            write_video(video := folder / f"{minutes}.mp4", minutes * 60 * 5, 5, (640, 360))
            row(f"{minutes} min of 360p at 5 frames/s", "frames", video, "--output_dir", folder / f"frames{minutes}")
            row("The same, every 10 s", "ask", video, question, "--fps", 0.1)


if __name__ == "__main__":
    main()
