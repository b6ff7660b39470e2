"""Padding, hot pixels and writing leave the rest of a scan as it was, and findings stand out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw, ImageFont
from scan_files import dicom, encoded, pixels_of, tiff

ROWS, COLUMNS = np.mgrid[:128, :128]
RADIUS = np.hypot(ROWS - 63.5, COLUMNS - 63.5)
CORNERS = RADIUS > 64
SCAN = (1000 * np.exp(-((RADIUS / 35) ** 2)) + np.random.default_rng(0).integers(0, 30, RADIUS.shape)).astype(np.uint16)
FORMS = {
    "PNG": encoded,
    "float TIFF": lambda scan: tiff(scan.astype(np.float32) / 7),
    "grey as 16-bit RGB": lambda scan: tiff(np.stack([scan] * 3, axis=2)),
    "array": lambda scan: scan,
    "DICOM": dicom,
    "MONOCHROME1": lambda scan: dicom(65535 - scan, "MONOCHROME1"),
    "wide window": lambda scan: dicom(scan, WindowCenter=32768, WindowWidth=65536),
}


def writing(size, smooth=False):
    layer = Image.new("L", SCAN.shape)
    draw = ImageDraw.Draw(layer)
    draw.fontmode = "L" if smooth else "1"
    draw.text((2, 2), "DOE 120 kV", fill=255, font=ImageFont.load_default(size), stroke_width=size // 20)
    return np.asarray(layer) / 255


def spots(*places, side=1):
    cover = np.zeros(SCAN.shape)
    for row, column in places:
        cover[row : row + side, column : column + side] = 1
    return cover


def covered(cover, value):
    return np.rint(SCAN * (1 - cover) + value * cover).astype(np.uint16)


MARKS = {
    "hot pixel": (spots((30, 40)), 65535),
    "warm pixel": (spots((0, 0)), 2000),
    "hot pixels of many values": (spots(*[(9 * n, 7 * n) for n in range(6)]), 3000 + ROWS * 1000),
    "hot cluster": (spots((30, 40), side=3), 65535),
    "hot column": (COLUMNS == 20, 65535),
    "text": (writing(11), 65535),
    "text in 12 bits": (writing(11), 4095),
    "text in 11 bits": (writing(11), 2047),
    "bold text": (writing(22) > 0.5, 2047),
    "smoothed text in 11 bits": (writing(22, smooth=True), 2047),
    "smoothed text": (writing(12, smooth=True), 65535),
    "smoothed bold text": (writing(22, smooth=True), 65535),
    "text and a hotter pixel": (np.maximum(writing(22) > 0.5, spots((100, 9))), np.where(ROWS == 100, 65535, 2047)),
    "white padding": (CORNERS, 65535),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("mark", MARKS)
def test_bright_marks_leave_the_scan_as_it_was(form, mark):
    cover, value = MARKS[mark]
    shown = pixels_of(FORMS[form](covered(cover, value))).astype(int)
    rest = SCAN[cover == 0]
    np.testing.assert_allclose(shown[cover == 0], (rest - rest.min()) / np.ptp(rest) * 255, atol=1.5)
    assert shown[cover == 1].min() == 255


@pytest.mark.parametrize("side", [1, 2, 3, 6, 12])
@pytest.mark.parametrize("value", [1300, 2000, 4000, 30000])
def test_a_bright_finding_stays_the_brightest_thing(side, value):
    finding = spots((61, 62), side=side) == 1
    shown = pixels_of(encoded(covered(finding, value + ROWS % 3))).astype(int)
    margin = shown[finding].min() - shown[~finding].max()
    assert margin > (40 if side > 1 and value <= 4000 else 0)


def test_a_cluster_of_calcifications_keeps_its_contrast():
    cluster = spots(*[(row, column) for row in (20, 27, 33) for column in (30, 36, 44)], side=2) == 1
    shown = pixels_of(covered(cluster, 4000 + 3 * ROWS + COLUMNS))
    assert shown[cluster].min() > 3 * int(shown[~cluster].max())


@pytest.mark.parametrize("mark", ["hot pixel", "text"])
def test_a_finding_keeps_its_contrast_beside_a_mark(mark):
    cover, value = MARKS[mark]
    scan = covered(spots((90, 90), side=3), 4000)
    np.testing.assert_allclose(
        pixels_of(np.where(cover, value, scan))[cover == 0], pixels_of(scan)[cover == 0] * 1.0, atol=1
    )


@pytest.mark.filterwarnings("error")
@given(arrays(np.int16, st.tuples(st.integers(1, 24), st.integers(1, 24))))
def test_brighter_values_are_never_shown_darker(scan):
    for source in (scan, dicom(scan, Modality="CT")):
        shown = pixels_of(source).ravel()[scan.argsort(axis=None)].astype(int)
        assert (np.diff(shown) >= 0).all()
    assert (np.ptp(pixels_of(scan)) == 0) == (scan.min() == scan.max())


def test_a_hot_lesion_stands_out_from_an_anatomy_that_still_shows():
    distance = np.hypot(ROWS - 30, COLUMNS - 40)
    shown = pixels_of(SCAN + 50_000 * np.exp(-(distance**2) / 4))
    assert shown[distance < 2].min() == 255
    assert 50 < shown[distance > 8].max() < 128


def test_a_clean_scan_is_stretched_over_its_whole_range():
    sparse = np.where(RADIUS < 9, SCAN * 20, SCAN // 10)
    noise = np.random.default_rng(0).normal(0, 300, (20, 64, 64)).round()
    for scan in (SCAN, sparse, *noise):
        np.testing.assert_allclose(pixels_of(scan), (scan - scan.min()) / np.ptp(scan) * 255, atol=0.501)


def test_an_8_bit_image_and_its_copies_keep_their_hot_pixels():
    dim = (covered(spots((30, 40)), 255 * 32) // 32).astype(np.uint8)
    for source in (encoded(dim), encoded(dim.astype(np.uint16) * 257), dim / 255, dicom(dim)):
        np.testing.assert_array_equal(pixels_of(source), dim)


@pytest.mark.parametrize("value", [-1500, -2000, -3024, -32768])
@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("tags", [{}, {"Modality": "CT"}, {"WindowCenter": 0, "WindowWidth": 9000}])
def test_padding_is_black_and_outside_the_range(value, declared, tags):
    units = SCAN.astype(np.int16) * 2 - 1000
    declaration = {"PixelPaddingValue": value} if declared else {}
    shown = pixels_of(dicom(np.where(CORNERS, value, units), **tags, **declaration))
    np.testing.assert_array_equal(shown, pixels_of(dicom(np.where(CORNERS, units[~CORNERS].min(), units), **tags)))


def test_padding_may_fill_most_of_the_image_and_have_a_blurred_edge():
    padded = np.where(RADIUS > 30, -32768, SCAN.astype(np.int16))
    blurred = np.where((RADIUS > 30) & (RADIUS < 31), -250 * ROWS, padded)
    for scan in (padded, blurred):
        inside = pixels_of(scan)[RADIUS < 27]
        assert inside.min() < 70
        assert inside.max() == 255
