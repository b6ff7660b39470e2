"""Medical visual question answering with Hugging Face Transformers."""

import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

# Importing the package registers its models with the Auto classes, which takes seconds. The `clinvqa` command leaves
# that to the subcommands that need a model.
if TYPE_CHECKING or Path(sys.argv[0]).stem != "clinvqa":
    from clinvqa.auto import *  # noqa: F403
if TYPE_CHECKING:
    from clinvqa.runs.compare import compare as compare
    from clinvqa.runs.evaluate import evaluate as evaluate
    from clinvqa.runs.predict import predict as predict
    from clinvqa.runs.train import train as train

# Each is a function in the module of its name, whose import takes seconds more.
_RUNS = ("compare", "evaluate", "predict", "train")


def __getattr__(name: str) -> Any:
    if name not in _RUNS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.runs.{name}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_RUNS]
