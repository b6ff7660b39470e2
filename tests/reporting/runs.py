"""Runs to report on, answered by a tiny random model."""

import pandas as pd
from tiny import ANSWERS, QUESTIONS, tiny_image, tiny_model, tiny_processor

from clinvqa import VQAPipeline
from clinvqa.data.table import Source
from clinvqa.evaluation.results import evaluate_rows
from clinvqa.reporting.run import Run

AWKWARD = ["<script>document.title='x'</script>", "a|b", "---", "=1+1", "``` `x` *y* [z](w)", "one\n---\ntwo", "$a_b$"]
SOURCE = Source("Public scans", "someone/scans", "Someone et al. (2020)", "CC BY-NC 4.0")
HISTORY = [{"epoch": 1.0, "loss": 2.0}, {"epoch": 1.0, "eval_loss": 1.5, "eval_accuracy": 0.4}, {"epoch": 2, "loss": 1}]


def tiny_pipeline():
    return VQAPipeline(tiny_model("q2a-shortlist"), processor=tiny_processor())


def make_rows(folder, count=24, **columns):
    """Every third prediction is wrong, and later rows have higher scores. `columns` are repeated to fill theirs."""
    images = [str(folder / f"patient <b>{index}.png") for index in range(8)]
    for index, path in enumerate(images):
        tiny_image(index).save(path)
    columns = {
        "image": images,
        "group": images,
        "digest": [f"pixels{index}" for index in range(8)],
        "question": QUESTIONS,
        "answers": [["yes"], ["left"], ["axial"]],
        "prediction": ["yes", "left", "ct"],
        "score": [(index + 1) / (count + 1) for index in range(count)],
        "answer_type": ["closed", "open", "open"],
        "category": ["presence", "side", "plane"],
        **columns,
    }
    return pd.DataFrame({name: [cells[row % len(cells)] for row in range(count)] for name, cells in columns.items()})


def make_run(rows, splits=("validation", "test"), facts=(), **fields):
    train = pd.DataFrame({"question": QUESTIONS, "answers": [["yes"]] * len(QUESTIONS)})
    evaluation = evaluate_rows(rows, ANSWERS, train, ["no"] * len(rows), facts)
    defaults = {"name": "someone/model", "source": SOURCE, "command": "clinvqa train --dataset DATASET"}
    return Run(evaluations=dict.fromkeys(splits, evaluation), **{**defaults, "history": HISTORY, **fields})
