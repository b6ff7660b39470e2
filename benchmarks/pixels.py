"""Do hot pixels, burnt-in text and padding change a model's answers on VQA-RAD?

python benchmarks/pixels.py MODEL VQA_RAD_FOLDER
python benchmarks/pixels.py --training_images VQA_RAD_FOLDER      pixel differences alone, to choose settings by

Each image becomes a 12-bit scan, with noise in its four new bits, and is stored once clean and once with each fault.
The clean scan has no text and no hot pixel, and has air where the other has padding.
"""

import argparse
import io
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
import torch
from PIL import Image, ImageDraw, ImageFont
from tqdm.auto import tqdm

from clinvqa.checkpoints import load_pipeline
from clinvqa.processing.images import read_image
from clinvqa.processing.pixels import digest_pixels


def png(pixels: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint16)).save(file, "PNG", compress_level=0)
    return file.getvalue()


def dicom(pixels: np.ndarray, padding: int | None = None, **tags: object) -> bytes:
    scan = pydicom.Dataset()
    scan.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    scan.set_pixel_data(pixels.astype(np.int16), "MONOCHROME2", 16)
    scan.update(tags)
    if padding is not None:
        scan.add_new("PixelPaddingValue", "SS", padding)
    file = io.BytesIO()
    scan.save_as(file, enforce_file_format=True)
    return file.getvalue()


def with_text(scan: np.ndarray, value: int, smooth: bool) -> np.ndarray:
    height, width = scan.shape
    layer = Image.new("L", (width, height))
    draw = ImageDraw.Draw(layer)
    draw.fontmode = "L" if smooth else "1"
    draw.text((width // 50, height // 50), "DOE^JANE 120 kV", fill=255, font=ImageFont.load_default(height // 32))
    cover = np.asarray(layer) / 255
    return np.rint(scan * (1 - cover) + value * cover)


def with_hot_pixels(scan: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    hot = scan.copy()
    hot.flat[rng.choice(scan.size, len(values), replace=False)] = values
    return hot


def faulty_copies(path: Path, rng: np.random.Generator) -> Iterator[tuple[str, bytes, bytes]]:
    """Each fault's name, the clean file and the faulty one."""
    grey = np.asarray(Image.open(path).convert("L")).astype(np.int32)
    scan = grey * 16 + rng.integers(0, 16, grey.shape)
    yield "One pixel at 65535, PNG", png(scan), png(with_hot_pixels(scan, np.array([65535]), rng))
    hot = with_hot_pixels(scan, rng.integers(8192, 32768, 20), rng)
    yield "20 hot pixels of 8192 to 32767, DICOM", dicom(scan), dicom(hot)
    yield "Text at 65535, PNG", png(scan), png(with_text(scan, 65535, smooth=False))
    yield "Text at 8191, DICOM", dicom(scan), dicom(with_text(scan, 8191, smooth=False))
    yield "Smoothed text at 65535, PNG", png(scan), png(with_text(scan, 65535, smooth=True))

    rows, columns = np.meshgrid(*(np.linspace(-1, 1, side) for side in grey.shape), indexing="ij")
    in_view = rows**2 + columns**2 <= 1
    units = scan - 1024
    clean = np.where(in_view, units, units[in_view].min())
    for value in (-2000, -3024, -32768):
        padded = np.where(in_view, units, value)
        yield f"Padding of {value}, declared, DICOM", dicom(clean), dicom(padded, padding=value)
        yield f"Padding of {value}, not declared, DICOM", dicom(clean), dicom(padded)
    yield "Padding of 0 below a scan from 2000, PNG", png(clean + 3024), png(np.where(in_view, units + 3024, 0))


class Answers:
    """A model's best answers to the questions on one image, computed once for each distinct picture."""

    def __init__(self, vqa, questions: list[str]) -> None:
        self.vqa, self.questions, self.known = vqa, questions, {}

    def __call__(self, image: Image.Image) -> torch.Tensor:
        digest = digest_pixels(image)
        if digest not in self.known:
            with torch.inference_mode():
                self.known[digest] = self.vqa.model(**self.vqa.processor(image, self.questions)).logits.argmax(1)
        return self.known[digest]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("model", nargs="?")
    choice.add_argument("--training_images", action="store_true")
    parser.add_argument("vqa_rad", type=Path)
    arguments = parser.parse_args()

    rows = json.loads((arguments.vqa_rad / "VQA_RAD Dataset Public.json").read_bytes())
    questions = defaultdict(list)
    for row in rows:
        if row["phrase_type"].startswith("test_"):
            questions[row["image_name"]].append(row["question"])
    if arguments.training_images:  # those without any test question
        questions = {row["image_name"]: [row["question"]] for row in rows if row["image_name"] not in questions}
    vqa = load_pipeline(arguments.model) if arguments.model else None

    rng = np.random.default_rng(0)
    results = []
    for name, asked in tqdm(questions.items(), disable=None):
        answers = Answers(vqa, asked)
        for fault, clean_file, faulty_file in faulty_copies(arguments.vqa_rad / "VQA_RAD Image Folder" / name, rng):
            clean, faulty = read_image(clean_file), read_image(faulty_file)
            difference = abs(np.asarray(clean).astype(np.int16) - np.asarray(faulty)).mean()
            same = len(asked) if vqa is None or difference == 0 else int((answers(clean) == answers(faulty)).sum())
            results.append({"fault": fault, "difference": difference, "asked": len(asked), "same": same})

    by_fault = pd.DataFrame(results).groupby("fault", sort=False)
    table = by_fault["difference"].agg(["mean", "max"]).add_suffix(" grey levels off")
    if vqa is not None:
        table["same answers"], table["of"] = by_fault["same"].sum(), by_fault["asked"].sum()
        table["%"] = 100 * table["same answers"] / table["of"]
    print(f"{len(questions)} images\n{table.round(2).to_string()}")


if __name__ == "__main__":
    main()
