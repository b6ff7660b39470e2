"""JPEG, PNG, TIFF and the other formats that Pillow opens, with the tags that it leaves to its caller."""

import io
import re
import struct
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from ..configuration.errors import InputError
from .pixels import CUT_SHORT, check_size, choose_frame, from_array, from_pillow, is_grey, outside_marks

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "JPEG2000", "PPM")
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # those with a plus are BigTIFF
SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", *TIFF_SIGNATURES, b"BM", b"GIF8", b"RIFF", b"\0\0\0\x0cjP")
DEEP_JPEG = rb"\xff[\xc1-\xc3]\0[\x0b\x11][\x09-\x10]"  # a frame header that states 9 to 16 bits

Tag = ExifTags.Base
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = 0, 1, 2  # PhotometricInterpretation
UNSIGNED, SIGNED = 1, 2  # SampleFormat
THUMBNAIL_OR_MASK = 0b101  # NewSubfileType


class PictureIndex:
    """How many frames a file has, and where those of a TIFF file start."""

    def __init__(self, file: BinaryIO) -> None:
        self.tiff_headers = _tiff_headers(file)
        self.count = len(self.tiff_headers) or count_pictures(_open(file))

    def read(self, file: BinaryIO, frame: int) -> Image.Image:
        if not self.tiff_headers:
            return _read_file(_open(file), file, frame)
        page: Any = _WithHeader(file, self.tiff_headers[frame])
        try:
            Image.open(page, formats=["TIFF"])
        except UnidentifiedImageError:
            return _read_unusual_tiff(page)
        return _read_file(_open(page), page, 0)


def read_only_picture(file: BinaryIO) -> Image.Image:
    """The one frame of a file that is no TIFF. It needs no index, so the file is opened once."""
    image = _open(file)
    return _read_file(image, file, choose_frame(None, count_pictures(image)))


def count_pictures(image: Image.Image) -> int:
    # The second picture in a camera's JPEG is a preview or a depth map.
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def read_picture(image: Image.Image) -> Image.Image:
    check_size(*image.size)
    tags = getattr(image, "tag_v2", {})
    halved = _has_16_bit_channels(image)
    image = ImageOps.exif_transpose(image)
    # Pillow keeps the high byte, which is nearly black where only 12 or 14 bits are in use.
    if halved and (pixels := np.asarray(image)[..., :3]).max() < 64:
        return from_array(pixels.astype(np.uint16) << 8)
    if tags and image.mode.startswith(("L", "I", "F")) and len(image.getbands()) == 1:
        return from_array(_tiff_values(np.asarray(image), tags))
    if image.mode == "P" and max(tags.get(Tag.ColorMap, [256])) < 256:  # some programs write it in 8 bits, not 16
        image.putpalette(np.reshape(tags[Tag.ColorMap], (3, -1)).T.ravel().tolist())
    return from_pillow(image)


def _open(file: BinaryIO) -> Image.Image:
    try:
        return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        head = file.read(2**16)
    if head.startswith(b"\xff\xd8") and re.search(DEEP_JPEG, head):
        raise InputError("is a JPEG of more than 8 bits, which cannot be read; export it as DICOM, PNG or TIFF")
    if head.startswith((b"\xff\xd8\xff", b"\x89PNG")):
        raise InputError(CUT_SHORT)
    raise InputError("not a JPEG, PNG, TIFF or DICOM image")


def _read_file(image: Image.Image, file: BinaryIO, frame: int) -> Image.Image:
    if frame:
        image.seek(frame)
    elif _has_16_bit_channels(image):
        check_size(*image.size)
        pixels = _both_bytes(file)
        opaque = image.mode == "RGB" or np.asarray(image)[..., 3].min() == 255
        if opaque and (is_grey(pixels) or pixels[outside_marks(pixels)].max() < 2**14):
            return from_array(pixels)
    return read_picture(image)


def _has_16_bit_channels(image: Image.Image) -> bool:
    return (
        image.format in ("PNG", "TIFF") and image.mode in ("RGB", "RGBA") and ";16" in str(getattr(image, "tile", ""))
    )


