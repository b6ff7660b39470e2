"""Synthetic scans with planted lesions: a dataset that needs no download, and whose right answers are known."""

import hashlib
import io
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from clinvqa.data.cache import cache_folder, write_whole
from clinvqa.data.table import Corpus, Row, Source

SOURCE = Source("phantom", credit="synthetic scans drawn by clinvqa", licence="Apache-2.0")
SIZE = 224
SCANS = {"train": 300, "validation": 40, "test": 60}
PLANES = {"axial": (104, 104), "coronal": (108, 78), "sagittal": (84, 108)}  # half the body's width and height
SIDES = {"left": -1, "right": 1}  # of the image
LESION_LEVELS = {"bright": 245, "dark": 10}


@dataclass(frozen=True)
class Lesion:
    side: str
    look: str
    box: tuple[int, int, int, int]


@dataclass(frozen=True)
class Scan:
    index: int
    plane: str
    lesion: Lesion | None


def read_phantom(cache_dir: str | None = None) -> Corpus:
    splits = [split for split, count in SCANS.items() for _ in range(count)]
    rows: list[Row] = []
    for path, scan in _scans(cache_dir).items():
        for question, answer, category in _questions(scan):
            rows.append(Row("phantom", len(rows) + 1, splits[scan.index], path, question, [answer], category=category))
    return Corpus(SOURCE, rows)


def lesion_boxes(cache_dir: str | None = None) -> dict[str, tuple[float, ...]]:
    """The (left, top, right, bottom) of each lesion as fractions of its scan, by the scan's path."""
    scans = _scans(cache_dir).items()
    return {path: tuple(edge / SIZE for edge in scan.lesion.box) for path, scan in scans if scan.lesion}


def _scans(cache_dir: str | None) -> dict[str, Scan]:
    # Named after this file's content, so scans that other code drew are never paired with these answers.
    version = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]
    folder = cache_folder(f"phantom-{version}", cache_dir)
    scans = {folder / f"scan{index:03}.png": _plan(index) for index in range(sum(SCANS.values()))}
    for path, scan in scans.items():
        if not path.exists():
            write_whole(path, _draw(scan))
    return {str(path): scan for path, scan in scans.items()}


def _plan(index: int) -> Scan:
    rng = random.Random(index)
    plane = rng.choice(list(PLANES))
    if rng.random() < 0.35:
        return Scan(index, plane, None)
    side, radius = rng.choice(list(SIDES)), rng.randint(16, 22)
    half_width, half_height = PLANES[plane]
    x = SIZE // 2 + SIDES[side] * rng.randint(30, half_width - 46)
    y = SIZE // 2 + rng.randint(56 - half_height, half_height - 56)
    box = (x - radius, y - radius, x + radius, y + radius)
    return Scan(index, plane, Lesion(side, rng.choice(list(LESION_LEVELS)), box))


def _draw(scan: Scan) -> bytes:
    rng = np.random.default_rng(scan.index)
    centre, half = np.full(2, SIZE // 2), np.array(PLANES[scan.plane]) + rng.integers(-3, 3, size=2)
    image = Image.new("L", (SIZE, SIZE))
    pen = ImageDraw.Draw(image)
    body = [*(centre - half).tolist(), *(centre + half).tolist()]
    pen.ellipse(body, fill=int(rng.integers(110, 135)), outline=255, width=6)
    if scan.lesion:
        pen.ellipse(scan.lesion.box, fill=LESION_LEVELS[scan.lesion.look])
    clean = np.asarray(image.filter(ImageFilter.GaussianBlur(1)))
    noisy = clean + (clean > 0) * rng.integers(-6, 7, size=clean.shape)
    file = io.BytesIO()
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(file, "PNG", compress_level=1)
    return file.getvalue()


def _questions(scan: Scan) -> Iterator[tuple[str, str, str]]:
    rng = random.Random(f"questions {scan.index}")
    plane_question = rng.choice(["In which plane was this taken?", "What is the plane of this scan?"])
    yield plane_question, scan.plane, "plane"
    presence_question = rng.choice(["Is there a lesion?", "Does the scan show a lesion?"])
    if lesion := scan.lesion:
        yield presence_question, "yes", "lesion"
        yield rng.choice(["On which side is the lesion?", "Where is the lesion?"]), lesion.side, "lesion"
        yield rng.choice(["Is the lesion bright or dark?", "How does the lesion look?"]), lesion.look, "lesion"
    else:
        yield presence_question, "no", "normal"
        plane = rng.choice([scan.plane, *PLANES])
        yield f"Is this the {plane} plane?", "yes" if plane == scan.plane else "no", "plane"
