"""The `clinvqa` command. Each subcommand is a module with `main(argv)`, imported only when it runs."""

import argparse
import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from clinvqa.configuration.errors import InputError

COMMANDS = {
    "ask": "answer questions about an image or a video",
    "explain": "draw where the model found its answer",
    "demo": "ask and explain in the browser",
    "train": "train and evaluate a model",
    "evaluate": "score a model on a dataset",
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
    except (InputError, OSError) as error:
        parser.exit(2, f"clinvqa {command}: {error}\n")
