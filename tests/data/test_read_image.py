import base64
import io
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import av
import gdcm
import numpy as np
import pydicom
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pydicom import uid
from scan_files import dicom, encoded, pixels_of

from clinvqa.configuration.errors import InputError
from clinvqa.processing.images import count_frames, read_image

SCAN = np.random.default_rng(0).integers(30, 201, (40, 48), dtype=np.uint8)  # does not span 0..255
DEEP = SCAN.astype(np.uint16) * 16
COLOUR = np.random.default_rng(1).integers(0, 256, (40, 48, 3), dtype=np.uint8)
EXPECTED = np.floor((SCAN - 30.0) * 1.5 + 0.5)


def without_preamble(content):
    scan = pydicom.dcmread(io.BytesIO(content))
    file = io.BytesIO()
    pydicom.Dataset(dict(scan.items())).save_as(file, implicit_vr=True)
    return file.getvalue()


SAME_SCAN = {
    "8-bit PNG": lambda: encoded(SCAN),
    "16-bit PNG": lambda: encoded(SCAN.astype(np.uint16) * 257),
    "12 bits in a 16-bit PNG": lambda: encoded(DEEP),
    "16-bit TIFF": lambda: encoded(DEEP, "TIFF"),
    "float TIFF": lambda: encoded(SCAN.astype(np.float32) / 256, "TIFF"),
    "grey as RGB": lambda: encoded(np.stack([SCAN] * 3, axis=2)),
    "palette": lambda: encoded(Image.fromarray(SCAN).convert("P")),
    "opaque alpha": lambda: encoded(Image.fromarray(SCAN).convert("LA")),
    "16-bit PIL image": lambda: Image.fromarray(DEEP),
    "array": lambda: SCAN[..., None] / 255,
    "tensor": lambda: torch.from_numpy(SCAN)[None],
    "tensor with gradients": lambda: torch.tensor(SCAN, dtype=torch.bfloat16, requires_grad=True),
    "open file": lambda: io.BytesIO(dicom(DEEP)),
    "base64": lambda: base64.encodebytes(encoded(SCAN)).decode(),
    "data URI": lambda: "data:image/png;base64," + base64.b64encode(encoded(SCAN)).decode(),
    "DICOM": lambda: dicom(DEEP),
    "MONOCHROME1": lambda: dicom(4095 - DEEP, "MONOCHROME1"),
    "MONOCHROME1, windowed": lambda: dicom(4095 - DEEP, "MONOCHROME1", WindowCenter=2048, WindowWidth=4096),
    "signed, rescaled": lambda: dicom(DEEP.astype(np.int16) - 2000, RescaleSlope=0.5, RescaleIntercept=-1024),
    "empty window": lambda: dicom(DEEP, WindowCenter=None, WindowWidth=None, RescaleSlope=None, RescaleIntercept=None),
    "RLE": lambda: dicom(DEEP, syntax=uid.RLELossless),
    "JPEG 2000": lambda: dicom(DEEP, syntax=uid.JPEG2000Lossless),
    "deflated": lambda: dicom(DEEP, syntax=uid.DeflatedExplicitVRLittleEndian),
    "no preamble": lambda: without_preamble(dicom(DEEP)),
}


@pytest.mark.parametrize("form", SAME_SCAN)
def test_a_scan_gives_the_same_pixels_in_every_form(form):
    np.testing.assert_array_equal(pixels_of(SAME_SCAN[form]()), EXPECTED)


@pytest.mark.parametrize("syntax", ["JPEGLosslessProcess14_1", "JPEGLSLossless"])
def test_lossless_jpeg_in_a_file_without_extension(tmp_path, syntax):
    (tmp_path / "plain").write_bytes(dicom(DEEP))
    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName(str(tmp_path / "plain"))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(tmp_path / "IM0001"))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    assert pydicom.dcmread(tmp_path / "IM0001").file_meta.TransferSyntaxUID.is_compressed
    np.testing.assert_array_equal(pixels_of(tmp_path / "IM0001"), EXPECTED)


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_large_dicom_files_whose_pixels_are_read_late(tmp_path, syntax):
    (tmp_path / "large").write_bytes(content := dicom(np.tile(DEEP, (20, 20)), syntax=syntax))
    for source in (content, tmp_path / "large"):
        np.testing.assert_array_equal(pixels_of(source), np.tile(EXPECTED, (20, 20)))


@given(arrays(np.uint8, (4, 5)).filter(np.ptp), st.integers(1, 200), st.integers(0, 1000))
def test_scale_and_offset_never_change_the_pixels(scan, scale, offset):
    deep = scan.astype(np.uint16) * scale + offset
    np.testing.assert_array_equal(pixels_of(encoded(deep)), pixels_of(encoded(scan)))


@pytest.mark.parametrize("enhanced", [False, True])
def test_the_window_applies_to_rescaled_values(enhanced):
    stored = np.array([[0, 824, 1024, 1224, 3000]], dtype=np.uint16)
    rescale, window = {"RescaleSlope": 1, "RescaleIntercept": -1024}, {"WindowCenter": 0.5, "WindowWidth": 401}
    tags = rescale | window
    if enhanced:
        group = pydicom.Dataset()
        for name, values in {"PixelValueTransformationSequence": rescale, "FrameVOILUTSequence": window}.items():
            setattr(group, name, [pydicom.Dataset()])
            group.get(name)[0].update(values)
        tags = {"SharedFunctionalGroupsSequence": [group]}
    assert pixels_of(dicom(stored, **tags)).tolist() == [[0, 0, 128, 255, 255]]


