"""Telling the questions on a command line from its files."""

import os
import re
from collections.abc import Iterable

from clinvqa.configuration.errors import InputError
from clinvqa.data.image_files import IMAGE_SUFFIXES
from clinvqa.data.video.sampling import VIDEO_SUFFIXES
from clinvqa.processing.images import is_url, split_frame

SUFFIXES = (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, ".nii", ".nii.gz", ".ima")
PATH = re.compile(r"(?:~|\.{0,2})/\S+|[A-Za-z]:\\.+")


def is_file_name(text: str) -> bool:
    """Whether an argument names a file or a folder, or was meant to: a mistyped name is no question either."""
    name = split_frame(text.strip())[0]
    exists = os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111  (Path raises on long text)
    return exists or is_url(name) or name.lower().endswith(SUFFIXES) or PATH.fullmatch(name) is not None


def require_questions(questions: Iterable[str]) -> None:
    """A model answers any text, so a second image on the line would get an answer about the first."""
    if file := next(filter(is_file_name, questions), None):
        raise InputError(
            f'"{file}" names a file or a folder, where a question is expected. Give one image, and the question after '
            "it; `clinvqa predict` takes many images. If it is a question, end it with a question mark."
        )
