"""What a spreadsheet's number format adds to a cell: 2.5 is shown as `2.5 cm` by one, and as `2.5 mm` by another."""

import operator
import re
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import Any, NamedTuple

TOKEN = re.compile(
    r"""
      "(?P<quoted>[^"]*)" | \\(?P<escaped>.) | \[\$(?P<currency>[^\]-]*)[^\]]*\]
    | \[(?P<comparison>[<>=]{1,2})(?P<bound>-?\d+(?:\.\d+)?)\]
    | (?P<layout>\[[^\]]*\] | [_*].)                                     # colours and padding
    | (?P<digits>General | @ | \.?[0\#?][0\#?.,]*(?:E[+-][0\#]+)?)
    | (?P<end>;) | (?P<plain>.)
    """,
    re.VERBOSE | re.IGNORECASE,
)
COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Section(NamedTuple):
    """A format has up to four: for positive numbers, negative ones, zero and text, unless they state conditions."""

    before: str = ""
    digits: str = ""
    after: str = ""
    percent: bool = False
    condition: tuple[str, float] | None = None
    scattered: bool = False  # text stands between its digits, as in a fraction or a telephone number


def shown(value: Any, number_format: str) -> Any:
    """The cell's value, or its text where that differs in meaning from what it stores."""
    sections = _sections(number_format)
    if isinstance(value, str):
        section = sections[-1]
        return f"{section.before}{value}{section.after}" if section.digits == "@" else value
    if type(value) not in (int, float):
        return value
    section, number = _choose(sections[:3], value)
    words = (section.before + section.after).strip(" -()")
    if section.scattered or not (words or re.fullmatch("00+", section.digits)):
        return value
    if section.percent:
        number *= 100
    if words in ("", "%"):  # nothing is rounded away from a plain number
        return f"{value * 100:g}%" if words else f"{value:.15g}".zfill(len(section.digits))
    return f"{section.before}{_digits(number, section.digits)}{section.after}"


@lru_cache(maxsize=256)
def _sections(number_format: str) -> list[Section]:
    sections = [Section()]
    for token in TOKEN.finditer(number_format):
        section = sections[-1]
        text = token["quoted"] or token["escaped"] or token["currency"] or token["plain"] or ""
        if token["end"]:
            sections.append(Section())
        elif token["comparison"] in COMPARISONS:
            sections[-1] = section._replace(condition=(token["comparison"], float(token["bound"])))
        elif token["digits"]:
            sections[-1] = section._replace(digits=token["digits"], scattered=bool(section.digits))
        else:
            section = section._replace(percent=section.percent or token["plain"] == "%")
            if section.digits:
                sections[-1] = section._replace(after=section.after + text)
            else:
                sections[-1] = section._replace(before=section.before + text)
    return sections


def _choose(sections: list[Section], value: float) -> tuple[Section, float]:
    """The section for a number, and the number as it shows it: a section for negative numbers has its own sign."""
    sections = [section for section in sections if section.digits != "@"] or sections
    if any(section.condition for section in sections):
        for section in sections:
            if not section.condition or COMPARISONS[section.condition[0]](value, section.condition[1]):
                return section, value
        return Section(), value
    if value < 0 and len(sections) > 1:
        return sections[1], -value
    if value == 0 and len(sections) > 2:
        return sections[2], value
    return sections[0], value


def _digits(number: float, pattern: str) -> str:
    if not pattern:
        return ""
    if not re.fullmatch(r"[0#?.,]+", pattern):
        return f"{number:.15g}"
    whole, _, fraction = pattern.rstrip(",").partition(".")
    thousands = len(pattern) - len(pattern.rstrip(","))  # each comma at the end divides by 1,000
    scaled = Decimal(f"{number:.15g}").scaleb(len(fraction) - 3 * thousands)
    rounded = scaled.to_integral_value(ROUND_HALF_UP).scaleb(-len(fraction))
    integer, _, decimals = f"{rounded:.{len(fraction)}f}".partition(".")
    decimals = decimals.rstrip("0").ljust(fraction.count("0"), "0")
    return f"{integer.zfill(whole.count('0'))}.{decimals}".removesuffix(".")
