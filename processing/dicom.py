"""Finding and decoding the frames of a DICOM file. pydicom is needed only once such a file is opened."""

import io
import struct
import threading
import zlib
from importlib.util import find_spec
from itertools import accumulate, pairwise
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from ..configuration.errors import InputError
from .dicom_display import display_of, import_pydicom, show
from .pixels import CUT_SHORT, check_size

PIXEL_ELEMENTS = {(0x7FE0, 0x10): "PixelData", (0x7FE0, 8): "FloatPixelData", (0x7FE0, 9): "DoubleFloatPixelData"}
EMPTY_OFFSET_TABLE = b"\xfe\xff\x00\xe0\0\0\0\0"
END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0"
EXPORT_AGAIN = "export the scan again without compression"


def is_dicom(head: bytes) -> bool:
    """Whether a file that starts so is DICOM: by its mark, or by its first tag where the preamble is missing."""
    return head[128:132] == b"DICM" or head[:2] in (b"\x02\x00", b"\x08\x00")


class DicomIndex:
    """A file's header and the places of its frames, so that reading one frame touches no other."""

    def __init__(self, file: BinaryIO) -> None:
        pydicom = import_pydicom()
        try:
            self.header = header = pydicom.dcmread(file, force=True, stop_before_pixels=True)
        except (EOFError, OSError, struct.error, zlib.error, pydicom.errors.BytesLengthException):
            raise InputError(CUT_SHORT) from None
        if len(header) == 0:
            raise InputError(CUT_SHORT)
        self.syntax = header.file_meta.get("TransferSyntaxUID") or pydicom.uid.ImplicitVRLittleEndian
        self.decoder = _decoder_for(self.syntax)
        # A deflated file cannot be read in parts. pydicom has inflated it, and stopped at the pixels of that copy.
        self.inflated = header.buffer.getvalue() if self.syntax.is_deflated else None
        if self.inflated is not None:
            file = io.BytesIO(self.inflated)
            file.seek(header.buffer.tell())
        element, length = _read_pixel_element(file, header, self.syntax.is_little_endian)
        check_size(header.Columns, header.Rows)
        self.count = int(header.get("NumberOfFrames") or 1)
        self.start = file.tell()
        self.options = pydicom.pixels.as_pixel_options(header, **element)
        self.lock = threading.Lock()  # pydicom parses each element when it is first used

        self.spans = []
        self.low_bits = 0
        if self.syntax.is_encapsulated:
            self.spans = _frame_spans(file, self.count)
            self.options.update(number_of_frames=1, extended_offsets=None)
        elif min(length, file.seek(0, io.SEEK_END) - self.start) < pydicom.pixels.utils.get_expected_length(header):
            raise InputError(CUT_SHORT)
        elif header.get("HighBit") and header.BitsStored <= header.HighBit < header.BitsAllocated:
            # Old files may keep their values in the upper bits, and pydicom takes the lower ones.
            self.low_bits = header.HighBit + 1 - header.BitsStored
            self.options.update(bits_stored=header.HighBit + 1)

    def read(self, file: BinaryIO, frame: int) -> Image.Image:
        pixels = self._decode(file if self.inflated is None else io.BytesIO(self.inflated), frame)
        with self.lock:
            display = display_of(self.header, frame)
        return show(pixels, display)

    def _decode(self, file: BinaryIO, frame: int) -> np.ndarray:
        if not self.spans:
            file.seek(self.start)
            pixels, _ = self.decoder.as_array(file, index=frame, **self.options)
            return pixels >> self.low_bits if self.low_bits else pixels
        start, end = self.spans[frame]
        file.seek(start)
        try:
            pixels, _ = self.decoder.as_array(EMPTY_OFFSET_TABLE + file.read(end - start), index=0, **self.options)
        except RuntimeError as error:  # every decoder has failed
            if self.syntax == import_pydicom().uid.JPEGExtended12Bit and not find_spec("libjpeg"):
                raise InputError(
                    "is compressed as 12-bit JPEG, which needs one more package; "
                    f"run `pip install pylibjpeg pylibjpeg-libjpeg`, or {EXPORT_AGAIN}"
                ) from error
            raise InputError(f"has compressed pixels that are damaged or of a rare kind; {EXPORT_AGAIN}") from error
        return pixels


def _decoder_for(syntax: Any) -> Any:
    pydicom = import_pydicom()
    if syntax in pydicom.uid.MPEGTransferSyntaxes:
        raise InputError("is a DICOM video; export it as an MP4 file, or export single frames")
    try:
        decoder = pydicom.pixels.get_decoder(syntax)
    except NotImplementedError:
        raise InputError(f"is stored in a way that cannot be read ({syntax.name}); {EXPORT_AGAIN}") from None
    if not decoder.is_available:
        raise InputError(
            "is compressed in a way that needs more packages; "
            f"run `pip install python-gdcm pylibjpeg pylibjpeg-openjpeg`, or {EXPORT_AGAIN}"
        )
    return decoder


def _read_pixel_element(file: BinaryIO, header: Any, is_little_endian: bool) -> tuple[dict[str, str], int]:
    """Step over what precedes the pixels. Returns what the decoder needs to know of it, and the pixels' length."""
    order = "<" if is_little_endian else ">"
    start = file.read(8)
    if len(start) < 8 or "Rows" not in header:
        kind = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
        if kind and "Image Storage" in kind.name:
            raise InputError(CUT_SHORT)
        raise InputError(
            "is a DICOM file without an image, such as a report or an index; choose one of the scan's files"
        )
    element = {"pixel_keyword": PIXEL_ELEMENTS[struct.unpack(f"{order}HH", start[:4])]}
    length = start[4:]
    if start[4:6] in (b"OB", b"OW", b"OF", b"OD", b"UN") and start[6:] == b"\0\0":
        element["pixel_vr"], length = start[4:6].decode(), file.read(4)
    return element, int.from_bytes(length, "little" if is_little_endian else "big")


def _frame_spans(file: BinaryIO, count: int) -> list[tuple[int, int]]:
    """Where each compressed frame starts and ends. Some decoders would fill the rest of a cut frame with grey."""
    encaps = import_pydicom().encaps
    start = file.tell()
    try:
        encaps.parse_basic_offsets(file)
        _, bounds = encaps.parse_fragments(file)
        file.seek(bounds[-1] + 4)
    except (ValueError, IndexError, struct.error):
        raise InputError(CUT_SHORT) from None
    bounds.append(file.seek(int.from_bytes(file.read(4), "little"), io.SEEK_CUR))
    if file.read(4) != END_OF_FRAGMENTS or len(bounds) <= count:
        raise InputError(CUT_SHORT)
    if count == 1:
        return [(bounds[0], bounds[-1])]
    if len(bounds) > count + 1:  # frames in several fragments
        file.seek(start)
        sizes = [len(fragments) for fragments in encaps.generate_fragmented_frames(file, number_of_frames=count)]
        bounds = [bounds[first] for first in accumulate(sizes, initial=0)]
    return list(pairwise(bounds))
