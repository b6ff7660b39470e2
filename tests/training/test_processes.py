"""Runs that are killed, and runs in two processes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

SCRIPT = str(Path(__file__).parents[2] / "run_vqa.py")
FINE_TUNED = ["--train_image_layers", "-1", "--train_text_layers", "1", "--augment", "--backbone_learning_rate", "0.01"]
ON_CPU = ["--use_cpu", "true"]
LIST_THREADS_AT_EXIT = f"""
import atexit, runpy
from pathlib import Path
atexit.register(lambda: print("threads:", [name.read_text() for name in Path("/proc/self").glob("task/*/comm")]))
runpy.run_path({SCRIPT!r}, run_name="__main__")
"""


def weights(folder):
    return load_file(folder / "model.safetensors")


@pytest.mark.parametrize("encoders", [FINE_TUNED, ["--augment"]], ids=["fine-tuned", "cached"])
def test_a_killed_and_resumed_run_ends_with_the_same_weights(train, flags, tmp_path, encoders, refusal):
    more = [*encoders, *ON_CPU, "--num_train_epochs", "6", "--save_strategy", "steps", "--save_steps", "7"]
    more += ["--load_best_model_at_end", "false", "--save_total_limit", "9"]
    killed = tmp_path / "killed"
    with subprocess.Popen([sys.executable, SCRIPT, *flags, *more, "--output_dir", killed]) as process:
        while process.poll() is None and not (killed / "checkpoint-14").exists():
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not (killed / "config.json").exists()
    assert "other data" in refusal(train, killed, *more, "--resume_from_checkpoint", "latest", "--split_seed", 5)
    assert "missing.csv" in refusal(train, killed, "--overwrite_output_dir", "--dataset", tmp_path / "missing.csv")
    train(killed, *more, "--resume_from_checkpoint", "latest")
    train(tmp_path / "whole", *more)
    assert_close(weights(killed), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_the_best_epoch_is_restored_whole(train, tmp_path):
    steady = [*FINE_TUNED, *ON_CPU, "--lr_scheduler_type", "constant"]
    steady += ["--learning_rate", "5e-4", "--backbone_learning_rate", "5e-4"]  # at which the loss only falls
    train(tmp_path / "one", *steady, "--num_train_epochs", 1)
    # By the highest loss, the first epoch is the best.
    train(
        tmp_path / "three",
        *steady,
        "--num_train_epochs",
        3,
        "--metric_for_best_model",
        "loss",
        "--greater_is_better",
        "true",
    )
    assert_close(weights(tmp_path / "three"), weights(tmp_path / "one"), rtol=0, atol=0)


def test_two_processes_train_the_model_of_one_and_count_each_question_once(train, flags, tmp_path):
    # Without dropout and the product's running statistics, two half batches give the gradient of the whole one.
    same = [*ON_CPU, "--dropout", "0", "--optim", "sgd", "--learning_rate", "0.5", "--max_train_samples", "64"]
    same += ["--max_eval_samples", "7", "--max_predict_samples", "13", "--load_best_model_at_end", "false"]
    same += ["--product_size", "none"]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node", "2", "--master_addr", "127.0.0.1"]
    two = [*same, "--per_device_train_batch_size", "8", "--output_dir", tmp_path / "two"]
    (script := tmp_path / "script.py").write_text(LIST_THREADS_AT_EXIT)
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    printed = subprocess.check_output([*launch, script, *flags, *two], env=environment, timeout=300, text=True)
    assert printed.count("threads:") == 2
    assert "gloo" not in printed.split("threads:", 1)[1]  # such a thread can abort a process as it exits
    train(tmp_path / "one", *same)
    assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), atol=1e-4, rtol=1e-3)
    figures = json.loads((tmp_path / "two" / "all_results.json").read_text())
    assert (figures["eval_samples"], figures["test_samples"]) == (7, 13)
    assert len(pd.read_csv(tmp_path / "two" / "predictions.csv").drop_duplicates(["image", "question"])) == 13
