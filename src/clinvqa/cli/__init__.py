"""The `clinvqa` command. Each subcommand is a module with `main(argv)`, imported only when it runs."""

import argparse
import logging
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path

from clinvqa.configuration.errors import InputError
from clinvqa.disk import FULL, disk_fault

COMMANDS = {
    "ask": "answer questions about an image or a video",
    "predict": "answer questions about many images, in a sheet for review",
    "explain": "draw where the model found its answer",
    "demo": "ask and explain in the browser",
    "train": "train and evaluate a model",
    "evaluate": "score a model on a dataset",
    "compare": "tell whether one run beats another on the same test rows",
    "sweep": "compare variants over seeds or folds",
    "pretrain": "pretrain an image backbone on unlabelled images",
    "audit": "count a dataset and find its leaks and faults",
    "frames": "cut a video into sharp frames",
    "generate": "turn frame-wise annotations into questions",
}


def main(argv: Sequence[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="clinvqa", description="Answer questions about medical images.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    command = parser.parse_args(argv[:1]).command
    if isinstance(sys.stdout, TextIOWrapper):  # on Windows, redirected output has a code page that lacks most signs
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("clinvqa").setLevel(logging.INFO)
    try:
        import_module(f"{__name__}.{command}").main(argv[1:])
    except (Exception, KeyboardInterrupt) as error:
        if (cause := cause_of(error)) is None:
            raise
        message = " ".join([cause, *getattr(error, "__notes__", [])])
        parser.exit(130 if isinstance(error, KeyboardInterrupt) else 2, f"clinvqa {command}: {message}\n")


def cause_of(error: BaseException) -> str | None:
    """What to tell the user, or nothing for a bug, whose traceback is needed."""
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError) or re.search("out of memory|can't allocate memory", str(error)):
        return "The memory ran out. A smaller batch, image size or model needs less."
    fault = disk_fault(error) or error
    if not isinstance(fault, OSError):
        return None
    place = fault.filename
    if fault.errno in FULL:
        return f"The disk{f' that holds {place}' if place else ''} is full. Free some space on it."
    if not (place and fault.strerror):
        return str(fault)
    advice = " Set HF_HOME to a folder that you can write to." if "huggingface" in Path(str(place)).parts else ""
    return f"{place}: {fault.strerror}.{advice}"
