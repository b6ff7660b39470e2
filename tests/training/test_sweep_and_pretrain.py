import errno
import json
import os
import subprocess
import sys

import pandas as pd
import pytest
import torch
from torch.testing import assert_close
from transformers import AutoModel

from clinvqa.cli import main
from clinvqa.runs.sweep import read_variants
from clinvqa.settings.recipe import SWEEPS, shipped_names
from clinvqa.settings.settings import make_settings
from clinvqa.training.contrastive import nt_xent


@pytest.fixture
def sweep(flags, tmp_path):
    def run(*more, variants="{linear: {head: linear}, '=san': {fusion: san}}"):
        (tmp_path / "sweep.yaml").write_text(f"flags: {{max_steps: 2}}\nvariants: {variants}")
        main(["sweep", str(tmp_path / "sweep.yaml"), *flags, "--output_dir", str(tmp_path / "out"), *more])
        return pd.read_csv(tmp_path / "out" / "results.csv", index_col="variant")

    return run


def figures(folder, name):
    return pd.Series(json.loads(path.read_text())["figures"][name] for path in folder.glob("*/run.json"))


def test_a_sweep_tabulates_folds_and_continues_where_it_stopped(sweep, tmp_path, refusal):
    sweep("--folds", "3", "--variants", "linear")
    done = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("run.json")}
    table = sweep("--folds", "3")
    assert done == {path: path.stat().st_mtime_ns for path in (tmp_path / "out" / "linear").rglob("run.json")}
    assert table["runs"].to_dict() == {"linear": 3, "'=san": 3}
    assert figures(tmp_path / "out" / "san", "test_samples").sum() == 99
    accuracies = figures(tmp_path / "out" / "linear", "test_accuracy")
    assert table.loc["linear", ["test_accuracy", "test_accuracy_sd"]].tolist() == pytest.approx(
        [accuracies.mean(), accuracies.std()]
    )
    assert "other flags or data" in refusal(sweep, "--folds", "3", "--learning_rate", "0.5")
    assert "other flags or data" in refusal(sweep, "--folds", "2")
    assert sweep("--folds", "3", "--variants", "linear").equals(table)


def test_a_variant_whose_backbone_is_missing_is_named_and_the_rest_run(sweep):
    table = sweep("--random_splits", "1", "--seeds", "2", variants="{gone: {image_backbone: no/such/folder}, here: }")
    assert table["runs"].tolist() == [0, 2]
    assert "no/such/folder" in table.loc["gone", "not_run"]


def test_a_full_disk_stops_a_sweep(sweep, refusal, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("torch.save", fail)
    assert "is full" in refusal(sweep)


def test_a_sweep_replaces_no_table_that_it_did_not_write(sweep, tmp_path, refusal):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "results.csv").write_text("mine")
    assert "results.csv, which no run wrote" in refusal(sweep)


@pytest.mark.parametrize("name", shipped_names(SWEEPS))
def test_the_variants_of_a_shipped_sweep_are_valid_and_distinct(name):
    variants = read_variants(name, {})
    assert len({repr(sorted(make_settings(**own).values.items())) for own in variants.values()}) == len(variants) > 1


def test_pretraining_changes_a_backbone_that_a_recipe_can_name(train, workshop, tmp_path):
    backbone = tmp_path / "backbone"
    main(
        f"pretrain {workshop} --image_backbone {workshop}/resnet --image_size 32 --max_steps 2 "
        f"--output_dir {backbone}".split()
    )
    before, after = (AutoModel.from_pretrained(folder) for folder in (workshop / "resnet", backbone))
    assert not torch.equal(next(before.parameters()), next(after.parameters()))
    train(tmp_path / "model", "--image_backbone", backbone, "--max_steps", 1)
    assert_close(AutoModel.from_pretrained(tmp_path / "model").image_encoder.backbone.state_dict(), after.state_dict())


def test_nt_xent_is_simclrs():
    views = torch.tensor([[1.0, 0], [2, 0], [0, 1], [0, 3]])
    assert nt_xent(views, 0.5).item() == pytest.approx(-torch.tensor([2.0, 0, 0]).log_softmax(0)[0].item())


def test_negatives_and_their_gradients_cross_processes(tmp_path):
    (tmp_path / "halves.py").write_text(
        "import torch\n"
        "from clinvqa.training.contrastive import nt_xent\n"
        "torch.manual_seed(0)\n"
        "views = torch.randn(8, 3, requires_grad=True)\n"
        "nt_xent(views, 0.2).backward()\n"
        "torch.distributed.init_process_group('gloo')\n"
        "rank = torch.distributed.get_rank()\n"
        "half = views.detach().chunk(2)[rank].requires_grad_()\n"
        "nt_xent(half, 0.2).backward()\n"
        "torch.testing.assert_close(half.grad / 2, views.grad.chunk(2)[rank])\n"
        "torch.distributed.destroy_process_group()\n"
    )
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node", "2", "--master_addr", "127.0.0.1"]
    launch += ["--master_port", "29501"]  # another test file may be using the default
    assert (
        subprocess.run(
            [*launch, tmp_path / "halves.py"], env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"}, timeout=200
        ).returncode
        == 0
    )


@pytest.mark.parametrize(("asked", "trainings"), [([], 1), (["--calibration_twin", "true"], 3)])
def test_a_sweep_trains_calibration_twins_only_when_asked(sweep, caplog, asked, trainings):
    sweep("--random_splits", "1", *asked, variants="{only: }")
    assert caplog.text.count("Training on") == trainings
