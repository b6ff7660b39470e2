"""Frames of a video at a fixed rate, one at a time."""

import math
import os
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from PIL import Image

from clinvqa.configuration.errors import InputError
from clinvqa.processing.pixels import check_size

if TYPE_CHECKING:
    from av import VideoFrame

Crop: TypeAlias = tuple[int, int, int, int]  # left, top, right, bottom, in pixels

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".ts", ".mts", ".m2ts")
JITTER = Fraction(1, 1000)  # seconds; containers round timestamps


def is_video(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def sample_frames(
    path: str | os.PathLike[str], fps: float = 1.0, crop: Crop | None = None
) -> Iterator[tuple[float, Image.Image]]:
    """The first frame of every `1 / fps` seconds, upright and in RGB, with its time from the start of the video."""
    if not 0 < fps < math.inf:
        raise InputError(f"--fps must be above 0, not {fps}")
    due = 0
    for seconds, frame in _decode(Path(path)):
        tick = math.floor((seconds + JITTER) * fps)
        if tick >= due:
            due = tick + 1
            image = frame.to_image().rotate(frame.rotation, expand=True)
            yield float(seconds), _crop(image, crop) if crop else image


def _decode(path: Path) -> Iterator[tuple[Fraction, "VideoFrame"]]:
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
            start = None
            for index, frame in enumerate(container.decode(stream)):
                check_size(frame.width, frame.height)
                if frame.pts is None or not frame.time_base:  # a raw stream
                    seconds = index / (stream.guessed_rate or Fraction(25))
                else:
                    start = frame.pts if start is None else start
                    seconds = (frame.pts - start) * frame.time_base
                yield seconds, frame
    except av.FFmpegError as error:
        place = f" after {float(seconds):.1f} s" if seconds else ""
        raise InputError(f"{path}: cannot be read as a video{place} ({error.strerror})") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _crop(image: Image.Image, crop: Crop) -> Image.Image:
    left, top, right, bottom = crop
    if not (0 <= left < right <= image.width and 0 <= top < bottom <= image.height):
        raise InputError(
            f"--crop {left} {top} {right} {bottom} is not LEFT TOP RIGHT BOTTOM "
            f"within the {image.width} × {image.height} frame"
        )
    return image.crop(crop)
