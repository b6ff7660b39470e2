"""Multiple choice. The answer is the chosen option's text: its letter means something else in each row."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import product
from string import ascii_uppercase
from typing import Any

from clinvqa.data.tables.records import Column, Record, as_cell, heading_key

LETTERS = ascii_uppercase[:12]
LIST_HEADINGS = ("options", "choices", "answer_options", "answer_choices", "candidates")
# Only beside options do these mean the answer: elsewhere, `correct` may mark a prediction.
KEY_HEADINGS = (
    "correct correct_option correct_choice answer_label answer_letter answer_key answer_idx answer_index cop key "
    "solution target gold"
)
PREFIXES = "option choice answeroption answerchoice opt op answer ans alternative candidate"
KEY = re.compile(rf"(?:(?:the )?(?:correct )?(?:option|choice|answer)(?: is)?[ :_]*)?[(\[]?([{LETTERS}])[)\].:]?", re.I)
KEYED_TEXT = re.compile(rf"[(\[]?([{LETTERS}])\s?[)\].:-]\s*(\S.*)", re.I | re.S)
SEVERAL_KEYS = re.compile(rf"[{LETTERS}]((?i:\s*[,;/&+]\s*|\s+(?:and\s+)?)[{LETTERS}])+")
MARK = re.compile(rf"(?<![^\s,;|?:])[(\[]?([{LETTERS}])[)\].:]", re.I)


def option_columns(header: Sequence[str]) -> list[Column]:
    """A column for each option, as `A`, `B` or `option_1`, `option_2`, or one that holds them all, or none."""
    keys = set(map(heading_key, header))
    letters, digits = LETTERS.lower(), "0123456789"
    forms = [*product(PREFIXES.split(), (letters, digits, digits[1:])), ("", letters)]
    for (prefix, marks), suffix in product(forms, ("", "text")):
        headings = {mark: prefix + mark + suffix for mark in marks}
        if {headings[marks[0]], headings[marks[1]]} <= keys:
            return [Column(f"option {mark}", [key], kept=True) for mark, key in headings.items() if key in keys]
    return [Column("options", LIST_HEADINGS, kept=True)] if keys & set(map(heading_key, LIST_HEADINGS)) else []


def with_chosen_options(records: Iterable[Record], columns: Sequence[Column]) -> Iterator[Record]:
    """The records without the options' `columns`, and with an option's text in place of each letter or number."""
    if not columns:
        return map(_from_question, records)
    records = list(records)
    names = [column.name for column in columns]
    options = [_options([record.cells[name] for name in names]) for record in records]
    answered = [(_answer(record), texts) for record, texts in zip(records, options, strict=True) if any(texts)]
    read = _reading([(answer, texts) for answer, texts in answered if answer], counts_from=names[0][-1])

    def chosen(record: Record, texts: list[str]) -> Record:
        listed = any(record.cells[name] for name in names)
        record = record._replace(cells={name: cell for name, cell in record.cells.items() if name not in names})
        if any(texts):
            return _answered(record, read, texts)
        if listed and re.fullmatch(r"\d|[A-Za-z]", _answer(record)):
            return record._replace(fault='the options cannot be told apart; write them as "A. first B. second"')
        return _from_question(record)

    return map(chosen, records, options)


def _from_question(record: Record) -> Record:
    """Options may follow the question in its own cell: "Which scanner? A. CT B. MRI"."""
    question = record.cells.get("question")
    texts = _marked(question) if isinstance(question, str) else []
    return _answered(record, _by_letter, texts) if texts else record


def _answer(record: Record) -> str:
    answer = record.cells.get("answer", "")
    if isinstance(answer, list) and all(isinstance(item, str) for item in answer):
        return ", ".join(answer)
    return answer if isinstance(answer, str) else ""


def _answered(record: Record, read: Callable[[str, list[str]], str], texts: list[str]) -> Record:
    answer = record.cells.get("answer", "")
    answers = answer if isinstance(answer, list) else [answer]
    try:
        answers = [read(item, texts) if item and isinstance(item, str) else item for item in answers]
    except LookupError as error:
        return record._replace(cells={**record.cells, "answer": ""}, fault=record.fault or error.args[0])
    return record._replace(cells={**record.cells, "answer": answers})


def _options(cells: list[Any]) -> list[str]:
    """The text of each option, in the order of their letters."""
    match cells:
        case [str(text)] if text.startswith(("[", "{")):  # a list, as pandas writes it into a CSV file
            with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
                separated = re.sub(r"""(?<=['"])\s+(?=['"])""", ", ", text)  # NumPy prints no commas
                return _options([as_cell(ast.literal_eval(separated))])
            return _marked(text)
        case [str(text)]:
            parts = [part.strip() for part in re.split(r"[|;\n]", text)]
            return _marked(text) or (parts if len(parts) > 1 else [])
        case [{"text": list(items)}] | [list(items)]:
            cells = [item.get("text", item.get("value")) if isinstance(item, dict) else item for item in items]
        case [dict(by_key)]:
            cells = [by_key[key] for key in sorted(by_key, key=lambda key: (len(key), key.upper()))]
    if not all(isinstance(cell, str) for cell in cells):
        return []
    # "E. coli" as the fifth option keeps its letter, since the others have none.
    keyed = [KEYED_TEXT.fullmatch(cell) for cell in cells]
    marks = [key and key[1].upper() == letter for key, letter, cell in zip(keyed, LETTERS, cells, strict=False) if cell]
    return [key[2] if key else cell for key, cell in zip(keyed, cells, strict=True)] if all(marks) else cells


@lru_cache(maxsize=1024)
def _marked(text: str) -> list[str]:
    """The options in "A. CT B. MRI". Each ends with its line, so that an instruction below them is none."""
    marks: list[re.Match[str]] = []
    for mark in MARK.finditer(text):
        # The first follows a sentence or a label, unlike those of "vitamin A." and "Is (A) larger than (B)?"
        if mark[1].upper() == "A" and len(marks) < 2 and text[: mark.start()].rstrip(" ")[-1:] in "?.:,\n":
            marks = [mark]
        elif marks and LETTERS.index(mark[1].upper()) == len(marks) and mark[1].isupper() == marks[0][1].isupper():
            marks.append(mark)
    if len(marks) < 2:
        return []
    ends = [*(mark.start() for mark in marks[1:]), len(text)]
    pieces = (text[mark.end() : end].strip().split("\n")[0] for mark, end in zip(marks, ends, strict=True))
    texts = [piece.rstrip(" ,;|?").removesuffix(" or").rstrip(" ,") for piece in pieces]
    return [] if {"", "or", "and"} & set(texts) else texts


def _reading(rows: list[tuple[str, list[str]]], counts_from: str) -> Callable[[str, list[str]], str]:
    """How a table gives its answers. One row cannot tell: `B` may be a blood group, and `2` a count."""
    votes: Counter[str] = Counter()
    for answer, texts in rows:
        votes["text"] += _find(answer, texts) is not None
        votes["letter"] += KEY.fullmatch(answer) is not None
        votes["number"] += _is_number(answer)
    if votes["number"] <= max(votes["letter"], 2 * votes["text"]):
        return _by_letter if votes["letter"] > votes["text"] else _by_text

    numbers = [(int(answer), len(texts)) for answer, texts in rows if _is_number(answer)]
    starts = [first for first in (0, 1) if all(first <= number < first + count for number, count in numbers)]
    if len(starts) == 2 and counts_from.isdigit():  # as the headings `option_1`, `option_2` do
        starts = [int(counts_from)]

    def by_number(answer: str, texts: list[str]) -> str:
        if not _is_number(answer):
            return _by_text(answer, texts)
        if len(starts) != 1:
            raise LookupError("the answers do not show if options count from 0 or from 1; give their letters or text")
        return _option(int(answer) - starts[0], answer, texts)

    return by_number


def _by_letter(answer: str, texts: list[str]) -> str:
    if key := KEY.fullmatch(answer):
        return _option(LETTERS.index(key[1].upper()), answer, texts)
    return _by_text(answer, texts)


def _by_text(answer: str, texts: list[str]) -> str:
    if _find(answer, texts) is not None:
        return answer
    if KEY.fullmatch(answer):
        return _by_letter(answer, texts)
    if _is_number(answer):
        raise LookupError(f'the answer "{answer}" is none of the row\'s options; give its letter or its text')
    if SEVERAL_KEYS.fullmatch(answer):
        raise LookupError(f'the answer "{answer}" chooses several options; give one, or write the answer out')
    keyed = KEYED_TEXT.fullmatch(answer)
    if keyed and (place := _find(keyed[2], texts)) is not None:
        if place != LETTERS.index(keyed[1].upper()):
            raise LookupError(f'the answer "{answer[:80]}" has the letter of one option and the text of another')
        return texts[place]
    return answer


def _option(place: int, answer: str, texts: list[str]) -> str:
    if place >= len(texts) or not texts[place]:
        raise LookupError(f'the answer "{answer}" is none of the row\'s options')
    return texts[place]


def _find(answer: str, texts: list[str]) -> int | None:
    """The place of the option with this text."""
    form = answer.casefold().rstrip(".")
    return next((at for at, text in enumerate(texts) if text.casefold().rstrip(".") == form), None)


def _is_number(answer: str) -> bool:
    return len(answer) <= 2 and answer.isdecimal()
