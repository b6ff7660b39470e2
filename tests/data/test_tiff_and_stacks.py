"""The TIFF tags that say what a value means, and files of many frames."""

import io
import sys
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image
from pydicom import uid
from scan_files import dicom, encoded, pixels_of, tiff

from clinvqa.configuration.errors import InputError
from clinvqa.processing.images import count_frames, read_image

RAMP = np.tile(np.arange(256), (8, 1))


def spanning(dtype):
    """The ramp over the whole range of a type."""
    if np.dtype(dtype).kind == "f":
        return (RAMP - 100).astype(dtype)
    limits = np.iinfo(dtype)
    return (RAMP * ((limits.max - limits.min) // 255) + limits.min).astype(dtype)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    "options", [{}, {"byteorder": ">"}, {"compression": "zlib", "byteorder": ">"}, {"bigtiff": True}]
)
def test_sign_and_photometric_interpretation_are_obeyed(dtype, options):
    np.testing.assert_array_equal(pixels_of(tiff(spanning(dtype), photometric="minisblack", **options)), RAMP)
    np.testing.assert_array_equal(pixels_of(tiff(spanning(dtype), photometric="miniswhite", **options)), 255 - RAMP)


def test_an_opened_tiff_keeps_its_tags():
    image = Image.open(io.BytesIO(tiff(spanning("u2"), photometric="miniswhite")))
    for _ in range(2):
        np.testing.assert_array_equal(pixels_of(image), 255 - RAMP)


@pytest.mark.parametrize("dtype", ["u2", "f8"])
def test_orientation_is_obeyed(dtype):
    np.testing.assert_array_equal(pixels_of(tiff(np.rot90(spanning(dtype)), extratags=[(274, "H", 1, 6)])), RAMP)


@pytest.mark.parametrize("scale", [1, 257])
def test_a_colour_map_may_have_8_or_16_bits(scale):
    colours = np.stack([RAMP[0], 255 - RAMP[0], RAMP[0] // 2])
    content = tiff(RAMP.astype("u1"), photometric="palette", colormap=(colours * scale).astype("u2"))
    np.testing.assert_array_equal(pixels_of(content)[0], colours.T)


@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "zlib"}, {"planarconfig": "separate"}])
@pytest.mark.parametrize("scale", [4, 16, 257])
def test_16_bit_colour_keeps_its_levels(options, scale):
    colours = np.dstack([RAMP, 255 - RAMP, RAMP // 2])
    stored = np.moveaxis(colours, 2, 0) if "planarconfig" in options else colours
    np.testing.assert_array_equal(pixels_of(tiff((stored * scale).astype("u2"), photometric="rgb", **options)), colours)


@pytest.mark.parametrize(("layout", "channels"), [("rgb48be", "ggg"), ("rgba64be", "ggga"), ("ya16be", "ga")])
def test_12_bit_grey_keeps_its_levels_in_any_png(layout, channels):
    pixels = np.dstack([RAMP * 16 if channel == "g" else RAMP * 0 + 65535 for channel in channels]).astype(">u2")
    codec = av.CodecContext.create("png", "w")
    codec.height, codec.width, codec.pix_fmt = *RAMP.shape, layout
    frame = av.VideoFrame(codec.width, codec.height, layout)
    frame.planes[0].update(pixels.tobytes())
    [packet] = codec.encode(frame)
    np.testing.assert_array_equal(pixels_of(bytes(packet)), RAMP)


def test_a_thumbnail_is_not_a_frame():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(RAMP[::4, ::4].astype("u1"), subfiletype=1)
        writer.write(RAMP.astype("u1"))
    np.testing.assert_array_equal(pixels_of(file), RAMP)


def test_channels_that_are_not_colours_are_refused():
    with pytest.raises(InputError, match="neither grey nor RGB"):
        read_image(tiff(np.dstack([spanning("u2")] * 5), photometric="minisblack", planarconfig="contig"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "content", [tiff(spanning("u2")), encoded(spanning("u2"), "TIFF", compression="tiff_lzw")], ids=["raw", "LZW"]
)
def test_a_cut_tiff_is_refused_as_such(content):
    for end in (6, 20, len(content) // 2):
        with pytest.raises(InputError, match="is cut short"):
            read_image(content[:end])


def numbered(count):
    """Frames that each have one white pixel, at their own number."""
    return np.eye(count, 256, dtype=np.uint8).reshape(count, 16, 16)


def enhanced(frames, **options):
    groups = [pydicom.Dataset() for _ in frames]
    for group in groups:
        group.FrameVOILUTSequence = [pydicom.Dataset()]
        group.FrameVOILUTSequence[0].update({"WindowCenter": 1, "WindowWidth": 9})
    return dicom(frames, PerFrameFunctionalGroupsSequence=groups, **options)


def lzw(frames):
    first, *others = map(Image.fromarray, frames)
    return encoded(first, "TIFF", save_all=True, append_images=others, compression="tiff_lzw")


STACKS = {
    "TIFF": tiff,
    "BigTIFF of doubles": lambda frames: tiff(frames.astype("f8"), bigtiff=True),
    "LZW": lzw,
    "DICOM": enhanced,
    "RLE": lambda frames: enhanced(frames, syntax=uid.RLELossless),
    "deflated": lambda frames: enhanced(frames, syntax=uid.DeflatedExplicitVRLittleEndian),
}


def calls_to_read(reference):
    """A measure of work that does not depend on how busy the machine is."""
    calls = []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        read_image(reference)
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.parametrize("kind", STACKS)
def test_a_frame_of_a_long_stack_costs_what_one_of_a_short_stack_does(tmp_path, kind):
    costs = []
    for count in (10, 100):
        path = tmp_path / f"{count}"
        path.write_bytes(STACKS[kind](numbered(count)))
        with ThreadPoolExecutor(4) as pool:
            frames = list(pool.map(pixels_of, [f"{path}#{frame}" for frame in range(count)]))
        np.testing.assert_array_equal(frames, numbered(count) * 255)
        assert count_frames(path) == count
        costs.append(calls_to_read(f"{path}#{count - 1}"))
    assert costs[1] < 1.2 * costs[0]


@pytest.mark.parametrize("kind", ["TIFF", "DICOM"])
def test_a_stack_that_is_replaced_is_read_anew(tmp_path, kind):
    for count in (5, 9):
        (tmp_path / "stack").write_bytes(STACKS[kind](numbered(count)))
        assert pixels_of(tmp_path / "stack", count - 1).argmax() == count - 1
