"""JSON and JSON Lines, told apart by their content: `datasets` writes lines into a file named .json."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from clinvqa.configuration.errors import InputError
from clinvqa.data.tables.records import Column, Line, Table, as_cell, heading_key, match_headings

DECODER = json.JSONDecoder(parse_int=str, parse_float=str)
VISIBLE = re.compile(r"\S")


def json_items(name: str, text: str, columns: Sequence[Column]) -> list[tuple[int, Any]]:
    """Each row with its number: its line in JSON Lines, and otherwise its position."""
    values = list(_values(name, text))
    items = list(enumerate(_rows(name, values[0][1], columns), 1)) if len(values) == 1 else values
    if not items:
        raise InputError(f"{name}: the file is empty")
    return items


def object_table(name: str, items: Sequence[tuple[int, Any]]) -> Table:
    spellings: dict[str, list[str]] = {}  # objects may spell one key differently
    for key in dict.fromkeys(key for _, item in items if isinstance(item, dict) for key in item):
        spellings.setdefault(heading_key(key), []).append(key)
    place = {key: at for at, keys in enumerate(spellings.values()) for key in keys}

    def lines(places: Collection[int]) -> Iterator[Line]:
        for number, item in items:
            cells: list[Any] = [""] * len(spellings)
            if not isinstance(item, dict):
                yield number, cells, "not a JSON object"
            elif item:
                for key, value in reversed(item.items()):
                    at = place[key]
                    cells[at] = as_cell(value) if at in places or not isinstance(value, list | dict) else None
                yield number, cells, ""

    return Table(name, [keys[0] for keys in spellings.values()], lines)


def _values(name: str, text: str) -> Iterator[tuple[int, Any]]:
    """Each value of the text, with the line on which it starts."""
    line, start, end = 1, 0, 0
    while visible := VISIBLE.search(text, end):
        line += text.count("\n", start, visible.start())
        start = visible.start()
        try:
            value, end = DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{name}, line {error.lineno}: not valid JSON ({error.msg})") from error
        except RecursionError:
            raise InputError(f"{name}, line {line}: lists or objects are nested too deeply to be read") from None
        yield line, value


def _rows(name: str, content: Any, columns: Sequence[Column]) -> list[Any]:
    """The rows of a file that holds one value."""
    if isinstance(content, list):
        return content
    if isinstance(content, dict):
        required = [column for column in columns if column.required]
        values = list(content.values())
        named = [values[at] for at in match_headings(list(content), required).values()]
        tables = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
        wraps_rows = any(len(match_headings(list(table[0]), required)) > 1 for table in tables)
        if any(isinstance(value, str) for value in named) and not wraps_rows:  # JSON Lines of one line
            return [content]
        if named and all(isinstance(value, dict) for value in values):  # what `DataFrame.to_json` writes
            labels = dict.fromkeys(label for column in values for label in column)
            return [{heading: column.get(label) for heading, column in content.items()} for label in labels]
        if len(tables) == 1:  # {"version": …, "data": [the rows]}
            return tables[0]
        if values and all(isinstance(value, dict) for value in values):  # each row under its id
            return values
    raise InputError(f"{name}: expected one list of objects or an object on each line, with an object for each row")
