"""DICOM files against PS3.3 C.7.5.1.1.2, C.7.6.3 and C.11."""

import io
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import encaps, uid
from scan_files import dicom, pixels_of

from clinvqa.configuration.errors import InputError
from clinvqa.processing.images import count_frames, read_image

RAMP = np.tile(np.arange(0, 4096, 5, dtype=np.uint16), (8, 1))
RISING = RAMP / RAMP.max() * 255
IMPLICIT, EXPLICIT = uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian
EXAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"


def item(**tags):
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return [dataset]


def table(entries, bits, first=0, packed=False):
    [dataset] = item()
    dataset.add_new("LUTDescriptor", "US", [len(entries) % 2**16, first % 2**16, bits])
    dataset.add_new("LUTData", "OW", np.asarray(entries).astype("u1" if packed else "<u2").tobytes())
    return [dataset]


def edited(content, change):
    scan = pydicom.dcmread(io.BytesIO(content))
    change(scan)
    file = io.BytesIO()
    scan.save_as(file)
    return file.getvalue()


def assert_shows(source, expected):
    np.testing.assert_allclose(pixels_of(source), expected, atol=1.5)


@pytest.mark.parametrize("syntax", [IMPLICIT, EXPLICIT])
@pytest.mark.parametrize("kind", ["ModalityLUTSequence", "VOILUTSequence", "PresentationLUTSequence"])
@pytest.mark.parametrize(("bits", "packed"), [(8, False), (8, True), (10, False), (12, False), (16, False)])
def test_every_kind_of_table_is_applied(syntax, kind, bits, packed):
    entries = np.rint(np.linspace(0, 1, 4096) ** 2 * (2**bits - 1))
    assert_shows(dicom(RAMP, syntax=syntax, **{kind: table(entries, bits, packed=packed)}), RISING**2 / 255)


@pytest.mark.parametrize("syntax", [IMPLICIT, EXPLICIT])
@pytest.mark.parametrize(
    ("pixels", "first", "tags"),
    [
        (RAMP, -1024, {"RescaleSlope": 1, "RescaleIntercept": -1024}),
        (RAMP.astype(np.int16) - 1024, -1024, {}),
        (RAMP + 40_000, 40_000, {}),
        (RAMP.astype(np.int16), 40_000, {"ModalityLUTSequence": table(np.arange(4096) + 40_000, 16)}),
    ],
)
def test_a_tables_first_value_has_the_sign_of_its_input(syntax, pixels, first, tags):
    content = dicom(pixels, syntax=syntax, VOILUTSequence=table(np.arange(2048), 12, first), **tags)
    assert_shows(content, np.minimum(RISING * 2, 255))


def test_a_table_of_65536_entries_spans_all_signed_values():
    entries = np.maximum(np.arange(2**16), 2**15)
    pixels = ((RAMP.astype(int) - 2048) * 16).astype(np.int16)
    assert_shows(dicom(pixels, ModalityLUTSequence=table(entries, 16, -(2**15))), np.maximum(RISING * 2 - 255, 0))


@pytest.mark.parametrize(("function", "width"), [("LINEAR", 1), ("LINEAR", 20), ("LINEAR_EXACT", 20), ("SIGMOID", 500)])
def test_windows_follow_their_function(function, width):
    content = dicom(RAMP, WindowCenter=2000, WindowWidth=width, VOILUTFunction=function)
    expected = pydicom.pixels.apply_windowing(RAMP, pydicom.dcmread(io.BytesIO(content)))
    assert_shows(content, (expected - expected.min()) / np.ptp(expected) * 255)


