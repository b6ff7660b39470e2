import json
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageFilter

from clinvqa.cli import main
from clinvqa.configuration.errors import InputError
from clinvqa.data.video.sampling import is_video, sample_frames


def film(path, images, rate=1, codec="mpeg4"):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, options={"qmin": "2", "qmax": "2"})
        stream.codec_context.width, stream.codec_context.height = images[0].size
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return path


@pytest.fixture
def scenes(request):
    if request.param == "surgical":
        files = sorted((request.getfixturevalue("real_data") / "cholect50" / "frames").glob("*/*.jpg"))
        return [Image.open(file).resize((448, 252)) for file in files[::20]]
    blocks = np.random.default_rng(0).integers(0, 256, (8, 12, 16, 3), dtype=np.uint8)
    return [Image.fromarray(block).resize((256, 192), Image.Resampling.NEAREST) for block in blocks]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize(("fps", "indices"), [(1, [0, 6, 12]), (3, range(0, 14, 2)), (0.5, [0, 12]), (50, range(14))])
def test_frames_come_at_the_rate_with_their_times(tmp_path, suffix, fps, indices):
    path = film(tmp_path / f"clip{suffix}", [Image.new("RGB", (32, 32), (n * 15,) * 3) for n in range(14)], rate=6)
    frames = list(sample_frames(path, fps, crop=(4, 0, 20, 8)))
    assert is_video(path)
    assert [seconds for seconds, _ in frames] == pytest.approx([index / 6 for index in indices], abs=0.001)
    assert [round(np.mean(image) / 15) for _, image in frames] == list(indices)
    assert frames[0][1].size == (16, 8)


def test_a_raw_stream_without_timestamps_goes_by_its_frame_rate(tmp_path):
    path = film(tmp_path / "clip.h264", [Image.new("RGB", (32, 32))] * 14, rate=6, codec="h264")
    assert [seconds for seconds, _ in sample_frames(path, 2)] == [0, 0.5, 1, 1.5, 2]


@pytest.mark.parametrize("scenes", ["synthetic", "surgical"], indirect=True)
def test_blurred_and_covered_frames_are_dropped(tmp_path, capsys, scenes):
    faults = {1: "blurred", 2: "occluded", 4: "blurred", 6: "occluded"}
    scenes[1], scenes[4] = scenes[1].filter(ImageFilter.GaussianBlur(3)), scenes[4].filter(ImageFilter.GaussianBlur(8))
    scenes[2], scenes[6] = Image.new("RGB", scenes[0].size), Image.new("RGB", scenes[0].size, "darkred")
    main(["frames", str(film(tmp_path / "clip.mp4", scenes)), "--output_dir", str(tmp_path / "out")])

    assert "dropped 2 blurred and 2 occluded" in capsys.readouterr().out
    assert {int(file.stem) for file in (tmp_path / "out").glob("*.png")} == set(range(len(scenes))) - set(faults)
    index = map(json.loads, (tmp_path / "out" / "frames.jsonl").read_text().splitlines())
    assert {entry["second"]: entry["dropped"] for entry in index if entry["dropped"]} == faults


def test_mistakes_are_named(tmp_path, capsys):
    path = film(tmp_path / "clip.mp4", [Image.new("RGB", (32, 32))])
    (tmp_path / "text.mp4").write_text("no video")
    unknown = film(tmp_path / "unknown.avi", [Image.new("RGB", (32, 32))])
    unknown.write_bytes(unknown.read_bytes().replace(b"FMP4", b"QQQQ").replace(b"\0\0\1", b"\7\7\7"))
    for arguments, message in [
        ((unknown,), r"unknown\.avi: has a video codec"),
        ((tmp_path / "gone.mp4",), r"gone\.mp4: cannot be read"),
        ((tmp_path / "text.mp4",), r"text\.mp4: cannot be read"),
        ((path, 0), "--fps"),
        ((path, 1, (0, 0, 33, 8)), "within the 32 × 32 frame"),
    ]:
        with pytest.raises(InputError, match=message):
            list(sample_frames(*arguments))
    with pytest.raises(SystemExit, match="2"):
        main(["frames", str(path), "--output_dir", str(tmp_path)])
    assert "is not empty" in capsys.readouterr().err


@pytest.mark.parametrize("starts", [(0, 0), (100, 0), (0, 3000)])
def test_joined_recordings_play_one_after_the_other(tmp_path, starts):
    for part, start in enumerate(starts):
        with av.open(str(tmp_path / f"{part}.ts"), "w") as container:
            stream = container.add_stream("mpeg2video", rate=25, width=32, height=32)
            for number in range(75):
                frame = av.VideoFrame.from_image(Image.new("RGB", (32, 32), (40 * (3 * part + number // 25),) * 3))
                frame.pts = start * 25 + number
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    (tmp_path / "both.ts").write_bytes((tmp_path / "0.ts").read_bytes() + (tmp_path / "1.ts").read_bytes())
    frames = list(sample_frames(tmp_path / "both.ts"))
    assert [seconds for seconds, _ in frames] == pytest.approx(range(6), abs=0.05)
    assert [round(np.mean(image) / 40) for _, image in frames] == list(range(6))


@pytest.mark.parametrize(
    ("a", "b", "c", "d", "turn"),
    [
        (-1, 0, 0, 1, np.fliplr),
        (1, 0, 0, -1, np.flipud),
        (0, 1, 1, 0, np.transpose),
        (0, -1, -1, 0, lambda pixels: np.rot90(pixels, 2).T),
        (0, 1, -1, 0, lambda pixels: np.rot90(pixels, -1)),
        (0, -1, 1, 0, np.rot90),
        (-1, 0, 0, -1, lambda pixels: np.rot90(pixels, 2)),
    ],
)
def test_the_display_matrix_turns_and_mirrors(tmp_path, a, b, c, d, turn):
    pixels = np.kron([[0, 50, 100], [150, 200, 250]], np.ones((16, 16))).astype(np.uint8)
    path = film(tmp_path / "clip.mp4", [Image.fromarray(pixels).convert("RGB")])
    content = bytearray(path.read_bytes())
    struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(content)
    [(_, image)] = sample_frames(path)
    np.testing.assert_allclose(image.convert("L"), turn(pixels).astype(int), atol=8)


def test_wide_pixels_are_made_square(tmp_path):
    with av.open(str(tmp_path / "clip.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", rate=1, width=48, height=32)
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        container.mux([*stream.encode(av.VideoFrame.from_image(Image.new("RGB", (48, 32)))), *stream.encode()])
    assert [image.size for _, image in sample_frames(tmp_path / "clip.mp4")] == [(64, 32)]
