"""Reads `--operating_point`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from clinvqa.configuration.errors import InputError

AIM = re.compile(r"(.+?) (sensitivity|specificity) (\d*\.?\d+) ?(%?)(?:,? |,?$)", re.IGNORECASE)
MAX_CHARACTERS = 2000


class Aim(NamedTuple):
    name: str  # a value or a group, perhaps after its fact's name
    figure: str  # "sensitivity" or "specificity"
    target: float


def read_aims(words: Sequence[str]) -> list[Aim]:
    """Quotes make no difference, so the words may come one by one or as one text. `none` asks for no point."""
    text, aims = " ".join(" ".join(words).split()), []
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"--operating_point has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    while text and text.lower() != "none":
        if not (match := AIM.match(text)):
            raise InputError(
                "--operating_point takes a label's value, `sensitivity` or `specificity`, and a share, as in "
                f'`--operating_point melanoma sensitivity 0.95`. It cannot read "{text}".'
            )
        name, figure, number, percent = match.groups()
        if not 0 < (target := float(number) / (100 if percent else 1)) < 1:
            raise InputError(f"--operating_point: the {figure} must be above 0 and below 1, such as 0.95 or 95%.")
        aims.append(Aim(name, figure.lower(), target))
        text = text[match.end() :]
    return aims
