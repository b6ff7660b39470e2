"""From a DICOM file's stored values to what a viewer shows, as PS3.3 C.7.5.1.1.2, C.7.6.3 and C.11 lay down.

The tables and windows are applied here because pydicom wraps around in 8-bit tables of more than 256 entries, refuses
12-bit ones and float pixels, and takes a table's first value as unsigned where the rescale makes it signed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..configuration.errors import InputError
from .marks import find_marks
from .pixels import check_finite, from_array, stretch

LEAST_SHOWN = 0.001  # the share of a scan's pixels that a window or table must tell from the others
BELOW_AIR = -1200  # Hounsfield units; air is -1000, and its noise does not reach this far
# For CT without a window, from Hounsfield units to brightness. The soft-tissue window (centre 40, width 400) gets
# most grey levels. The rest keep lung apart from air, and metal apart from bone.
CT_CURVE = ([-1000, -160, 240, 3071], [0, 0.12, 0.88, 1])


def import_pydicom() -> Any:
    try:
        import pydicom
    except ImportError:
        raise InputError("is a DICOM file; `pip install pydicom` to read it") from None
    return pydicom


class Table(NamedTuple):
    first: int  # the value that gets the first entry, as 16 bits without a sign
    entries: np.ndarray
    bits: int

    def look_up(self, values: np.ndarray, may_be_negative: bool) -> np.ndarray:
        # Files in Implicit VR do not say whether the first value has a sign (C.11.2.1.1).
        is_negative = self.first >= 2**15 and (may_be_negative or self.first > values.max())
        first = self.first - 2**16 if is_negative else self.first
        places = np.rint(values.astype(np.float64) - first).clip(0, len(self.entries) - 1)
        return self.entries[places.astype(np.intp)]


class Window(NamedTuple):
    centre: float
    width: float  # 0 makes a threshold
    is_sigmoid: bool

    def apply(self, values: np.ndarray) -> np.ndarray:
        if self.width == 0:
            return (values > self.centre).astype(np.float64)
        offsets = (values - self.centre) / self.width
        return (1 + np.tanh(2 * offsets)) / 2 if self.is_sigmoid else (offsets + 0.5).clip(0, 1)

    def misses(self, values: np.ndarray) -> bool:
        reach = self.width if self.is_sigmoid else self.width / 2
        return self.width > 0 and np.mean(abs(values - self.centre) < reach) < LEAST_SHOWN


@dataclass
class Display:
    """What a header says about showing one frame."""

    palette: Sequence[Table]
    padding: Sequence[float]  # one stored value, or the two ends of a range
    modality_tables: Sequence[Table]
    slope: float
    intercept: float
    in_hounsfield_units: bool
    voi_tables: Sequence[Table]
    windows: Sequence[Window]
    presentation_tables: Sequence[Table]
    inverted: bool


def show(pixels: np.ndarray, display: Display) -> Image.Image:
    if display.palette:
        colours = np.stack([table.look_up(pixels, pixels.dtype.kind == "i") for table in display.palette], axis=2)
        is_16_bit = max(table.entries.max() for table in display.palette) > 255  # whatever the descriptor says
        return from_array((colours >> 8 if is_16_bit else colours).astype(np.uint8))
    if pixels.ndim == 3:
        return from_array(pixels)

    padding = _declared_padding(pixels, display.padding)
    if padding.all():
        return Image.new("L", pixels.shape[::-1])
    if pixels.dtype.kind == "f":
        pixels = np.where(padding, 0, pixels)  # padding may be NaN
        check_finite(pixels)
    values = _modality_values(pixels, display)
    if display.in_hounsfield_units:
        padding = padding | (values < BELOW_AIR)
    if padding.all() or np.ptp(values[~padding]) == 0:  # the outline is all that there is to see
        padding = np.zeros_like(padding)

    marks = find_marks(-values if display.inverted else values, padding)
    scan = ~(padding | marks.dark | marks.bright)
    may_be_negative = not display.modality_tables and (pixels.dtype.kind != "u" or display.intercept < 0)
    views = _views(values, scan, display, may_be_negative)
    shown = next((view for view in views if _has_contrast(view[scan])), values)
    if shown is not values:  # a view has a place for a flat background that could be air, or a lack of signal
        scan = scan | (marks.dark & (values >= BELOW_AIR))
    for table in display.presentation_tables:
        fractions = np.interp(shown, [values[scan].min(), values[scan].max()], [0, 1]) if shown is values else shown
        shown = table.look_up(fractions * (len(table.entries) - 1), may_be_negative=False)
    if display.inverted:
        shown = -shown.astype(np.float64)
    return stretch(np.where(padding, shown[scan].min(), shown) if padding.any() else shown, scan)


def _declared_padding(pixels: np.ndarray, ends: Sequence[float]) -> np.ndarray:
    if not ends:
        return np.zeros(pixels.shape, bool)
    # The cast gives a value the pixels' sign, since files often state -2000 as 63536.
    low, high = np.sort(np.array(ends).astype(pixels.dtype))[[0, -1]]
    padding = np.isnan(pixels) if np.isnan(low) else (pixels >= low) & (pixels <= high)
    rest = pixels[~padding]
    # Padding lies outside the scan's range. Some scanners declare 0 all the same, which in CT is water.
    if rest.size and min(np.mean(rest < low), np.mean(rest > high)) > 0.01:
        return np.zeros_like(padding)
    return padding


def _modality_values(pixels: np.ndarray, display: Display) -> np.ndarray:
    for table in display.modality_tables:
        values = table.look_up(pixels, pixels.dtype.kind == "i")
        if values.min() < values.max():
            return values.astype(np.float64)
    return pixels.astype(np.float64) * display.slope + display.intercept


def _views(values: np.ndarray, scan: np.ndarray, display: Display, may_be_negative: bool) -> Iterator[np.ndarray]:
    """The ways to show the values, each from 0 to 1, with the preferred one first."""
    for table in display.voi_tables:
        yield table.look_up(values, may_be_negative) / (2**table.bits - 1)
    for window in display.windows:
        if not window.misses(values[scan]):
            yield window.apply(values)
    if display.in_hounsfield_units:
        yield np.interp(values, *CT_CURVE)


def _has_contrast(shown: np.ndarray) -> bool:
    return min(np.mean(shown > shown.min()), np.mean(shown < shown.max())) >= LEAST_SHOWN


def display_of(header: Any, frame: int) -> Display:
    modality = _settings(header, frame, "PixelValueTransformationSequence")
    voi = _settings(header, frame, "FrameVOILUTSequence")
    intercept = float(modality.get("RescaleIntercept") or 0)
    return Display(
        palette=_palette(header) if header.PhotometricInterpretation == "PALETTE COLOR" else [],
        padding=[
            number
            for kind in ("", "Float", "DoubleFloat")
            for end in ("Value", "RangeLimit")
            for number in _numbers(header.get(f"{kind}PixelPadding{end}"))
        ],
        modality_tables=_tables(modality, "ModalityLUTSequence"),
        slope=float(modality.get("RescaleSlope") or 1),
        intercept=intercept,
        in_hounsfield_units=(
            header.get("Modality") == "CT"
            and (modality.get("RescaleType") or "HU") == "HU"
            and "LOCALIZER" not in (header.get("ImageType") or [])
            and (intercept < 0 or header.get("PixelRepresentation") == 1)  # a screenshot has no place for air
        ),
        voi_tables=_tables(voi, "VOILUTSequence"),
        windows=list(_windows(voi, has_float_pixels="BitsStored" not in header)),
        presentation_tables=_tables(header, "PresentationLUTSequence")[:1],
        # Radiographs state both, and mean one inversion.
        inverted=header.PhotometricInterpretation == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE",
    )


def _settings(header: Any, frame: int, name: str) -> Any:
    """Enhanced multi-frame files keep rescale and window in a group for each frame, or in one for all."""
    per_frame = header.get("PerFrameFunctionalGroupsSequence") or []
    shared = header.get("SharedFunctionalGroupsSequence") or []
    for group in [*per_frame[frame : frame + 1], *shared]:
        if group.get(name):
            return group.get(name)[0]
    return header


def _windows(settings: Any, has_float_pixels: bool) -> Iterator[Window]:
    function = (settings.get("VOILUTFunction") or "LINEAR").upper()
    centres, widths = _numbers(settings.get("WindowCenter")), _numbers(settings.get("WindowWidth"))
    for centre, width in zip(centres, widths, strict=False):
        if function == "LINEAR" and width >= 1 and not has_float_pixels:  # its formula counts whole numbers
            yield Window(centre - 0.5, width - 1, is_sigmoid=False)
        elif width > 0:
            yield Window(centre, width, is_sigmoid=function == "SIGMOID")


def _numbers(value: Any) -> list[Any]:
    """An element's values, of which it may have none, one or several."""
    values = value if isinstance(value, Sequence) and not isinstance(value, str | bytes) else [value]
    return [number for number in values if isinstance(number, int | float)]