def _both_bytes(file: BinaryIO) -> np.ndarray:
    """RGB in 16 bits. Pillow gives only each value's high byte, and so the low one when told the wrong byte order."""
    high = np.asarray(ImageOps.exif_transpose(_open(file)))[..., :3]
    image: Any = _open(file)
    has_one_channel = image.tile[0].args == "LA;16B"
    image.tile = [tile._replace(args=_swap_bytes(tile.args)) for tile in image.tile]
    low = np.asarray(ImageOps.exif_transpose(image))
    return high.astype(np.uint16) << 8 | (low[..., 1:2] if has_one_channel else low[..., :3])


def _swap_bytes(layout: Any) -> Any:
    if isinstance(layout, tuple):
        return (_swap_bytes(layout[0]), *layout[1:])
    if layout == "LA;16B":  # Pillow has no counterpart, but a pixel's four bytes can be read as four channels
        return "RGBA"
    is_big_endian = layout.endswith("B") or (layout.endswith("N") and not np.little_endian)
    return layout[:-1] + ("L" if is_big_endian else "B")


def _tiff_values(pixels: np.ndarray, tags: Any) -> np.ndarray:
    """Pillow takes all 8-bit values as unsigned and all 32-bit ones as signed, and inverts only up to 8 bits."""
    bits, kind = tags.get(Tag.BitsPerSample, [1])[0], tags.get(Tag.SampleFormat, [UNSIGNED])[0]
    if (bits, kind) == (8, SIGNED):
        return pixels.view(np.int8)
    if (bits, kind) == (32, UNSIGNED):
        return pixels.view(np.uint32)
    if bits > 8 and tags.get(Tag.PhotometricInterpretation) == WHITE_IS_ZERO:
        return -pixels.astype(np.float64)
    return pixels


def _read_unusual_tiff(file: BinaryIO) -> Image.Image:
    """What Pillow has no mode for, such as 64-bit floats, or signed values where 0 is white."""
    try:
        import tifffile
    except ImportError:
        raise InputError("is an unusual kind of TIFF; `pip install tifffile` to read it") from None
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        check_size(page.imagewidth, page.imagelength)
        is_colour = page.photometric == RGB
        channels = page.samplesperpixel - sum(1 for extra in page.extrasamples if extra)  # apart from alpha
        if not is_colour and (page.photometric not in (WHITE_IS_ZERO, BLACK_IS_ZERO) or channels > 1):
            raise InputError("is a TIFF that is neither grey nor RGB; save one channel of it, or save it as RGB")
        pixels = page.asarray()
        orientation = page.tags.valueof(Tag.Orientation, 1)
    if "S" in page.axes:
        pixels = np.moveaxis(pixels, page.axes.index("S"), -1)[..., : 3 if is_colour else 1]
    image = from_array(-pixels.astype(np.float64) if page.photometric == WHITE_IS_ZERO else pixels)
    image.getexif()[Tag.Orientation] = int(orientation)
    return ImageOps.exif_transpose(image)


def _tiff_headers(file: BinaryIO) -> list[bytes]:
    """For each frame of a TIFF file, a file header that points to it as the first. Other formats have none."""
    header = file.read(16)
    if not header.startswith(TIFF_SIGNATURES):
        return []
    pointer = struct.Struct(("<" if header.startswith(b"II") else ">") + ("Q" if b"+" in header[:4] else "I"))
    size = file.seek(0, io.SEEK_END)
    if size < 2 * pointer.size:
        raise InputError(CUT_SHORT)
    tags = ImageFileDirectory_v2(header[: 2 * pointer.size])
    is_frame = {}
    while tags.next and tags.next not in is_frame:
        offset = file.seek(tags.next)
        tags.load(file)
        if tags.next == offset and not tags.get(Tag.StripOffsets, tags.get(Tag.TileOffsets)):
            raise InputError(CUT_SHORT)
        is_frame[offset] = not tags.get(Tag.NewSubfileType, 0) & THUMBNAIL_OR_MASK
    offsets = [offset for offset in is_frame if is_frame[offset]] or list(is_frame)
    return [header[: pointer.size] + pointer.pack(offset) for offset in offsets]


class _WithHeader:
    """A file whose first bytes read differently."""

    def __init__(self, file: BinaryIO, header: bytes) -> None:
        self.file, self.header = file, header

    def read(self, size: int = -1) -> bytes:
        start = self.file.tell()
        content = self.file.read(size)
        replaced = self.header[start : start + len(content)]
        return replaced + content[len(replaced) :]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.file, name)
