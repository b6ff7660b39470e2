"""The one way from an image as it is stored to the pixels that a model sees."""

import base64
import binascii
import io
import os
import re
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np
from huggingface_hub import get_session
from PIL import Image, ImageOps, UnidentifiedImageError

from ..configuration.errors import InputError
from .dicom import is_dicom, read_dicom
from .pixels import MAX_PIXELS, check_size, choose_frame, from_array, from_pillow

ImageSource: TypeAlias = Image.Image | np.ndarray | bytes | str | os.PathLike[str]

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "JPEG2000", "PPM")
SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*", b"BM", b"GIF8", b"RIFF", b"\0\0\0\x0cjP")
MAX_DOWNLOAD_BYTES = 512 * 2**20


def read_image(source: ImageSource, frame: int | None = None, timeout: float = 30) -> Image.Image:
    """Read an image at full size, upright, in mode "L" if it is grey and "RGB" otherwise.

    Grey images are stretched from their darkest to their brightest value, so a scan gives the same pixels whatever
    its bit depth or file format.

    Args:
        source: A PIL image, an array, the bytes of a file, a path, an http(s) URL, a data URI or base64 text.
        frame: Which frame of a multi-frame file to read, from 0. A path or URL can name it too: `scan.dcm#3`.
        timeout: How many seconds to wait for a URL.
    """
    if not isinstance(source, Image.Image | np.ndarray | bytes | str | os.PathLike):
        raise InputError(
            f"an image is a path, URL, base64 text, bytes, array or PIL image, not {type(source).__name__}"
        )
    try:
        if isinstance(source, Image.Image):
            return _read_pillow(source, frame)
        if isinstance(source, np.ndarray):
            return from_array(source if frame is None else source[choose_frame(frame, len(source))])
        if isinstance(source, bytes):
            return _decode(io.BytesIO(source), frame)
        location, named_frame = split_frame(os.fspath(source))
        with _open(location, timeout) as file:
            return _decode(file, named_frame if frame is None else frame)
    except Exception as error:  # decoders and HTTP clients report bad data with errors of every type
        raise InputError(f"{_describe(source)}: {_explain(error)}") from error


def split_frame(reference: str) -> tuple[str, int | None]:
    """`scan.dcm#3` as ("scan.dcm", 3), unless a file has that very name."""
    location, mark, frame = reference.rpartition("#")
    if mark and frame.isdecimal() and not os.path.exists(reference):  # noqa: PTH110  (Path raises on long text)
        return location, int(frame)
    return reference, None


def is_url(location: str) -> bool:
    return location[:8].lower().startswith(("http://", "https://"))


def _open(location: str, timeout: float) -> BinaryIO:
    if is_url(location):
        return _download(location, timeout)
    try:
        return Path(location).expanduser().open("rb")
    except (OSError, RuntimeError):
        content = _from_base64(location)
        if content is None:
            raise
        return io.BytesIO(content)


def _from_base64(text: str) -> bytes | None:
    """The file that a text spells, or None for a path, which can be valid base64 too but never spells an image."""
    payload, is_data_uri = re.subn(r"^data:[^,]*,", "", text)
    try:
        content = base64.b64decode("".join(payload.split()), validate=True)
    except (binascii.Error, ValueError):
        if is_data_uri:
            raise InputError("not valid base64") from None
        return None
    return content if is_data_uri or content.startswith(SIGNATURES) or is_dicom(content) else None


def _download(url: str, timeout: float) -> BinaryIO:
    file = io.BytesIO()
    with get_session().stream("GET", url, timeout=timeout, follow_redirects=True) as response:
        if not response.is_success:
            raise InputError(f"the server answered {response.status_code} {response.reason_phrase}")
        for chunk in response.iter_bytes():
            file.write(chunk)
            if file.tell() > MAX_DOWNLOAD_BYTES:
                raise InputError(f"larger than the limit of {MAX_DOWNLOAD_BYTES // 2**20} MiB for a download")
    file.seek(0)
    return file


def _decode(file: BinaryIO, frame: int | None) -> Image.Image:
    head = file.read(132)
    file.seek(0)
    if is_dicom(head):
        return read_dicom(file, frame)
    image = Image.open(file, formats=FORMATS)
    # The second picture in a camera's JPEG is a preview or a depth map.
    count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    return _read_pillow(image, choose_frame(frame, count))


def _read_pillow(image: Image.Image, frame: int | None) -> Image.Image:
    if frame is not None:
        image.seek(choose_frame(frame, getattr(image, "n_frames", 1)))
    check_size(*image.size)
    # Of 16-bit colour, Pillow keeps the high byte, which is nearly black where only 12 or 14 bits are in use.
    halved = image.mode == "RGB" and ";16" in str(getattr(image, "tile", ""))
    image = ImageOps.exif_transpose(image)
    if halved and (pixels := np.asarray(image)).max() < 64:
        return from_array(pixels.astype(np.uint16))
    return from_pillow(image)


def _describe(source: ImageSource) -> str:
    if not isinstance(source, str | os.PathLike):
        return "the image"
    text = os.fspath(source)
    return text if len(text) <= 500 else f"{text[:40]}…"


def _explain(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, UnidentifiedImageError):
        return "not a JPEG, PNG, TIFF or DICOM image"
    if isinstance(error, Image.DecompressionBombError):
        return f"larger than the limit of {MAX_PIXELS:,} pixels"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"cannot be read ({' '.join(str(error).split())})"
