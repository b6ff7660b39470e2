"""`clinvqa.train` and `clinvqa.evaluate`, and the command over the second."""

import json
import logging
import os
import random
import sys

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from accelerate import Accelerator
from accelerate.state import AcceleratorState, PartialState
from datasets import Dataset
from PIL import Image

import clinvqa
from clinvqa import InputError, evaluate
from clinvqa.cli import main


@pytest.fixture
def frame(workshop):
    table = pd.read_csv(workshop / "table.csv")
    return table.assign(image=[str(workshop / name) for name in table["image"]])


@pytest.fixture
def quickly(workshop, tmp_path):
    return {"recipe": workshop / "tiny.yaml", "output_dir": tmp_path / "out", "max_steps": 2}


def test_a_dataframe_becomes_a_saved_model_and_its_figures(frame, quickly, workshop, capsys):
    run = clinvqa.train(frame.assign(image=frame["image"].map(Image.open)), **quickly, product_size=None)
    folder = quickly["output_dir"]
    assert run.figures == json.loads((folder / "all_results.json").read_text())
    saved = pd.read_csv(folder / "predictions.csv")
    assert list(run.predictions) == list(saved)
    assert run.predictions["score"].tolist() == pytest.approx(saved["score"].tolist())
    row = run.predictions.iloc[0]
    assert run.pipeline(row["image"], row["question"], decline=False)[0]["score"] == pytest.approx(
        row["score"], abs=1e-3
    )
    assert run.pipeline.model.config.product_size is None
    assert capsys.readouterr().out == ""
    card = (folder / "README.md").read_text()
    assert "--dataset DATASET" in card and "lesion" not in card and str(workshop) not in card


def test_evaluate_gives_trainings_figures_and_writes_only_when_asked(trained, frame, workshop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = json.loads((trained / "all_results.json").read_text())
    run = evaluate(trained, Dataset.from_pandas(frame))
    assert run.figures == pytest.approx({name: expected[name] for name in run.figures}, abs=1e-4)
    assert not list(tmp_path.iterdir())
    main(["evaluate", str(trained), str(workshop / "table.csv"), "--output_dir", "scored"])
    assert json.loads((tmp_path / "scored" / "all_results.json").read_text()) == pytest.approx(run.figures)


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"learning_rat": 1}, "Did you mean --learning_rate"),
        ({"nonsense": None}, "--nonsense is not a flag"),
        ({"help": True}, "--help"),
        ({"max_steps": 2.5}, "--max_steps"),
        ({"learning_rate": None}, "--learning_rate"),
        ({"image_backbone": object()}, "--image_backbone"),
        ({"dataset": "phantom"}, "once"),
    ],
)
def test_a_mistaken_keyword_is_named(frame, quickly, keywords, named):
    with pytest.raises(InputError, match=named):
        clinvqa.train(frame, **quickly | keywords)


def test_evaluate_refuses_the_flags_of_training_and_a_table_as_the_model(trained, frame, workshop, refusal):
    assert "is a file" in refusal(main, ["evaluate", str(workshop / "table.csv"), str(trained)])
    with pytest.raises(InputError, match="--learning_rate is not a flag"):
        evaluate(trained, frame, learning_rate=1)
    assert "--max_steps is not a flag" in refusal(main, ["evaluate", str(trained), "phantom", "--max_steps", "1"])


def process_state():
    return (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        torch.get_rng_state().tolist(),
        torch.get_num_threads(),
        torch.are_deterministic_algorithms_enabled(),
        torch.is_grad_enabled(),
        dict(os.environ),
        transformers.logging.get_verbosity(),
        transformers.logging.is_progress_bar_enabled(),
        (logging.root.level, logging.root.handlers[:], logging.getLogger("clinvqa").level),
        dict(AcceleratorState._shared_state),
        dict(PartialState._shared_state),
    )


def test_runs_change_nothing_in_the_process(frame, quickly, trained):
    AcceleratorState._reset_state(True)
    own = Accelerator(cpu=True)
    with torch.no_grad():
        before = process_state()
        clinvqa.train(frame, **quickly, bf16=True, full_determinism=True, log_level="error", use_cpu=True)
        clinvqa.train(frame, **quickly, overwrite_output_dir=True)
        evaluate(trained, frame)
        assert process_state() == before
    assert own.mixed_precision == "no"
    AcceleratorState._reset_state(True)


@pytest.mark.parametrize("hidden", [False, True])
def test_a_notebook_gets_progress_bars_unless_it_declines_them(frame, quickly, tmp_path, monkeypatch, capsys, hidden):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    clinvqa.train(frame, **quickly, disable_tqdm=hidden, cache_dir=tmp_path / "cache")
    printed = capsys.readouterr().err
    assert [f"{title}:" in printed for title in ("Encoding images", "Training", "Answering")] == [not hidden] * 3
