"""Every flag has its effect or is refused."""

import json
from dataclasses import fields
from datetime import timedelta

import pytest
import torch
from safetensors.torch import load_file
from transformers import TrainingArguments

from clinvqa import InputError
from clinvqa.checkpoints import load_pipeline
from clinvqa.cli import main
from clinvqa.runs.isolation import isolated
from clinvqa.runs.sweep import read_variants
from clinvqa.settings.settings import PARSER, make_settings


def settings(line):
    with isolated():
        return make_settings(**PARSER.given(line.split()))


@pytest.mark.parametrize(
    "line",
    [
        "--gamma_negative 2",
        "--answer_size 64 --head linear",
        "--product_dropout 0.1 --product_size none",
        "--answer_text --recipe q2a-paper",
        "--answer_text --recipe joint-compact --question_encoder lstm",
        "--word_vectors words.vec --recipe joint-compact",
        "--train_language_layers 1",
        "--backbone_learning_rate 0.1",
        "--cached_views 5",
        "--question_budget 99 --max_steps 3",
        "--optim sgd --radam",
        "--adam_beta1 0.5 --optim sgd",
        "--warmup_steps 10 --recipe q2a-paper",
        "--load_best_model_at_end --save_strategy no",
        "--metric_for_best_model loss --recipe q2a-best",
        "--eval_steps 5 --eval_strategy epoch",
        "--hub_private_repo true",
        "--max_predict_samples 5 --do_train",
        "--resume_from_checkpoint latest --do_eval",
        "--do_eval false",
        "--model_revision v1",
        "--fp16 --use_cpu",
        "--neftune_noise_alpha 5",
        "--bf16_full_eval",
        "--hub_strategy checkpoint",
        "--dataloader_drop_last",
        "--num_train_epochs 0",
        "--learning_rate nan",
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(line):
    with pytest.raises(InputError, match=f"^{line.split()[0]} "):
        settings(line)


def test_flags_that_restate_what_a_run_does_are_taken():
    line = (
        "--remove_unused_columns false --hub_strategy end --question_budget none --optim adamw_torch --report_to none"
    )
    assert settings(line).run.question_budget is None


def test_each_of_transformers_flags_is_a_keyword_that_takes_its_default():
    with isolated():
        defaults = make_settings(recipe="blank").run
        keywords = {field.name: getattr(defaults, field.name) for field in fields(TrainingArguments)}
    del keywords["accelerator_config"]  # which has become an object
    assert PARSER.checked(keywords).keys() == keywords.keys()


def test_label_smoothing_works_beside_the_models_own_loss(train, tmp_path):
    losses = [
        train(tmp_path / str(number), "--max_steps", 1, *flags.split())["train_loss"]
        for number, flags in enumerate(
            ["--loss asymmetric", "--loss asymmetric --label_smoothing_factor 0.1", "--label_smoothing_factor 0.1"]
        )
    ]
    assert len({round(loss, 4) for loss in losses}) == 3


def test_a_run_on_the_cpu_of_a_gpu_machine_takes_the_cpus_precision(monkeypatch):
    monkeypatch.setattr("torch.accelerator.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda **_: True)
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)
    assert not settings("--use_cpu").run.bf16


def test_processes_on_cpus_wait_for_as_long_as_they_are_told(monkeypatch):
    def join(backend, timeout):
        raise TimeoutError(timeout)

    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr("torch.distributed.init_process_group", join)
    with pytest.raises(TimeoutError, match=str(timedelta(seconds=7777))):
        settings("--use_cpu --ddp_timeout 7777")


def test_a_sweep_gives_a_shared_flag_to_the_variants_that_can_use_it():
    variants = read_variants("joint-ablation", {"word_vectors": "words.vec"})
    assert ["word_vectors" in flags for flags in variants.values()] == ["LSTM" in title for title in variants]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("sweep blind --word_vectors words.vec", "--word_vectors"),
        ("sweep blind --push_to_hub", "--push_to_hub"),
        ("sweep blind --pool train", "--pool"),
        ("pretrain phantom --eval_strategy epoch", "--eval_strategy"),
        ("pretrain phantom --label_smoothing_factor 0.1", "--label_smoothing_factor"),
        ("pretrain phantom --optim sgd --radam", "--optim"),
    ],
)
def test_the_other_commands_refuse_what_they_cannot_do(refusal, tmp_path, line, named):
    assert named in refusal(main, [*line.split(), "--output_dir", str(tmp_path)])