@pytest.mark.parametrize(("kind", "dtype"), [("Float", "<f4"), ("DoubleFloat", "<f8")])
def test_float_pixels_take_a_narrow_window_and_nan_as_padding(kind, dtype):
    values = RAMP / 2048
    values[:, -3:] = np.nan

    def to_floats(scan):
        del scan.PixelData, scan.BitsStored, scan.HighBit, scan.PixelRepresentation
        scan.BitsAllocated = np.dtype(dtype).itemsize * 8
        scan.update({f"{kind}PixelData": values.astype(dtype).tobytes(), f"{kind}PixelPaddingValue": np.nan})

    content = edited(dicom(RAMP, WindowCenter=0.5, WindowWidth=1), to_floats)
    assert_shows(content, np.nan_to_num(values.clip(0, 1) * 255))


@pytest.mark.parametrize(
    "tags",
    [
        {"WindowCenter": -900, "WindowWidth": 300},
        {"WindowCenter": 9000, "WindowWidth": 300, "VOILUTFunction": "SIGMOID"},
        {"WindowCenter": 2.5, "WindowWidth": 4},  # between the background and all the rest
        {"WindowCenter": 0, "WindowWidth": 0},
        {"WindowCenter": 0, "WindowWidth": 1},
        {"WindowWidth": 300},
        {"WindowCenter": [-900, 2048], "WindowWidth": [300, 4096]},
        {"VOILUTSequence": table([60_000] * 16, 16), "WindowCenter": 2048, "WindowWidth": 4096},
        {"VOILUTSequence": table(np.arange(256), 8, first=5000)},
        {"ModalityLUTSequence": table(np.arange(256), 8, first=5000)},
        {"RescaleSlope": 0, "RescaleIntercept": 0},
    ],
)
def test_a_window_or_table_that_shows_nothing_is_passed_over(tags):
    assert_shows(dicom(RAMP, **tags), RISING)


@pytest.mark.parametrize("tags", [{}, {"WindowCenter": 40, "WindowWidth": 400}, {"PixelPaddingValue": 7}])
def test_a_blank_image_is_read_as_blank(tags):
    assert np.ptp(pixels_of(dicom(np.full((9, 9), 7, np.uint16), **tags))) == 0


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_the_inverse_shape_inverts_once(photometric):
    assert_shows(dicom(RAMP, photometric, PresentationLUTShape="INVERSE"), 255 - RISING)


def test_a_range_of_padding_is_black_in_a_negative_too():
    content = dicom(RAMP, "MONOCHROME1", PixelPaddingValue=2045, PixelPaddingRangeLimit=0)
    assert_shows(content, np.where(RAMP <= 2045, 0, 510 - 2 * RISING))


def test_padding_may_be_stated_without_its_sign_but_not_inside_the_scan():
    signed = RAMP.astype(np.int16) - 2000
    padded = np.where(RAMP == 4095, -2001, signed).astype(np.int16)
    assert_shows(dicom(padded, PixelPaddingValue=2**16 - 2000, PixelPaddingRangeLimit=2**16 - 2001), (RISING % 255))
    assert_shows(dicom(signed, PixelPaddingValue=0), RISING)


def test_ct_without_a_window_shows_soft_tissue_lung_and_metal():
    units = np.array([[-3024, -1000, -700, -100, 40, 60, 1000, 3000]])
    content = dicom((units + 3024).astype(np.uint16), Modality="CT", RescaleSlope=1, RescaleIntercept=-3024)
    padding, air, lung, fat, muscle, liver, bone, metal = pixels_of(content)[0].tolist()
    assert padding == air == 0
    assert np.diff([air, lung, fat, muscle, liver, bone, metal]).min() >= 9
    assert muscle - fat > 60


def test_values_in_the_upper_bits():
    assert_shows(dicom(RAMP << 4, BitsStored=12, HighBit=15, WindowCenter=2048, WindowWidth=4096), RISING)
    assert_shows(dicom(RAMP | (RAMP % 2) << 15, BitsStored=12, HighBit=11), RISING)  # an overlay in the top bit


