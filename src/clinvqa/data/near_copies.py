"""Finding the pictures that are re-encoded or rescaled copies of each other.

A thumbnail finds the candidates. Neighbouring slices and frames have nearly the same thumbnail too, so the fine
texture decides: a copy keeps it, and another exposure has its own. `benchmarks/near_copies.py` measures the limits.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

THUMBNAIL_SIDE = 16
TEXTURE_SIDE = 64
NEIGHBOURS = 8  # compared with each picture, so that the work grows in step with the pictures
MAX_DISTANCE = 0.25  # between thumbnails that are centred and of length 1
MAX_TINT = 12  # in levels of 255
# A likeness is the agreement of two textures, less twice the distance between the thumbnails. Look-alikes from one
# scanner or video have one size, and rescaling loses texture, so only pictures of one size need the higher limit.
LOW_LIKENESS, HIGH_LIKENESS = 0.25, 0.58
# The shorter sides over which shrinking to the texture's grid comes to average away the noise of JPEG.
SMALL_SIDE, LARGE_SIDE = 64, 224
SMALL_RELIEF, LARGE_RELIEF = 8, 1  # the most that noise or rounding adds at those sides
PLAIN_DISTANCE = 0.075  # the limit for thumbnails where there is no texture to compare
CERTAIN_DISTANCE = 0.025  # two pictures as close, and like no third, are copies even if noise hides their texture


class Sketch(NamedTuple):
    width: int
    height: int
    thumbnail: bytes  # in RGB
    peaks: bytes  # a bit for each pixel of the texture's grid that is brighter than its neighbours
    pits: bytes  # and for each that is darker


def draw_sketch(image: Image.Image) -> Sketch:
    small = _resized(image, _grid(*image.size))
    thumbnail = _resized(small, (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    grey = np.frombuffer(_in_mode(small, "L"), np.uint8).reshape(small.height, -1).astype(np.int16)
    relief = 4 * grey[1:-1, 1:-1] - grey[:-2, 1:-1] - grey[2:, 1:-1] - grey[1:-1, :-2] - grey[1:-1, 2:]
    noise = round(_by_side(min(image.size), SMALL_RELIEF, LARGE_RELIEF))
    peaks, pits = np.packbits(relief > noise), np.packbits(relief < -noise)
    return Sketch(*image.size, _in_mode(thumbnail, "RGB"), peaks.tobytes(), pits.tobytes())


def find_copies(sketches: Sequence[Sketch]) -> list[int]:
    """For each picture, the index of the first picture that it is a copy of, or its own."""
    if len(sketches) < 2:
        return list(range(len(sketches)))
    shapes = _shapes(sketches)
    firsts = list(range(len(sketches)))
    members: dict[int, list[int]] = {}
    for likeness, *pair in sorted(_matches(sketches, shapes), reverse=True):
        one, other = sorted(firsts[index] for index in pair)
        # Copies of copies stay close to the first picture, whereas the frames of a video drift away from it.
        if one == other or np.linalg.norm(shapes[one] - shapes[other]) > MAX_DISTANCE:
            continue
        ones, others = members.get(one, [one]), members.get(other, [other])
        # A blurred copy resembles its original's look-alikes too, and must not join them.
        blurred = likeness < HIGH_LIKENESS and len(_sizes(sketches, pair)) > 1
        if blurred and _sizes(sketches, ones) & _sizes(sketches, others):
            continue
        for index in members.pop(other, others):
            firsts[index] = one
        members[one] = ones + others
    return firsts


def _matches(sketches: Sequence[Sketch], shapes: np.ndarray) -> Iterator[tuple[float, int, int]]:
    candidates = _candidates(shapes)
    rivals = Counter(index for pair in candidates for index in pair)
    for one, other in candidates:
        distance = float(np.linalg.norm(shapes[one] - shapes[other]))
        if distance > MAX_DISTANCE:
            continue
        size, *other_size = _sizes(sketches, (one, other))
        needed = LOW_LIKENESS if other_size else _by_side(min(size), LOW_LIKENESS, HIGH_LIKENESS)
        likeness = _agreement(sketches[one], sketches[other], needed + 2 * PLAIN_DISTANCE) - 2 * distance
        alone = rivals[one] == rivals[other] == 1
        if likeness < needed and not (alone and distance < CERTAIN_DISTANCE):
            continue
        if np.abs(_tints(sketches[one]) - _tints(sketches[other])).max() <= MAX_TINT:
            yield likeness, one, other


def _candidates(shapes: np.ndarray) -> list[list[int]]:
    """Pairs of near neighbours, by outlines of 4 × 4 numbers: few enough for a k-d tree to be quick."""
    outlines = _normalized(shapes.reshape(-1, 4, THUMBNAIL_SIDE // 4, 4, THUMBNAIL_SIDE // 4).sum((2, 4)))
    distances, neighbours = KDTree(outlines).query(outlines, NEIGHBOURS + 1, eps=2, distance_upper_bound=MAX_DISTANCE)
    pictures, ranks = np.nonzero(np.isfinite(distances))
    pairs = np.sort(np.column_stack([pictures, neighbours[pictures, ranks]]))
    return np.unique(pairs[pairs[:, 0] < pairs[:, 1]], axis=0).tolist()


def _shapes(sketches: Sequence[Sketch]) -> np.ndarray:
    """Grey thumbnails without their brightness and contrast, which reading stretches anew for each copy."""
    pixels = b"".join(sketch.thumbnail for sketch in sketches)
    grey = Image.frombytes("RGB", (THUMBNAIL_SIDE**2, len(sketches)), pixels).convert("L")
    return _normalized(np.asarray(grey))


def _normalized(pictures: np.ndarray) -> np.ndarray:
    vectors = pictures.reshape(len(pictures), -1).astype(np.float32)
    vectors -= vectors.mean(1, keepdims=True)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
    return vectors


def _agreement(one: Sketch, other: Sketch, default: float) -> float:
    """The cosine between two textures, with 1 for a peak and -1 for a pit. With little texture, it nears `default`."""
    if _grid(one.width, one.height) != _grid(other.width, other.height):
        return default
    peaks, pits, other_peaks, other_pits = map(int.from_bytes, (one.peaks, one.pits, other.peaks, other.pits))
    alike = (peaks & other_peaks | pits & other_pits).bit_count()
    opposed = (peaks & other_pits | pits & other_peaks).bit_count()
    lengths = (peaks | pits).bit_count() * (other_peaks | other_pits).bit_count()
    doubt = 1 + len(one.peaks)  # an eighth of the grid, so that a few stray bits of a smooth picture decide nothing
    return (alike - opposed + doubt * default) / (lengths**0.5 + doubt)


def _tints(sketch: Sketch) -> np.ndarray:
    """How far each channel is from grey, in each of 4 × 4 parts."""
    parts = np.frombuffer(sketch.thumbnail, np.uint8).reshape(4, THUMBNAIL_SIDE // 4, 4, -1, 3).mean((1, 3))
    return parts - parts.mean(2, keepdims=True)


def _sizes(sketches: Sequence[Sketch], indices: Sequence[int]) -> set[tuple[int, int]]:
    return {(sketches[index].width, sketches[index].height) for index in indices}


def _resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image if image.size == size else image.resize(size, Image.Resampling.BILINEAR, reducing_gap=3)


def _in_mode(image: Image.Image, mode: str) -> bytes:
    return (image if image.mode == mode else image.convert(mode)).tobytes()


def _by_side(side: int, small: float, large: float) -> float:
    share = (side - SMALL_SIDE) / (LARGE_SIDE - SMALL_SIDE)
    return small + (large - small) * min(max(share, 0), 1)


def _grid(width: int, height: int) -> tuple[int, int]:
    return min(width, TEXTURE_SIDE), min(height, TEXTURE_SIDE)