def test_a_recipe_finds_its_sibling_from_any_folder(tmp_path):
    (tmp_path / "base.yaml").write_text("recipe: q2a-compact\nlearning_rate: 0.25")
    (tmp_path / "mine.yaml").write_text("recipe: base.yaml\nquestion_budget: null")
    (tmp_path / "sweep.yaml").write_text("variants: {mine: {recipe: mine.yaml}}")
    run = settings(f"--recipe {read_variants(str(tmp_path / 'sweep.yaml'), {})['mine']['recipe']}").run
    assert (run.learning_rate, run.question_budget) == (0.25, None)


@pytest.mark.parametrize(
    ("text", "named"),
    [("a: " + "[" * 5000, "nested too deeply"), ("a: [b", "not valid YAML"), ("recipe: ./bad.yaml", "on itself")],
    ids=["deep", "unclosed", "circular"],
)
def test_a_recipe_that_cannot_be_read_gets_one_line(tmp_path, refusal, text, named):
    (tmp_path / "bad.yaml").write_text(text)
    (line,) = refusal(main, ["train", "--recipe", str(tmp_path / "bad.yaml")]).splitlines()
    assert named in line


def test_a_cache_that_cannot_be_made_is_named_with_the_way_out(train, tmp_path, refusal, monkeypatch):
    (tmp_path / "home").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("CLINVQA_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert "CLINVQA_CACHE" in refusal(train, tmp_path / "out")


def test_a_fault_in_the_trainers_set_up_blames_no_flag(train, tmp_path, monkeypatch):
    def fail(_):
        raise RuntimeError("no such device")

    monkeypatch.setattr("transformers.Trainer.create_accelerator_and_postprocess", fail)
    with pytest.raises(RuntimeError, match=r"^no such device"):
        train(tmp_path)


def test_radam_optimises_with_the_given_betas(train, tmp_path, monkeypatch):
    betas, step = [], torch.optim.RAdam.step
    monkeypatch.setattr(torch.optim.RAdam, "step", lambda self, _: betas.append(self.defaults["betas"]) or step(self))
    flags = ("--radam", "--adam_beta1", 0.8, "--max_steps", 3)
    train(tmp_path / "still", *flags, "--learning_rate", 0)
    train(tmp_path / "moved", *flags)
    assert betas == [(0.8, 0.999)] * 6
    still, moved = (load_file(tmp_path / name / "model.safetensors") for name in ("still", "moved"))
    assert not torch.equal(still["head.scorer.weight"], moved["head.scorer.weight"])


@pytest.mark.parametrize("more", [(), ("--shortlist_size", "none")], ids=["shortlist", "all answers"])
def test_answer_text_starts_answers_that_read_alike_from_the_same_weights(train, tmp_path, more):
    train(tmp_path, "--learning_rate", 0, "--max_steps", 1, *more)
    model = load_pipeline(str(tmp_path)).model
    rows = dict(zip(model.config.id2label.values(), model.answer_scorer().weight, strict=True))
    first, second, *_ = (row for answer, row in rows.items() if answer.startswith("rare"))  # two unknown tokens each
    torch.testing.assert_close(first, second, atol=1e-4, rtol=0)
    assert (first - rows["no"]).norm() > 1
    assert json.loads((tmp_path / "config.json").read_text())["product_size"]


def test_the_cards_command_holds_no_path_from_the_home_folder():
    assert "--facts FACTS" in make_settings(facts="~/ward 7/facts.yaml").command(None)
