"""The one way from an image as it is stored to the pixels that a model sees."""

import base64
import binascii
import io
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, BinaryIO, TypeAlias, Union

import numpy as np
from huggingface_hub import get_session
from PIL import Image

from ..configuration.errors import InputError
from .dicom import DicomIndex, is_dicom
from .pictures import SIGNATURES, TIFF_SIGNATURES, PictureIndex, count_pictures, read_only_picture, read_picture
from .pixels import CUT_SHORT, MAX_PIXELS, choose_frame, from_array

if TYPE_CHECKING:  # checking a dataset should not wait for torch to load
    from torch import Tensor

ImageSource: TypeAlias = Union[Image.Image, np.ndarray, "Tensor", bytes, IO[bytes], str, os.PathLike[str]]

READER_VERSION = 2  # raise it when any file's pixels change, since caches of digests are keyed on it
KEPT_INDEXES = 16  # multi-frame files
MAX_DOWNLOAD_BYTES = 512 * 2**20


def read_image(source: ImageSource, frame: int | None = None, timeout: float = 30) -> Image.Image:
    """Read an image at full size, upright, in mode "L" if it is grey and "RGB" otherwise.

    Grey images are stretched from their darkest to their brightest value, so a scan gives the same pixels whatever
    its bit depth or file format. Padding, hot pixels and burnt-in text do not count towards that range.

    Args:
        source: A path, an http(s) URL, a data URI, base64 text, the bytes of a file, an open binary file, a PIL image,
            an array (channels last) or a tensor (channels first). An open file is read from its start, and is left
            open where it was.
        frame: Which frame of a multi-frame file to read, from 0. A path or URL can name it too: `scan.dcm#3`.
        timeout: How many seconds to wait for a URL.
    """
    with _naming_faults(source):
        if isinstance(source, Image.Image):
            if frame is not None:
                source.seek(choose_frame(frame, count_pictures(source)))
            return read_picture(source)
        if _is_array(source):
            frames = _array_frames(source)
            if frame is None and len(frames) > 1:
                raise InputError(f"has {len(frames)} slices or images; of a volume or a batch, pass one slice")
            return from_array(frames[choose_frame(frame, len(frames))])
        file, named_frame = _open_source(source, timeout)
        frame = named_frame if frame is None else frame
        with file:
            head = file.read(132)
            file.seek(0)
            if frame is None and not is_dicom(head) and not head.startswith(TIFF_SIGNATURES):
                return read_only_picture(file)
            index = _index(file) if frame is None else _kept_index(file)
            return index.read(file, choose_frame(frame, index.count))


def count_frames(source: ImageSource, timeout: float = 30) -> int:
    """How many frames `read_image` can choose from: 1 for an ordinary image. A `#3` after a file's name is ignored."""
    with _naming_faults(source):
        if isinstance(source, Image.Image):
            return count_pictures(source)
        if _is_array(source):
            return len(_array_frames(source))
        file, _ = _open_source(source, timeout)
        with file:
            return _index(file).count


def split_frame(reference: str) -> tuple[str, int | None]:
    """`scan.dcm#3` as ("scan.dcm", 3), unless a file has that very name."""
    location, mark, frame = reference.rpartition("#")
    if mark and frame.isdecimal() and not os.path.exists(reference):  # noqa: PTH110  (Path raises on long text)
        return location, int(frame)
    return reference, None


def is_url(location: str) -> bool:
    return location[:8].lower().startswith(("http://", "https://"))


@contextmanager
def _naming_faults(source: ImageSource) -> Iterator[None]:
    is_file = isinstance(source, bytes | str | os.PathLike) or hasattr(source, "read")
    if not (is_file or isinstance(source, Image.Image) or _is_array(source)):
        raise InputError(
            "an image is a path, URL, base64 text, bytes, open file, array, tensor or PIL image, "
            f"not {type(source).__name__}"
        )
    try:
        yield
    except Exception as error:  # decoders and HTTP clients report bad data with errors of every type
        raise InputError(f"{_describe(source)}: {_explain(error)}") from error


def _is_array(source: object) -> bool:
    torch = sys.modules.get("torch")  # whoever has a tensor has imported it
    return isinstance(source, np.ndarray) or (torch is not None and isinstance(source, torch.Tensor))


def _array_frames(source: Any) -> np.ndarray:
    """An array or a tensor as [frames, height, width] or [frames, height, width, channels]."""
    pixels = source
    if not isinstance(source, np.ndarray):
        pixels = (source.double() if source.is_floating_point() else source).numpy(force=True)
        if pixels.ndim > 2 and pixels.shape[-3] <= 4:
            pixels = np.moveaxis(pixels, -3, -1)
    is_one_image = pixels.ndim < 3 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    return pixels[None] if is_one_image else pixels


def _open_source(source: Any, timeout: float) -> tuple[BinaryIO, int | None]:
    """A file that is ours to close, and the frame that its name chooses."""
    if isinstance(source, bytes):
        return io.BytesIO(source), None
    if isinstance(source, str | os.PathLike):
        location, frame = split_frame(os.fspath(source))
        return _open(location, timeout), frame
    return io.BytesIO(_content_of(source)), None


def _content_of(file: IO[bytes]) -> bytes:
    if isinstance(file, io.TextIOBase):
        raise InputError('is open as text; open it with the mode "rb"')
    if not file.seekable():
        return file.read()
    position = file.tell()
    file.seek(0)
    content = file.read()
    file.seek(position)
    return content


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


def _index(file: BinaryIO) -> DicomIndex | PictureIndex:
    head = file.read(132)
    file.seek(0)
    return DicomIndex(file) if is_dicom(head) else PictureIndex(file)


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    index: DicomIndex | PictureIndex | None = None


@lru_cache(maxsize=KEPT_INDEXES)
def _slot_for(identity: tuple) -> _Slot:
    return _Slot()


def _kept_index(file: BinaryIO) -> DicomIndex | PictureIndex:
    """Finding a frame takes a walk through the whole file, which is made once while the file stays as it is.

    An index holds no open file, so threads and forked workers can share it.
    """
    if isinstance(file, io.BytesIO):
        return _index(file)
    status = os.fstat(file.fileno())
    slot = _slot_for((file.name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    with slot.lock:
        if slot.index is None:
            slot.index = _index(file)
        return slot.index


def _describe(source: ImageSource) -> str:
    if not isinstance(source, str | os.PathLike):
        return "the image"
    text = os.fspath(source)
    return text if len(text) <= 500 else f"{text[:40]}…"


def _explain(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and re.search("truncated|broken data|decoder error", str(error), re.IGNORECASE):
        return CUT_SHORT
    if isinstance(error, Image.DecompressionBombError):
        return f"larger than the limit of {MAX_PIXELS:,} pixels"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"cannot be read ({' '.join(str(error).split())})"
