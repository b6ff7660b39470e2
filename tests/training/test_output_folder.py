"""An output folder holds one run's files, whole, and whatever else its owner keeps there."""

import errno
import itertools
import json
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
import torch

from clinvqa import InputError
from clinvqa.checkpoints import load_pipeline
from clinvqa.cli import main
from clinvqa.runs.output_folder import OutputFolder
from clinvqa.runs.output_folder.ownership import MANIFEST

BRIEFLY = ("--max_steps", 1)
OLD = {"config.json": "old", "model.safetensors": "old", "vocab.txt": "old", "predictions.csv": "old"}
NEW = {"config.json": "new", "model.safetensors": "new", "tokenizer.json": "new"}
OWN = {"notes.txt": "mine"}
CHANGES = ("mkdir", "rename", "replace", "symlink", "link", "unlink", "rmdir", "fsync")


def shown(folder):
    """What a reader finds in the folder."""
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def save(path, files):
    with OutputFolder(path) as folder, folder.writing(in_place_of=folder.written()) as place:
        for name, text in files.items():
            (place / name).write_text(text)


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def no_links(*_, **__):
    raise OSError(errno.EPERM, os.strerror(errno.EPERM))


def break_change(patch, number, fault):
    """Calls `fault` in place of the change to the disk that has this number. Returns the count of changes."""
    count = itertools.count()

    def counted(change):
        return lambda *args, **options: fault() if next(count) == number else change(*args, **options)

    for name in CHANGES:
        patch.setattr(os, name, counted(getattr(os, name)))
    patch.setattr(Path, "write_text", counted(Path.write_text))
    return count


@pytest.mark.parametrize("links", [True, False], ids=["links", "no links"])
@pytest.mark.parametrize("killed", [True, False], ids=["killed", "full disk"])
def test_a_save_that_stops_at_any_change_leaves_the_old_files_or_the_new(tmp_path, monkeypatch, killed, links):
    old, new = ({name: text.encode() for name, text in (files | OWN).items()} for files in (OLD, NEW))
    if not links:
        monkeypatch.setattr(os, "symlink", no_links)
    outcomes = []
    for number in itertools.count():
        save(folder := tmp_path / str(number), OLD)
        (folder / "notes.txt").write_text("mine")
        with monkeypatch.context() as patch:
            if killed:  # a copy of that moment is what a kill would leave

                def fault(folder=folder):
                    shutil.copytree(folder, folder.with_suffix(".killed"), symlinks=True)
                    raise KeyboardInterrupt

            count = break_change(patch, number, fault if killed else no_space)
            with suppress(OSError, KeyboardInterrupt):
                save(folder, NEW)
            if next(count) <= number:
                break
        left = folder.with_suffix(".killed") if killed else folder
        assert shown(left) in (old, new) or (not links and "config.json" not in shown(left))
        with OutputFolder(left) as reopened:
            assert reopened.written() == shown(left).keys() - OWN.keys()
        assert {path.name for path in left.iterdir() if not path.is_symlink()} == {*shown(left), MANIFEST}
        outcomes.append([old, new].index(shown(left)))
    assert set(outcomes) == {0, 1}


@pytest.fixture
def earlier(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "out")


@pytest.mark.parametrize(
    ("write", "fault"),
    [
        ("transformers.modeling_utils.safe_save_file", Exception("I/O error: No space left on device (os error 28)")),
        ("torch.save", RuntimeError("[enforce fail at inline_container.cc:659] . unexpected pos 704 vs 598")),
        ("clinvqa.runs.saving.write_figures", OSError(errno.ENOSPC, "No space left on device")),
    ],
)
def test_a_full_disk_is_named_and_keeps_the_old_model(train, earlier, refusal, monkeypatch, write, fault):
    def fail(*_, **__):
        monkeypatch.setattr("shutil.disk_usage", lambda _: shutil._ntuple_diskusage(100, 100, 0))
        raise fault

    before = shown(earlier)
    monkeypatch.setattr(write, fail)
    message = refusal(train, earlier, "--overwrite_output_dir", *BRIEFLY).splitlines()[-1]
    assert f"The disk that holds {earlier} is full" in message
    assert shown(earlier) == before