def test_colour_is_kept():
    for source in (encoded(COLOUR), dicom(COLOUR, "RGB"), COLOUR):
        np.testing.assert_array_equal(pixels_of(source), COLOUR)
    ybr = np.asarray(Image.fromarray(COLOUR).convert("YCbCr"))
    np.testing.assert_allclose(pixels_of(dicom(ybr, "YBR_FULL")).astype(int), COLOUR, atol=3)


def test_colour_tensors_have_their_channels_first():
    colour = COLOUR // 2 + 20
    tensor = torch.from_numpy(colour).permute(2, 0, 1)
    for source in (tensor, tensor / 255, tensor.long(), tensor[None]):
        np.testing.assert_array_equal(pixels_of(source), colour)


def test_an_open_file_is_read_whole_and_left_as_it_was(tmp_path):
    with (tmp_path / "scan").open("w+b") as file:
        end = file.write(encoded(SCAN))
        for _ in range(2):
            np.testing.assert_array_equal(pixels_of(file), EXPECTED)
            assert file.tell() == end
    with (tmp_path / "scan").open() as file, pytest.raises(InputError, match='mode "rb"'):
        read_image(file)


def test_reading_an_image_does_not_import_torch():
    program = (
        "import sys, numpy; sys.argv = ['clinvqa']; from clinvqa.processing.images import read_image;"
        "read_image(numpy.eye(9)); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_12_bit_colour_in_a_16_bit_file_is_not_black():
    codec = av.CodecContext.create("png", "w")
    codec.height, codec.width, codec.pix_fmt = *COLOUR.shape[:2], "rgb48be"
    [packet] = codec.encode(av.VideoFrame.from_ndarray(COLOUR.astype(np.uint16) * 16, "rgb48be"))
    np.testing.assert_allclose(pixels_of(bytes(packet)).astype(int), COLOUR, atol=16)


def test_a_dicom_palette_is_applied():
    tags = {}
    for colour, levels in {"Red": [255, 0], "Green": [0, 0], "Blue": [0, 255]}.items():
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [2, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = (np.array(levels, "<u2") * 257).tobytes()
    scan = dicom(np.array([[0, 1]], np.uint8), "PALETTE COLOR", **tags)
    assert pixels_of(scan).tolist() == [[[255, 0, 0], [0, 0, 255]]]


def test_transparent_pixels_are_black():
    assert pixels_of(encoded(np.array([[[9, 99, 199, 255], [9, 99, 199, 0]]], np.uint8))).tolist() == [
        [[9, 99, 199], [0, 0, 0]]
    ]


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_exif_rotation_is_applied_once(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = read_image(encoded(np.rot90(SCAN), kind, exif=exif))
    np.testing.assert_array_equal(upright, EXPECTED)
    np.testing.assert_array_equal(read_image(upright), EXPECTED)


@pytest.mark.parametrize("kind", ["DICOM", "TIFF"])
def test_a_volume_needs_a_frame(tmp_path, kind):
    frames = np.stack([DEEP[::-1], DEEP, DEEP[:, ::-1]])
    first, *others = map(Image.fromarray, frames)
    path = tmp_path / "volume"
    path.write_bytes(dicom(frames) if kind == "DICOM" else encoded(first, "TIFF", save_all=True, append_images=others))
    assert [count_frames(source) for source in (path, frames, DEEP, encoded(DEEP), dicom(DEEP))] == [3, 3, 1, 1, 1]
    np.testing.assert_array_equal(pixels_of(path, frame=1), EXPECTED)
    np.testing.assert_array_equal(pixels_of(f"{path}#2"), EXPECTED[:, ::-1])
    with pytest.raises(InputError, match="volume: has 3 frames; choose one by adding #0 to #2"):
        read_image(path)
    with pytest.raises(InputError, match="has no frame 3"):
        read_image(f"{path}#3")


def test_a_file_may_have_a_hash_in_its_name(tmp_path):
    (tmp_path / "scan#3").write_bytes(encoded(SCAN))
    np.testing.assert_array_equal(pixels_of(tmp_path / "scan#3"), EXPECTED)


def test_urls(tmp_path):
    (tmp_path / "scan.dcm").write_bytes(dicom(DEEP))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            np.testing.assert_array_equal(pixels_of(f"http://127.0.0.1:{server.server_port}/scan.dcm"), EXPECTED)
            with pytest.raises(InputError, match=r"gone\.png: the server answered 404"):
                read_image(f"http://127.0.0.1:{server.server_port}/gone.png")
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("missing.png", "missing.png: no such file"),
        ("scan", "scan: no such file"),
        ("/a/long" * 40 + "/tip", "no such file"),
        (b"", "not a JPEG"),
        (encoded(COLOUR, "JPEG")[:-400], "is cut short"),
        (dicom(DEEP)[:-400], "is cut short"),
        (dicom(DEEP, Rows=10_000, Columns=10_000), "limit of 80,000,000 pixels"),
        (b"P5 9000 9000 255 ", "limit of 80,000,000 pixels"),
        (b"P5 90000 90000 255 ", "limit of 80,000,000 pixels"),
        ("data:image/png;base64,???", "not valid base64"),
        (np.zeros((5, 8, 8)), "pass one slice"),
        (np.array([[0, np.nan]]), "NaN"),
        (None, "not NoneType"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_the_reason(source, message):
    with pytest.raises(InputError, match=message):
        read_image(source)
