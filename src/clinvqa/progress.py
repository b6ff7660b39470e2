"""Progress bars, on a terminal and in a notebook, and never in a log file."""

import sys
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

from tqdm.auto import tqdm

bars_wanted = ContextVar("bars_wanted", default=True)


def progress_bar(title: str, items: Iterable | None = None, *, wanted: bool = True, **options: Any) -> tqdm:
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(items, desc=title, disable=not (wanted and watched and bars_wanted.get()), leave=False, **options)
