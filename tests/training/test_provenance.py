"""A checkpoint is never scored on the rows that it was trained on."""

import json
import shutil

import pandas as pd
import pytest
from tiny import tiny_image

from clinvqa.cli import main
from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import load_splits


def test_evaluation_cuts_the_models_own_dataset_as_training_did(train, tmp_path):
    first = train(tmp_path / "model", "--split_seed", 5)
    again = train(tmp_path / "again", "--model_name_or_path", tmp_path / "model", "--do_eval")
    assert again == pytest.approx({key: value for key, value in first.items() if key in again}, abs=1e-4)
    assert again["test_samples"] == 15
    assert not (tmp_path / "again" / "model.safetensors").exists()


def test_no_other_cut_of_the_table_scores_a_training_row(train, trained, workshop, tmp_path, refusal):
    tiny_image(99).save(tmp_path / "new.png")
    (tmp_path / "more.csv").write_text((workshop / "table.csv").read_text() + f"{tmp_path}/new.png,which side?,left\n")
    more = ("--model_name_or_path", trained, "--dataset", tmp_path / "more.csv", "--image_dir", workshop)
    unseen = 99 - json.loads((trained / "all_results.json").read_text())["train_samples"] + 1
    assert train(tmp_path / "more", *more, "--do_eval")["test_samples"] == unseen
    assert "no held-out questions" in refusal(
        train,
        tmp_path / "same",
        "--model_name_or_path",
        trained,
        "--do_eval",
        "--dataset",
        training_rows(workshop, tmp_path),
    )


def training_rows(workshop, folder):
    rows = load_splits(DataArguments(str(workshop / "table.csv"))).table["train"]
    rows.select_columns(["image", "question", "answers"]).to_json(folder / "train-rows.jsonl")
    return folder / "train-rows.jsonl"


def test_training_further_keeps_the_cut_and_a_refit_has_no_validation_left(train, tmp_path):
    train(tmp_path / "first", "--split_seed", 3)
    train(tmp_path / "second", "--model_name_or_path", tmp_path / "first", "--refit")
    third = train(tmp_path / "third", "--model_name_or_path", tmp_path / "second", "--do_eval")
    assert len({tuple(pd.read_csv(path)["image"]) for path in tmp_path.glob("*/predictions.csv")}) == 1
    assert "eval_accuracy" not in third


@pytest.fixture
def on(train, workshop, tmp_path):
    """Runs a checkpoint on a table of the workshop's images, and returns the figures and the test images."""

    def run(name, model, table, *more):
        table.to_csv(tmp_path / "table.csv", index=False)
        data = ("--dataset", tmp_path / "table.csv", "--image_dir", workshop)
        figures = train(tmp_path / name, *(["--model_name_or_path", model] if model else []), *data, *more)
        return figures, set(pd.read_csv(tmp_path / name / "predictions.csv")["image"])

    return run


def test_a_model_trained_on_a_grown_table_remembers_the_first_one_too(on, workshop, tmp_path):
    table = pd.read_csv(workshop / "table.csv")
    on("first", None, table[:75], "--split_seed", 1)
    _, held_out = on("second", tmp_path / "first", table)
    assert len(held_out) < 5  # which a new model would have
    assert on("again", tmp_path / "second", table, "--do_eval")[1] == held_out


def test_a_new_patient_column_brings_no_training_row_into_the_test(on, trained, workshop):
    table = pd.read_csv(workshop / "table.csv")
    trained_on = set(load_splits(DataArguments(str(workshop / "table.csv"))).table["train"]["image"])
    table["patient_id"] = table.index // 3 % 11
    assert not on("grouped", trained, table, "--do_eval")[1] & trained_on


def test_training_further_tests_no_patient_that_the_model_has_seen(on, workshop, tmp_path):
    table = pd.read_csv(workshop / "table.csv")
    table["patient_id"] = table.index // 3 % 22
    on("first", None, table[:24], "--max_steps", 1)
    seen = load_splits(DataArguments(str(tmp_path / "table.csv"), image_dir=str(workshop)))["train"]["group"]
    for seed in range(3):
        on(f"second-{seed}", tmp_path / "first", table, "--max_steps", 1, "--split_seed", seed)
        tested = pd.read_csv(tmp_path / f"second-{seed}" / "predictions.csv", dtype=str)["patient_id"]
        assert not set(tested) & set(seen)


def test_the_output_folder_remembers_without_the_cache(on, trained, workshop, tmp_path, caplog):
    table, model = pd.read_csv(workshop / "table.csv")[:-1], shutil.copytree(trained, tmp_path / "model")
    expected = on("cached", model, table, "--do_eval")[1]
    assert on("moved", model, table, "--do_eval", "--cache_dir", tmp_path / "empty")[1] == expected
    assert "scored too" not in caplog.text
    (model / "trained_on.json").unlink()
    on("bare", model, table, "--do_eval", "--cache_dir", tmp_path / "other")
    assert "scored too" in caplog.text


@pytest.mark.parametrize("content", [b"", b'[["a"], ["b', b"[]", b"[1, 2]", b"\xff"])
def test_a_damaged_record_of_the_training_rows_is_refused(train, trained, tmp_path, refusal, content):
    model = shutil.copytree(trained, tmp_path / "model")
    (model / "trained_on.json").write_bytes(content)
    assert "trained_on.json, the record" in refusal(train, tmp_path / "out", "--model_name_or_path", model, "--do_eval")


def test_a_sweep_from_a_checkpoint_keeps_its_cut_and_refuses_folds(train, flags, tmp_path, refusal):
    train(tmp_path / "model", "--split_seed", 5)
    (tmp_path / "sweep.yaml").write_text("variants: {same: {learning_rate: 0}}")
    sweep = ["sweep", f"{tmp_path}/sweep.yaml", *flags, "--model_name_or_path", f"{tmp_path}/model"]
    sweep += ["--output_dir", f"{tmp_path}/sweep"]
    main(sweep)
    figures = json.loads((tmp_path / "sweep/same/seed-42/run.json").read_text())["figures"]
    assert figures["eval_accuracy"] == json.loads((tmp_path / "model/all_results.json").read_text())["eval_accuracy"]
    assert figures["test_ceiling"] == json.loads((tmp_path / "model/all_results.json").read_text())["test_ceiling"]
    assert "was trained on rows" in refusal(main, [*sweep, "--folds", "2"])


def test_a_table_of_training_rows_alone_has_nothing_to_evaluate(train, trained, workshop, tmp_path, refusal):
    model = shutil.copytree(trained, tmp_path / "model")
    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | {"trained_on": None}))
    pd.read_csv(workshop / "table.csv").assign(split="train").to_csv(tmp_path / "all.csv", index=False)
    data = ("--dataset", tmp_path / "all.csv", "--image_dir", workshop)
    assert "no held-out" in refusal(train, tmp_path / "out", "--model_name_or_path", model, "--do_eval", *data)
