"""Pixels that are no part of a scan, and would flatten it if they set its range: padding, hot pixels and writing.

Cutting off a fixed share of the brightest pixels would merge a calcification with the tissue around it, and change
every clean scan. So a pixel is a mark only if both its value and its shape set it apart. Distances are in spans: the
difference between the darkest and the brightest part of the scan itself.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

PATCH = 5  # pixels; the side of the squares into which the image is cut. Whatever fills one is anatomy
FAR = 2  # spans past the anatomy, from where anything dark is a mark, as is what surrounds something too bright
HOT = 0.75  # spans above anything larger, from where a single pixel is hot
DARK_GAP = 0.1  # empty spans that part padding from the scan
BRIGHT_GAP = 0.25  # empty spans that part writing from the scan
FINDING = 6  # spans past the anatomy, up to where something bright may be a finding or a vessel
MANY = 16  # pixels, which do not share a scan's extreme value by chance
RIM = 2  # pixels
SAMPLE = 4096  # pixels, which are enough for a percentile
ROUNDS = 4  # one mark can hide another


class Marks(NamedTuple):
    dark: np.ndarray
    bright: np.ndarray


def find_marks(values: np.ndarray, padding: np.ndarray | None = None) -> Marks:
    """Masks of the marks in a grey image, apart from any `padding` that is known already."""
    dark = bright = np.zeros(values.shape, bool)
    if min(values.shape) < PATCH:
        return Marks(dark, bright)
    scan = values.astype(np.result_type(values.dtype, np.float32))  # NaN wherever there is padding or a mark
    if padding is not None:
        scan[padding] = np.nan
    for _ in range(ROUNDS):
        if _fits_8_bits(scan):
            break
        low, high = _anatomy_range(scan)
        darker, brighter = _dark_marks(scan, low, high - low), _bright_marks(scan, high, high - low)
        if not darker.any() and not brighter.any():
            break
        scan[darker | brighter] = np.nan
        if np.isnan(scan).all() or np.nanmin(scan) == np.nanmax(scan):  # they were all that there is to see
            break
        dark, bright = dark | darker, bright | brighter
    return Marks(dark, bright)


def _sample(scan: np.ndarray) -> np.ndarray:
    step = max(1, math.isqrt(scan.size // SAMPLE))
    return scan[::step, ::step]


def _levels(scan: np.ndarray) -> np.ndarray:
    return np.unique(scan[~np.isnan(scan)])


def _fits_8_bits(scan: np.ndarray) -> bool:
    """Whether a plain stretch loses no grey level, as in any copy of an 8-bit image."""
    if len(_levels(_sample(scan))) > 257:  # most scans need no full sort
        return False
    levels = _levels(scan).astype(np.float64)
    return len(levels) < 3 or np.diff(levels).min() * 256 >= levels[-1] - levels[0]


def _anatomy_range(scan: np.ndarray) -> tuple[float, float]:
    """The range of most pixels and of all patches. The two extreme values do not count, however many have them."""
    lowest, highest = np.nanmin(scan), np.nanmax(scan)
    inner = _sample(scan)
    if np.count_nonzero((inner > lowest) & (inner < highest)) < 100:
        inner = scan
    low, high = np.percentile(inner[(inner > lowest) & (inner < highest)], [10, 90])
    floors, ceilings = _patches(scan, np.minimum), _patches(scan, np.maximum)
    low = ceilings.min(where=(floors > lowest) & (ceilings < highest), initial=low)
    high = floors.max(where=(floors > lowest) & (ceilings < highest), initial=high)
    return float(low), float(high)


def _patches(scan: np.ndarray, choose: np.ufunc) -> np.ndarray:
    """The least or greatest value of each patch."""
    height, width = (side - side % PATCH for side in scan.shape)
    rows = reduce(choose, (scan[start:height:PATCH] for start in range(PATCH)))
    return reduce(choose, (rows[:, start:width:PATCH] for start in range(PATCH)))


def _dark_marks(scan: np.ndarray, low: float, span: float) -> np.ndarray:
    far = scan < low - FAR * span
    if far.any():
        return _with_rim(far, -scan, span)
    lowest = np.nanmin(scan)
    flat = scan == lowest
    is_padding = np.count_nonzero(flat) >= MANY and np.array_equal(flat, scan <= lowest + DARK_GAP * span)
    return flat if is_padding else far


def _bright_marks(scan: np.ndarray, high: float, span: float) -> np.ndarray:
    highest, nothing = np.nanmax(scan), np.zeros(scan.shape, bool)
    if highest <= high + BRIGHT_GAP * span:
        return nothing
    brightest_pair = np.fmax.reduce(np.minimum(scan, _brightest_neighbour(scan)), axis=None)
    hot = scan > brightest_pair + HOT * (brightest_pair - high + span)
    if hot.any():
        return hot

    flat, too_bright = scan == highest, scan > high + FINDING * span
    if np.array_equal(flat, too_bright) and np.count_nonzero(flat) > 1:
        return _with_rim(flat, scan, span)
    if too_bright.any():
        far = scan > high + FAR * span
        is_peak = np.count_nonzero(flat) == 1 and _is_compact(far)  # as of a lesion in PET, whose slopes are no rim
        return far if is_peak else _with_rim(far, scan, span)
    if np.count_nonzero(flat) < MANY:
        return nothing
    brightest = _brightest_away_from(flat, scan)
    is_writing = highest > brightest + BRIGHT_GAP * span and not _is_compact(scan > brightest)
    return _with_rim(flat, scan, span) if is_writing else nothing


def _is_compact(mask: np.ndarray) -> bool:
    """Whether a mask shows a spot or a few. Writing crosses each line many times, in short strokes."""
    for lines in (mask, mask.T):
        crossings = np.count_nonzero(np.diff(lines, prepend=False) & lines)
        if crossings >= 2 * lines.any(axis=1).sum() or mask.sum() < 1.5 * crossings:
            return False
    return True


def _with_rim(mask: np.ndarray, scan: np.ndarray, span: float) -> np.ndarray:
    """A bright mask with its blurred edge, if it has one, as smoothed letters and resampled padding do."""
    brightest = _brightest_away_from(mask, scan)
    is_blurred = (~mask & (scan > brightest + BRIGHT_GAP * span)).any()
    return mask | (scan > brightest) if is_blurred else mask


def _brightest_away_from(mask: np.ndarray, scan: np.ndarray) -> float:
    for _ in range(RIM):
        mask = mask | _brightest_neighbour(mask)
    return np.fmax.reduce(np.where(mask, np.nan, scan), axis=None)


def _brightest_neighbour(values: np.ndarray) -> np.ndarray:
    padded = np.pad(values, 1, mode="reflect")
    beside = np.fmax(padded[:, :-2], padded[:, 2:])
    rows = np.fmax(beside, padded[:, 1:-1])
    return np.fmax(beside[1:-1], np.fmax(rows[:-2], rows[2:]))