def _tables(settings: Any, name: str) -> list[Table]:
    items = [item for item in settings.get(name) or [] if item.get("LUTDescriptor") and item.get("LUTData")]
    return [_table(item, item.LUTDescriptor, item.LUTData) for item in items]


def _table(owner: Any, descriptor: Sequence[int], data: Any) -> Table:
    count, first, bits = (number % 2**16 for number in descriptor)
    count = count or 2**16
    if isinstance(data, bytes):
        _, is_little_endian = owner.original_encoding
        words = np.frombuffer(data, "<u2" if is_little_endian else ">u2")
    else:
        words = np.atleast_1d(data)
    # Entries of 8 bits come two to a word, or one (C.7.6.3.1.5, C.11.1.1.1).
    is_packed = bits <= 8 and len(words) < count
    entries = words.astype("<u2").view(np.uint8 if is_packed else "<u2")
    return Table(first, entries[:count], bits)


def _palette(header: Any) -> list[Table]:
    descriptor = header.RedPaletteColorLookupTableDescriptor
    if "RedPaletteColorLookupTableData" in header:
        names = [f"{colour}PaletteColorLookupTableData" for colour in ("Red", "Green", "Blue")]
        return [_table(header, descriptor, header.get(name)) for name in names]
    values = np.arange(descriptor[0] or 2**16) + descriptor[1]
    colours = import_pydicom().pixels.apply_color_lut(values, header)  # expands a palette that comes in segments
    return [Table(descriptor[1] % 2**16, colours[:, channel], descriptor[2]) for channel in range(3)]