@pytest.mark.parametrize("dtype", ["u1", "<u2"])
def test_an_8_bit_palette_may_have_many_entries(dtype):
    tags = {}
    for colour, entries in {"Red": np.arange(4096) // 16, "Green": np.zeros(4096), "Blue": np.full(4096, 9)}.items():
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [4096, 0, 8]
        tags[f"{colour}PaletteColorLookupTableData"] = entries.astype(dtype).tobytes()
    assert_shows(dicom(RAMP, "PALETTE COLOR", **tags), np.dstack([RISING, RAMP * 0, RAMP * 0 + 9]))


def test_a_palette_may_come_in_segments():
    tags = {}
    for colour, top in {"Red": 65535, "Green": 0, "Blue": 0}.items():
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [4096, 0, 16]
        tags[f"Segmented{colour}PaletteColorLookupTableData"] = np.array([0, 1, 0, 1, 4095, top], "<u2").tobytes()
    assert_shows(dicom(RAMP, "PALETTE COLOR", **tags), np.dstack([RISING, RAMP * 0, RAMP * 0]))


def test_each_frame_has_its_own_window_in_any_order(tmp_path):
    windows = [item(FrameVOILUTSequence=item(WindowCenter=1024, WindowWidth=2048))[0], item()[0]]
    (tmp_path / "scan").write_bytes(dicom(np.stack([RAMP, RAMP]), PerFrameFunctionalGroupsSequence=windows))
    for _ in range(2):
        assert_shows(f"{tmp_path}/scan#0", np.minimum(RISING * 2, 255))
        assert_shows(f"{tmp_path}/scan#1", RISING)


@pytest.mark.parametrize(("fragments", "has_offsets"), [(1, False), (1, True), (3, False), (3, True)])
def test_compressed_frames_are_found_however_they_are_cut_up(fragments, has_offsets):
    def cut_up(scan):
        frames = list(encaps.generate_frames(scan.PixelData, number_of_frames=2))
        scan.PixelData = encaps.encapsulate(frames, fragments, has_offsets)

    tall = np.tile(RAMP, (5, 1))
    content = edited(dicom(np.stack([tall, 4095 - tall]), syntax=uid.JPEG2000Lossless), cut_up)
    np.testing.assert_allclose(pixels_of(content, 0)[:8], RISING, atol=0.51)
    np.testing.assert_allclose(pixels_of(content, 1)[:8], 255 - RISING, atol=0.51)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("syntax", [IMPLICIT, EXPLICIT, uid.RLELossless, uid.DeflatedExplicitVRLittleEndian])
@pytest.mark.parametrize("frames", [1, 2])
def test_a_file_that_is_cut_anywhere_is_refused_as_such(syntax, frames):
    content = dicom(np.stack([RAMP[:2, :9]] * frames).squeeze(), syntax=syntax)
    for end in range(132, len(content) - 8, 3):
        with pytest.raises(InputError, match=r"is cut short.*copy or export it again"):
            read_image(content[:end], frames - 1)


@pytest.mark.skipif(find_spec("libjpeg"), reason="the decoder is installed")
def test_12_bit_jpeg_names_the_package_that_reads_it():
    with pytest.raises(InputError, match=r"12-bit JPEG.*pip install pylibjpeg pylibjpeg-libjpeg"):
        read_image(EXAMPLES / "JPGExtended.dcm")
    jpeg = next(encaps.generate_frames(pydicom.dcmread(EXAMPLES / "JPGExtended.dcm").PixelData, number_of_frames=1))
    with pytest.raises(InputError, match="JPEG of more than 8 bits"):
        read_image(jpeg)


def test_a_report_is_not_called_damaged():
    with pytest.raises(InputError, match="without an image"):
        read_image(EXAMPLES / "test-SR.dcm")


def test_real_files_show_many_grey_levels(real_data):
    files = sorted((real_data / "dicom").rglob("*.dcm"))
    assert files
    for file in files:
        assert len(np.unique(pixels_of(file, count_frames(file) // 2))) > 10, file.name
