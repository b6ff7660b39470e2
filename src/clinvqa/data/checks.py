"""Finding every unusable row before any work is spent on the others."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tqdm.auto import tqdm

from clinvqa.configuration.errors import InputError
from clinvqa.data.table import Row
from clinvqa.processing.images import read_image
from clinvqa.processing.pixels import digest_pixels

MAX_QUESTION_CHARACTERS = 1000
MAX_FAULTS_SHOWN = 200
IMAGES_PER_TASK = 64


@dataclass
class Findings:
    digests: dict[str, str]  # readable image -> hash of its pixels
    unreadable: dict[str, str]  # any other image -> why
    faults: dict[Row, str]  # unusable row -> a message with its file and number


def check_rows(rows: Sequence[Row], known: Mapping[str, str] | None = None) -> Findings:
    """Read each image once, unless its hash is `known`, and check each row. Only test rows may lack answers."""
    known = known or {}
    digests, unreadable = digest_images(
        row.image for row in rows if row.image and not (row.fault or row.image in known)
    )
    faults = {}
    for row in rows:
        reasons = [row.fault] if row.fault else _find_faults(row, unreadable)
        if reasons:
            faults[row] = f"{row.file}, row {row.number}: {'; '.join(reasons)}"
    return Findings({**known, **digests}, unreadable, faults)


def digest_images(references: Iterable[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The hash of each readable image, and the error of each other one.

    Pixels are hashed, not files, so a scan is recognised under another name, header or lossless format.
    """
    distinct = list(dict.fromkeys(references))
    digests: dict[str, str] = {}
    unreadable: dict[str, str] = {}

    def digest(start: int) -> int:
        batch = distinct[start : start + IMAGES_PER_TASK]
        for reference in batch:
            try:
                image = read_image(reference)
            except InputError as error:
                unreadable[reference] = str(error)
            else:
                digests[reference] = digest_pixels(image)
        return len(batch)

    with (
        ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool,
        tqdm(total=len(distinct), desc="Checking images", delay=2, leave=False, disable=None) as progress,
    ):
        for done in pool.map(digest, range(0, len(distinct), IMAGES_PER_TASK)):
            progress.update(done)
    return digests, unreadable


def describe_faults(headline: str, faults: Sequence[str]) -> str:
    hidden = len(faults) - MAX_FAULTS_SHOWN
    return "\n  ".join([f"{headline}:", *faults[:MAX_FAULTS_SHOWN], *[f"and {hidden:,} more"] * (hidden > 0)])


def _find_faults(row: Row, unreadable: dict[str, str]) -> list[str]:
    reasons = []
    if not row.image:
        reasons.append("no image is named")
    elif row.image in unreadable:
        reasons.append(unreadable[row.image])
    if not row.question:
        reasons.append("the question is empty")
    elif len(row.question) > MAX_QUESTION_CHARACTERS:
        reasons.append(f"the question has {len(row.question):,} characters; the limit is {MAX_QUESTION_CHARACTERS:,}")
    if not row.answers and row.split != "test":
        reasons.append("the answer is empty")
    return reasons
