"""Decoded pixels of any depth and layout, brought to 8-bit grey or RGB."""

import hashlib
from typing import Any

import numpy as np
from PIL import Image

from ..configuration.errors import InputError
from .marks import find_marks

MAX_PIXELS = 80_000_000  # a large mammogram has 30 million
CUT_SHORT = "is cut short or damaged, as after a copy that was interrupted; copy or export it again"


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width} × {height} is larger than the limit of {MAX_PIXELS:,} pixels")
    if width * height == 0:
        raise InputError("has no pixels")


def choose_frame(frame: int | None, count: int) -> int:
    if frame is None and count > 1:
        raise InputError(f"has {count} frames; choose one by adding #0 to #{count - 1} to the file's name")
    if frame is not None and not 0 <= frame < count:
        raise InputError(f"has no frame {frame}; its frames are numbered from 0 to {count - 1}")
    return frame or 0


def digest_pixels(image: Image.Image) -> str:
    """A hash of what `read_image` gave, the same under any file name, header or lossless format."""
    return hashlib.sha256(f"{image.mode}{image.size}".encode() + image.tobytes()).hexdigest()[:32]


def from_pillow(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        return from_array(np.asarray(image))
    if image.has_transparency_data:
        # What is transparent is background, and the background of a scan is black.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    if image.mode == "L":
        return stretch(np.asarray(image))
    image = image.convert("RGB")
    centre: Any = image.getpixel((image.width // 2, image.height // 2))
    if len(set(centre)) > 1:  # one coloured pixel settles it
        return image
    red, green, blue = (np.asarray(band) for band in image.split())
    return stretch(red) if np.array_equal(red, green) and np.array_equal(red, blue) else image


def from_array(pixels: np.ndarray) -> Image.Image:
    """An image from an array of shape [height, width] or [height, width, 1 to 4 channels]."""
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.ndim != 2 and not (pixels.ndim == 3 and pixels.shape[2] in (2, 3, 4)):
        raise InputError(
            f"has the shape {pixels.shape}, not (height, width) or (height, width, channels); "
            "of a volume, pass one slice"
        )
    check_size(pixels.shape[1], pixels.shape[0])
    if pixels.dtype == np.uint8:
        return stretch(pixels) if pixels.ndim == 2 else from_pillow(Image.fromarray(pixels))
    check_finite(pixels)
    if pixels.ndim == 2:
        return stretch(pixels, outside_marks(pixels))
    if pixels.shape[2] == 2 or is_grey(pixels):
        return from_array(pixels[..., 0])
    return from_pillow(_colour_in_bytes(pixels))


def check_finite(pixels: np.ndarray) -> None:
    if not np.isfinite(pixels).all():
        raise InputError("has pixels that are NaN or infinite")


def is_grey(colours: np.ndarray) -> bool:
    return bool((colours[..., 1:3] == colours[..., :1]).all())


def outside_marks(pixels: np.ndarray) -> np.ndarray:
    """Where the scan itself is, as against padding, hot pixels and writing."""
    marks = find_marks(pixels if pixels.ndim == 2 else pixels.max(axis=2))
    return ~(marks.dark | marks.bright)


def stretch(pixels: np.ndarray, scan: np.ndarray | None = None) -> Image.Image:
    """Make the darkest value black and the brightest white. Given the mask `scan`, only the values in it count."""
    counted = pixels if scan is None or scan.all() else pixels[scan]
    low, high = float(counted.min()), float(counted.max())
    if pixels.dtype == np.uint8 and (low, high) == (0, 255):  # most scans span the range already
        return Image.fromarray(pixels)
    values = pixels.astype(np.float64)
    if low < high:
        values -= low
        values *= 255 / (high - low)
    # A little over a half, so that ties round alike whatever arithmetic the values went through before.
    values += 0.500001
    if pixels.max() > high:  # white is kept for what lies past the range, in case that is a finding
        values = np.where(pixels > high, 255, values.clip(max=254))
    return Image.fromarray(values.clip(0, 255, out=values).astype(np.uint8))


def _colour_in_bytes(pixels: np.ndarray) -> Image.Image:
    """Colours that were 8-bit, and are now fractions or wider numbers, get their old values back."""
    low, high = pixels.min(), pixels.max()
    if low >= 0 and high <= 1:
        return Image.fromarray(np.rint(pixels * 255.0).astype(np.uint8))
    if low >= 0 and high <= 255 and np.array_equal(pixels, np.rint(pixels)):
        return Image.fromarray(pixels.astype(np.uint8))
    return stretch(pixels[..., :3], outside_marks(pixels[..., :3]))
