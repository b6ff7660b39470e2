"""Frames of a video at a fixed rate, one at a time."""

import math
import os
import struct
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from PIL import Image, ImageOps

from clinvqa.configuration.errors import InputError
from clinvqa.processing.pixels import check_size

if TYPE_CHECKING:
    from av import VideoFrame

Crop: TypeAlias = tuple[int, int, int, int]  # left, top, right, bottom, in pixels

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".ts", ".mts", ".m2ts")
JITTER = Fraction(1, 1000)  # seconds; containers round timestamps
MAX_STEP_BACK = 1  # seconds; some containers stamp frames a little out of order
MAX_PAUSE = 10  # seconds; in a stream whose clock may jump, FFmpeg takes a longer one for a jump


def is_video(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def sample_frames(
    path: str | os.PathLike[str], fps: float = 1.0, crop: Crop | None = None
) -> Iterator[tuple[float, Image.Image]]:
    """The first frame of every `1 / fps` seconds, in RGB and as a player shows it, with its time from the start."""
    if not 0 < fps < math.inf:
        raise InputError(f"--fps must be above 0, not {fps}")
    due = 0
    for seconds, frame, pixel_shape in _decode(Path(path)):
        tick = math.floor((seconds + JITTER) * fps)
        if tick >= due:
            due = tick + 1
            image = _as_shown(frame, pixel_shape)
            yield float(seconds), _crop(image, crop) if crop else image


def _decode(path: Path) -> Iterator[tuple[Fraction, "VideoFrame", float]]:
    """Each frame, with its time and the ratio of a pixel's width to its height."""
    import av  # loads FFmpeg, which a question about a still image should not wait for

    seconds = Fraction(0)
    try:
        # FFmpeg would also follow URLs, in the name and in playlists.
        with av.open(str(path.expanduser().absolute()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise InputError("has no video stream")
            stream = container.streams.video[0]
            if stream.codec_context is None:
                raise InputError("has a video codec that FFmpeg cannot decode")
            stream.codec_context.thread_type = "AUTO"
            pixel_shape = float(stream.sample_aspect_ratio or 1)
            period = 1 / (stream.guessed_rate or Fraction(25))
            clock_may_jump = bool(container.format.flags & av.format.Flags.ts_discont.value)
            for seconds, frame in _timed(container.decode(stream), period, clock_may_jump):
                check_size(math.ceil(frame.width * max(pixel_shape, 1)), frame.height)
                yield seconds, frame, pixel_shape
    except av.FFmpegError as error:
        place = f" after {float(seconds):.1f} s" if seconds else ""
        raise InputError(f"{path}: cannot be read as a video{place} ({error.strerror})") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _timed(
    frames: Iterable["VideoFrame"], period: Fraction, clock_may_jump: bool
) -> Iterator[tuple[Fraction, "VideoFrame"]]:
    """Each frame's time in playing. Where recordings were joined, their timestamps start anew and the time runs on."""
    seconds, last_stamp = -period, None
    for frame in frames:
        stamp = None if frame.pts is None or not frame.time_base else frame.pts * frame.time_base
        if stamp is None or last_stamp is None:  # a raw stream has no timestamps
            seconds += period
        else:
            step = stamp - last_stamp
            is_joint = not 0 < step <= MAX_PAUSE if clock_may_jump else step < -MAX_STEP_BACK
            seconds += period if is_joint else step
        last_stamp = stamp
        yield seconds, frame


def _as_shown(frame: "VideoFrame", pixel_shape: float) -> Image.Image:
    image = frame.to_image()
    if pixel_shape != 1:
        image = image.resize((max(1, round(image.width * pixel_shape)), image.height), Image.Resampling.BICUBIC)
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return image
    # It takes (x, y) to (ax + cy, bx + dy). PyAV's `rotation` would take a mirror image for half a turn.
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    if a * d < b * c:
        image, a, b = ImageOps.mirror(image), -a, -b
    return image.rotate(-round(math.degrees(math.atan2(b, a))), expand=True)


def _crop(image: Image.Image, crop: Crop) -> Image.Image:
    left, top, right, bottom = crop
    if not (0 <= left < right <= image.width and 0 <= top < bottom <= image.height):
        raise InputError(
            f"--crop {left} {top} {right} {bottom} is not LEFT TOP RIGHT BOTTOM "
            f"within the {image.width} × {image.height} frame"
        )
    return image.crop(crop)
