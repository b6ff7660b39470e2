"""DICOM files, shown as a viewer shows them. pydicom is needed only once such a file is opened."""

from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from ..configuration.errors import InputError
from .pixels import check_size, choose_frame, from_array


def is_dicom(head: bytes) -> bool:
    """Whether a file that starts so is DICOM: by its mark, or by its first tag where the preamble is missing."""
    return head[128:132] == b"DICM" or head[:2] in (b"\x02\x00", b"\x08\x00")


def _pydicom() -> Any:
    try:
        import pydicom
    except ImportError:
        raise InputError("is a DICOM file; `pip install pydicom` to read it") from None
    return pydicom


def count_dicom_frames(file: BinaryIO) -> int:
    return int(_pydicom().dcmread(file, force=True, stop_before_pixels=True).get("NumberOfFrames") or 1)


def read_dicom(file: BinaryIO, frame: int | None) -> Image.Image:
    pydicom = _pydicom()
    scan = pydicom.dcmread(file, force=True, defer_size="1 MB")
    if "Rows" not in scan:
        raise InputError("is a DICOM file without an image")
    check_size(scan.Columns, scan.Rows)
    count = int(scan.get("NumberOfFrames") or 1)
    index = choose_frame(frame, count)
    if count > 1 and "TransferSyntaxUID" in scan.file_meta and not scan.file_meta.TransferSyntaxUID.is_deflated:
        pixels = pydicom.pixels.pixel_array(file, index=index)  # reads one frame, not the whole volume
    else:
        scan.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
        pixels = pydicom.pixels.pixel_array(scan, index=index)

    if scan.PhotometricInterpretation == "PALETTE COLOR":
        colours = pydicom.pixels.apply_color_lut(pixels, scan)
        return from_array((colours >> 8 if colours.max() > 255 else colours).astype(np.uint8))
    if pixels.ndim == 3:
        return from_array(pixels)
    _adopt_frame_settings(scan, index)
    values = pydicom.pixels.apply_modality_lut(pixels, scan)
    if scan.get("VOILUTSequence"):
        values = pydicom.pixels.apply_voi_lut(np.rint(values).astype(np.int64), scan)
    elif scan.get("WindowWidth"):
        values = pydicom.pixels.apply_voi_lut(values, scan)
    return from_array(-values.astype(np.float64) if scan.PhotometricInterpretation == "MONOCHROME1" else values)


def _adopt_frame_settings(scan: Any, index: int) -> None:
    """Enhanced multi-frame files keep rescale and window in functional groups, where pydicom does not look."""
    shared = scan.get("SharedFunctionalGroupsSequence") or []
    per_frame = scan.get("PerFrameFunctionalGroupsSequence") or []
    for group in [*shared, *per_frame[index : index + 1]]:
        for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
            if group.get(name):
                scan.update(group.get(name)[0])
    for name in ("RescaleSlope", "RescaleIntercept", "VOILUTFunction"):
        if name in scan and scan[name].is_empty:
            del scan[name]
