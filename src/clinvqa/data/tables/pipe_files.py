"""Text files of fields between pipes, with no header and no quoting."""

from collections.abc import Iterator
from pathlib import Path

from clinvqa.data.tables.files import read_text


def read_pipes(path: Path, layout: str) -> Iterator[tuple[int, list[str], str]]:
    """Each line that is not blank as (number, the fields of a `layout` such as "question|answer", fault)."""
    count = layout.count("|") + 1
    for number, line in enumerate(read_text(path).split("\n"), 1):
        fields = [field.strip() for field in line.split("|")]
        if len(fields) == count:
            yield number, fields, ""
        elif line.strip():
            yield number, [""] * count, f"expected {layout}"
