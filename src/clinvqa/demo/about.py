"""What the page says of the model: its name, its accuracy and questions that fit it."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub import ModelCard
from transformers.utils import cached_file
from yaml import YAMLError

from clinvqa import ready
from clinvqa.checkpoints import locate
from clinvqa.demo.examples import common_questions, questions_on_facts
from clinvqa.processing.questions.reader import Reader
from clinvqa.sample import sample_scan

# The files beside the weights are optional, and may be edited by hand or belong to another user.
UNREADABLE = (OSError, ValueError, KeyError, TypeError, YAMLError)


@dataclass(frozen=True)
class Accuracy:
    """On the test split."""

    value: float
    interval: tuple[float, float] | None = None
    by_fact: dict[str, tuple[float, int]] = field(default_factory=dict)  # by title: accuracy, and number of images


@dataclass(frozen=True)
class About:
    name: str
    accuracy: Accuracy | None = None
    examples: list[str] = field(default_factory=list)
    sample: Path | None = None  # a scan for those who have none


def describe(model: str | None, reader: Reader) -> About:
    """`model` is a folder or a Hub id, or `None` for the packaged model."""
    examples = questions_on_facts(reader)
    if not model:
        return About("clinvqa-radiology", accuracy_on_card(str(ready.PACKAGED)), examples, sample_scan())
    folder = Path(model)
    if not folder.is_dir():
        return About(model, accuracy_on_card(model), examples)
    accuracy = accuracy_in_results(folder / "all_results.json", reader) or accuracy_on_card(model)
    return About(folder.resolve().name, accuracy, examples + common_questions(folder / "predictions.csv", reader))


def accuracy_in_results(file: Path, reader: Reader) -> Accuracy | None:
    with suppress(*UNREADABLE):
        figures = json.loads(file.read_bytes())
        keys = {fact.title: f"test_category_{fact.title}" for fact in reader.facts.values()}
        return Accuracy(
            float(figures["test_accuracy"]),
            (float(figures["test_accuracy_low"]), float(figures["test_accuracy_high"])),
            {
                title: (float(figures[f"{key}_accuracy"]), int(figures[f"{key}_samples"]))
                for title, key in keys.items()
                if f"{key}_accuracy" in figures
            },
        )
    return None


def accuracy_on_card(model: str) -> Accuracy | None:
    with suppress(*UNREADABLE):
        place, options = locate(model)
        card = ModelCard(Path(cached_file(place, "README.md", **options)).read_text(encoding="utf-8"))
        for result in card.data.get("eval_results") or []:
            if (result.dataset_split, result.metric_type) == ("test", "accuracy"):
                return Accuracy(float(result.metric_value))
    return None
