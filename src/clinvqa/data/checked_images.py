"""What checking an image finds, kept in the cache so that an unchanged file is decoded once."""

import io
import logging
import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from xxhash import xxh3_128_hexdigest

from clinvqa.configuration.errors import InputError
from clinvqa.data.cache import cache_folder, write_whole
from clinvqa.data.near_copies import Sketch
from clinvqa.processing.images import READER_VERSION, split_frame

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2  # raise it when `CheckedImage` or the drawing of a sketch changes


class CheckedImage(NamedTuple):
    stamp: str  # of the file as it was before it was read
    digest: str  # of the pixels, so that a scan is recognised under another name, header or lossless format
    blank: bool
    dicom: bool
    sketch: Sketch


def file_stamp(reference: str) -> str:
    """Changes when the file does. It is empty for what is no plain file, which is never recalled."""
    try:
        status = os.stat(split_frame(reference)[0])  # noqa: PTH116  (twice as quick as Path)
    except (OSError, ValueError):
        return ""
    if not stat.S_ISREG(status.st_mode):
        return ""
    # Copying and unpacking can keep a file's size and time of modification, but not its time of change.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def recall_images(references: Iterable[str], cache_dir: str | None) -> dict[str, CheckedImage]:
    """Those of the images that were checked before, and have not changed since."""
    try:
        folder = cache_folder("checked", cache_dir)
    except InputError:  # `remember_images` says so
        return {}
    recalled = {}
    for name, wanted in _by_shard(references).items():
        stored = _read_shard(folder / name)
        for reference in wanted:
            image = stored.get(_key(reference))
            if image and image.stamp and image.stamp == file_stamp(reference):
                recalled[reference] = image
    return recalled


def remember_images(images: Mapping[str, CheckedImage], cache_dir: str | None) -> None:
    try:
        for name, references in _by_shard(images).items():
            file = cache_folder("checked", cache_dir) / name
            _write_shard(file, _read_shard(file) | {_key(reference): images[reference] for reference in references})
    except (InputError, OSError) as error:  # this cache only saves time, so the work goes on without it
        logger.warning("The next run will check the images again: %s", error)


def _by_shard(references: Iterable[str]) -> dict[str, list[str]]:
    """The images of one folder share one of 256 files."""
    folders = defaultdict(list)
    for reference in references:
        folders[reference.rpartition(os.sep)[0]].append(reference)
    shards: dict[str, list[str]] = defaultdict(list)
    for folder, inside in folders.items():
        shards[f"{READER_VERSION}.{FORMAT_VERSION}-{_key(folder)[:2]}.parquet"] += inside
    return shards


def _key(path: str) -> str:
    return xxh3_128_hexdigest(os.fsencode(path))


def _read_shard(file: Path) -> dict[str, CheckedImage]:
    try:
        with pq.ParquetFile(file, page_checksum_verification=True) as parquet:
            batches = parquet.iter_batches(4096)
            rows = (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))
            return {
                key: CheckedImage(stamp, digest, blank, dicom, Sketch(*sketch))
                for key, stamp, digest, blank, dicom, *sketch in rows
            }
    except (OSError, pa.ArrowException):  # missing or damaged, and written anew
        return {}


def _write_shard(file: Path, images: Mapping[str, CheckedImage]) -> None:
    rows = ((key, *image[:-1], *image.sketch) for key, image in images.items())
    names = ["key", *CheckedImage._fields[:-1], *Sketch._fields]
    content = io.BytesIO()
    table = pa.table(list(map(list, zip(*rows, strict=True))), names)
    pq.write_table(table, content, compression="none", use_dictionary=False, write_page_checksum=True)
    write_whole(file, content.getvalue())
