"""Finding every unusable row before any work is spent on the others."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pandas as pd
from PIL import Image

from clinvqa.configuration.errors import InputError
from clinvqa.data.checked_images import CheckedImage, file_stamp, recall_images, remember_images
from clinvqa.data.near_copies import draw_sketch
from clinvqa.processing.dicom import is_dicom
from clinvqa.processing.images import read_image, split_frame
from clinvqa.processing.pixels import digest_pixels
from clinvqa.progress import progress_bar

MAX_QUESTION_CHARACTERS = 1000
MAX_FAULTS_SHOWN = 200
IMAGES_PER_TASK = 64
TINY_IMAGE_SECONDS = 0.0004
WARM_UP_IMAGES = 4


@dataclass
class Findings:
    images: dict[str, CheckedImage]  # each readable image
    unreadable: dict[str, str]  # any other image -> why
    faults: dict[int, str]  # the index of each unusable row -> a message with its file and number


def check_rows(rows: pd.DataFrame, cache_dir: str | None = None) -> Findings:
    """Check each image and each row. Only test rows may lack answers."""
    read = rows[rows["fault"] == ""]
    images, unreadable = check_images(filter(None, read["image"].unique().tolist()), cache_dir)
    blank = {name: f"{name}: is blank, all of one colour" for name, image in images.items() if image.blank}
    reasons = pd.concat([rows["fault"][rows["fault"] != ""], *_find_faults(read, unreadable | blank)])
    faulty = rows[["file", "number"]].join(reasons.groupby(level=0).agg("; ".join).rename("why"), how="inner")
    faults = {index: f"{file}, row {number}: {why}" for index, file, number, why in faulty.itertuples()}
    return Findings(images, unreadable, faults)


def check_images(references: Iterable[str], cache_dir: str | None) -> tuple[dict[str, CheckedImage], dict[str, str]]:
    """What each readable image holds, and the error of each other one. Only new and changed files are decoded."""
    distinct = list(dict.fromkeys(references))
    recalled = recall_images(distinct, cache_dir)
    new = [reference for reference in distinct if reference not in recalled]
    outcomes: dict[str, CheckedImage | str] = {}
    with progress_bar("Checking images", total=len(new), delay=2) as progress:
        for done in _check_in_batches(new):
            outcomes |= done
            progress.update(len(done))
    checked = {reference: image for reference, image in outcomes.items() if isinstance(image, CheckedImage)}
    remember_images(checked, cache_dir)
    return recalled | checked, {reference: error for reference, error in outcomes.items() if isinstance(error, str)}


def digest_images(references: Iterable[str], cache_dir: str | None = None) -> tuple[dict[str, str], dict[str, str]]:
    """The hash of each readable image, and the error of each other one."""
    images, unreadable = check_images(references, cache_dir)
    return {reference: image.digest for reference, image in images.items()}, unreadable


def describe_faults(headline: str, faults: Sequence[str]) -> str:
    lines = [f"{headline}:", *faults[:MAX_FAULTS_SHOWN]]
    if len(faults) > MAX_FAULTS_SHOWN:
        lines.append(f"and {len(faults) - MAX_FAULTS_SHOWN:,} more")
    return "\n  ".join(lines)


def _check_in_batches(references: Sequence[str]) -> Iterator[dict[str, CheckedImage | str]]:
    """Threads help while images are decoded or fetched. Over tiny ones they only wait for each other."""
    done = slow = 0  # a count, since one pause of the garbage collector would tip a sum of times
    while done < len(references) and slow < WARM_UP_IMAGES + done / 2:
        start = time.perf_counter()
        yield _check_batch(references[done : done + 1])
        slow += time.perf_counter() - start > TINY_IMAGE_SECONDS
        done += 1
    batches = (references[first : first + IMAGES_PER_TASK] for first in range(done, len(references), IMAGES_PER_TASK))
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        yield from pool.map(_check_batch, batches)


def _check_batch(references: Sequence[str]) -> dict[str, CheckedImage | str]:
    return {reference: _check_image(reference) for reference in references}


def _check_image(reference: str) -> CheckedImage | str:
    stamp = file_stamp(reference)
    try:
        image = read_image(reference)
    except InputError as error:
        return str(error)
    dicom = bool(stamp) and _is_dicom_file(split_frame(reference)[0])
    return CheckedImage(stamp, digest_pixels(image), _is_blank(image), dicom, draw_sketch(image))


def _is_blank(image: Image.Image) -> bool:
    return image.getcolors(maxcolors=1) is not None


def _is_dicom_file(path: str) -> bool:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123  (twice as quick as Path)
        return is_dicom(file.read(132))


def _find_faults(rows: pd.DataFrame, bad_images: Mapping[str, str]) -> list[pd.Series]:
    """For each kind of fault, a reason at the index of each row that has it."""
    images, lengths = rows["image"], rows["question"].str.len()
    too_long = f"the question has {{:,}} characters; the limit is {MAX_QUESTION_CHARACTERS:,}"
    unanswered = ~rows["answers"].astype(bool) & (rows["split"] != "test")
    return [
        pd.Series("no image is named", rows.index[images == ""]),
        images[images.isin(bad_images)].map(bad_images.get),
        pd.Series("the question is empty", rows.index[lengths == 0]),
        lengths[lengths > MAX_QUESTION_CHARACTERS].map(too_long.format),
        pd.Series("the answer is empty", rows.index[unanswered]),
    ]