def test_a_model_is_saved_before_its_test_can_fail_and_resuming_finishes_the_run(train, earlier, monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    flags = ("--min_answer_count", 2, *BRIEFLY)
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr("clinvqa.runs.train.tested", interrupt)
        train(earlier, "--overwrite_output_dir", *flags)
    assert stop.value.code == 130
    assert "Interrupted. To go on" in capsys.readouterr().err.splitlines()[-1]
    assert "rare" not in str(load_pipeline(str(earlier)).model.config.id2label)
    assert not shown(earlier).keys() & {"predictions.csv", "report.html", "README.md"}
    assert "test_accuracy" not in json.loads(shown(earlier)["all_results.json"])
    assert "test_accuracy" in train(earlier, "--resume_from_checkpoint", "latest", *flags)
    assert not list(earlier.glob("checkpoint-*"))


def test_a_cache_with_room_for_training_alone_costs_no_model(train, tmp_path, monkeypatch):
    flags = ("--cache_dir", tmp_path / "cache", "--refit", *BRIEFLY)
    train(tmp_path / "first", *flags, "--do_train")
    monkeypatch.setattr("shutil.disk_usage", lambda _: shutil._ntuple_diskusage(100, 99, 1))
    assert train(tmp_path / "second", *flags)["test_samples"] == 15


@pytest.mark.parametrize("name", ["predictions.csv", "report.html", "README.md", "config.json", "checkpoint-1/a.bin"])
def test_a_file_that_no_run_wrote_is_never_replaced(train, tmp_path, refusal, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert f"{Path(name).parts[0]}, which no run wrote" in refusal(train, tmp_path, "--overwrite_output_dir")
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_a_runs_file_is_its_owners_once_edited(train, earlier, refusal):
    with (earlier / "predictions.csv").open("a") as file:
        file.write("checked by me")
    assert "predictions.csv, which" in refusal(train, earlier, "--overwrite_output_dir")


@pytest.mark.parametrize("manifest", [True, False], ids=["manifest", "first release"])
def test_overwriting_replaces_a_runs_files_and_keeps_the_others(train, earlier, manifest):
    own = [earlier / name for name in ("notes.txt", "modeling_mine.py", "checkpoint-1-best-keep/model.safetensors")]
    for file in own:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    if not manifest:
        (earlier / MANIFEST).unlink()
    assert train(earlier, "--overwrite_output_dir", "--do_train")["epoch"] == 2
    assert [file.read_text() for file in own] == ["mine"] * 3
    assert not (earlier / "predictions.csv").exists()


def test_results_replace_others_only_when_asked_and_never_join_another_model(trained, earlier, workshop, refusal):
    command = ["evaluate", str(earlier), str(workshop / "table.csv"), "--output_dir", str(earlier)]
    assert "--overwrite_output_dir" in refusal(main, command)
    main([*command, "--overwrite_output_dir", "--max_predict_samples", "3"])
    assert len(pd.read_csv(earlier / "predictions.csv")) == 3
    assert shown(earlier)["model.safetensors"] == shown(trained)["model.safetensors"]
    command[1] = str(trained)
    assert "another's" in refusal(main, [*command, "--overwrite_output_dir"])


@pytest.mark.parametrize(
    "command", [["train"], ["sweep", "blind"], ["pretrain", "phantom"]], ids=lambda words: words[0]
)
def test_a_second_run_on_a_folder_is_refused_at_once(tmp_path, refusal, command):
    with OutputFolder(tmp_path):
        assert "Another run is writing" in refusal(main, [*command, "--output_dir", str(tmp_path)])
        with pytest.raises(InputError, match="Another run"), OutputFolder(tmp_path):
            pass
    assert not list(tmp_path.iterdir())


def test_only_the_owner_reads_what_tells_of_single_patients(trained):
    private = {path.name for path in trained.iterdir() if not stat.S_IMODE(path.stat().st_mode) & 0o077}
    assert private >= {"predictions.csv", "report.html", "trained_on.json"}


@pytest.fixture(scope="module")
def interrupted(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("interrupted")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("clinvqa.runs.train.save_model", no_space)
        train(folder)
    return folder


@pytest.mark.parametrize("flag", [("--learning_rate", 0.02), ("--seed", 1), ("--train_text_layers", 1)])
def test_resuming_with_another_flag_is_refused(train, interrupted, refusal, flag):
    assert f"{flag[0]} was" in refusal(train, interrupted, "--resume_from_checkpoint", "latest", *flag)


def test_resuming_with_swapped_answers_is_refused(train, interrupted, workshop, tmp_path, refusal):
    table = pd.read_csv(workshop / "table.csv").replace({"Yes": "no", "no": "Yes"})
    table.to_csv(tmp_path / "table.csv", index=False)
    data = ("--dataset", tmp_path / "table.csv", "--image_dir", workshop)
    assert "answers or splits changed" in refusal(train, interrupted, "--resume_from_checkpoint", "latest", *data)


def test_a_checkpoint_of_the_first_release_resumes_at_its_own_rate_only(train, interrupted, tmp_path, refusal):
    folder = shutil.copytree(interrupted, tmp_path / "out")
    for identity in folder.glob("*/run_identity.json"):
        identity.unlink()
    resume = ("--resume_from_checkpoint", "latest")
    assert "--learning_rate was 0.01" in refusal(train, folder, *resume, "--learning_rate", 0.5)
    assert train(folder, *resume)["train_loss"] == pytest.approx(train(tmp_path / "whole")["train_loss"], abs=1e-3)


def test_a_model_that_diverges_in_its_refit_replaces_nothing(train, earlier, refusal, monkeypatch):
    before, step, steps = shown(earlier), torch.optim.SGD.step, itertools.count()

    def diverge_later(optimizer, _):
        if next(steps):
            optimizer.param_groups[0]["lr"] = float("inf")
        return step(optimizer)

    monkeypatch.setattr(torch.optim.SGD, "step", diverge_later)
    assert "diverged" in refusal(train, earlier, "--overwrite_output_dir", "--refit", "--optim", "sgd", *BRIEFLY)
    assert shown(earlier) == before
