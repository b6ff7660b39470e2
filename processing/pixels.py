"""Decoded pixels of any depth and layout, brought to 8-bit grey or RGB."""

import hashlib

import numpy as np
from PIL import Image

from ..configuration.errors import InputError

MAX_PIXELS = 80_000_000  # a large mammogram has 30 million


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
        return _stretch(np.asarray(image))
    if image.has_transparency_data:
        # What is transparent is background, and the background of a scan is black.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    if image.mode == "L":
        return _stretch(np.asarray(image))
    image = image.convert("RGB")
    red, green, blue = (np.asarray(band) for band in image.split())
    return _stretch(red) if np.array_equal(red, green) and np.array_equal(red, blue) else image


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
    if pixels.ndim == 2:
        return _stretch(pixels)
    return from_pillow(Image.fromarray(_colour_bytes(pixels)))


def _colour_bytes(pixels: np.ndarray) -> np.ndarray:
    """Colours that were 8-bit, and are now fractions or wider numbers, get their old values back."""
    if pixels.dtype == np.uint8:
        return pixels
    low, high = pixels.min(), pixels.max()
    if low >= 0 and high <= 1:
        return np.rint(pixels * 255).astype(np.uint8)
    if low >= 0 and high <= 255 and np.array_equal(pixels, np.rint(pixels)):
        return pixels.astype(np.uint8)
    return _to_bytes(pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., 0])


def _stretch(grey: np.ndarray) -> Image.Image:
    # Most scans span the range already, and need no arithmetic.
    spans_range = grey.dtype == np.uint8 and grey.min() == 0 and grey.max() == 255
    return Image.fromarray(grey if spans_range else _to_bytes(grey))


def _to_bytes(pixels: np.ndarray) -> np.ndarray:
    values = pixels.astype(np.float64)
    low, high = values.min(), values.max()
    if not np.isfinite(high - low):
        raise InputError("has pixels that are NaN or infinite")
    if low < high:
        values -= low
        values *= 255 / (high - low)
    # A little over a half, so that ties round alike whatever arithmetic the values went through before.
    values += 0.500001
    return values.clip(0, 255, out=values).astype(np.uint8)
