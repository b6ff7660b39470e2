import io
import json
import shutil
import stat

import pandas as pd
import pytest
import torch
from alone import run_without_clinvqa
from safetensors.torch import load_file
from tiny import BACKBONES, tiny_image, tiny_processor
from torch.testing import assert_close
from transformers import AutoModel, BlipConfig, BlipForQuestionAnswering, set_seed

import clinvqa
from clinvqa import InputError, VQAProcessor
from clinvqa.checkpoints import load_pipeline
from clinvqa.cli import main
from clinvqa.data.tables.spreadsheet import from_cell
from clinvqa.modeling.image_encoder import ImageEncoder
from clinvqa.processing.images import read_image
from clinvqa.settings.recipe import RECIPES, shipped_names
from clinvqa.settings.settings import PARSER, make_settings


def parse_settings(argv):
    return make_settings(**PARSER.given(argv))


def weights(folder):
    return load_file(folder / "model.safetensors")


def results(folder):
    return json.loads((folder / "all_results.json").read_text())


@pytest.fixture
def encoded(monkeypatch):
    """The sizes of the batches that reach an image encoder outside the report's heat maps."""
    sizes, forward = [], ImageEncoder.forward
    monkeypatch.setattr(
        ImageEncoder, "forward", lambda self, pixels: sizes.append(len(pixels)) or forward(self, pixels)
    )
    monkeypatch.setattr("clinvqa.runs.saving.html_report", lambda *_: "")
    return sizes


def test_a_run_learns_from_the_image_and_reports_every_figure(trained):
    figures, predictions = results(trained), pd.read_csv(trained / "predictions.csv")
    assert figures["test_samples"] == len(predictions) == 15
    assert figures["test_accuracy"] == pytest.approx(predictions["correct"].mean())
    assert figures["test_accuracy_low"] < figures["test_accuracy"] <= figures["test_accuracy_high"]
    assert figures["test_accuracy"] > max(
        figures["test_shuffled_image_accuracy"], figures["test_question_only_accuracy"]
    )
    keys = ("open_accuracy", "closed_accuracy", "balanced_accuracy", "macro_f1", "ceiling", "calibration_error")
    assert all(0 <= figures[f"{split}_{key}"] <= 1 for split in ("eval", "test") for key in keys)
    assert not list(trained.glob("checkpoint-*"))


def test_remote_code_gives_the_answers_and_scores_of_predictions_csv_at_any_batch_size(trained, tmp_path):
    rows = pd.read_csv(trained / "predictions.csv")
    run_without_clinvqa(
        f"""
        import json
        from transformers import pipeline
        vqa = pipeline("visual-question-answering", model="{trained}", trust_remote_code=True, top_k=1)
        rows = {rows[["image", "question"]].to_dict("records")}
        json.dump([vqa(rows, batch_size=size, decline=False) for size in (1, 4, 64)], open("answers.json", "w"))
        json.dump([best.get("reason", "") for (best,) in vqa(rows)], open("reasons.json", "w"))
        """,
        tmp_path,
    )
    assert json.loads((tmp_path / "reasons.json").read_text()) == rows["declined"].fillna("").tolist()
    for answers in json.loads((tmp_path / "answers.json").read_text()):
        assert [best["answer"] for (best,) in answers] == rows["prediction"].map(from_cell).tolist()
        assert [best["score"] for (best,) in answers] == pytest.approx(rows["score"].tolist(), abs=1e-3)


def test_ask_prints_the_pipelines_answers(trained, workshop, capsys):
    image, questions = str(workshop / "patient1.png"), ["which side?", "what is this?"]
    main(["ask", image, *questions, "--model", str(trained), "--json"])
    answers = load_pipeline(str(trained))(image, questions, top_k=3)
    printed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert printed == [{"question": q, "answers": a} for q, a in zip(questions, answers, strict=True)]


def test_ask_gives_timestamped_answers_on_a_video(trained, tmp_path, capsys):
    import av

    with av.open(tmp_path / "clip.mp4", "w") as video:
        stream = video.add_stream("mpeg4", rate=4, width=48, height=40)
        for seed in range(10):
            video.mux(stream.encode(av.VideoFrame.from_image(tiny_image(seed))))
        video.mux(stream.encode())
    main(["ask", str(tmp_path / "clip.mp4"), "which side?", "what is this?", "--model", str(trained), "--json"])
    assert [json.loads(line)["seconds"] for line in capsys.readouterr().out.splitlines()] == [0, 0, 1, 1, 2, 2]


def test_each_epoch_gets_short_lines_and_no_bar_outside_a_terminal(train, workshop, tmp_path, capsys, caplog):
    pd.read_csv(workshop / "table.csv").query("question == 'which side?'").to_csv(tmp_path / "t.csv", index=False)
    more = ("--dataset", tmp_path / "t.csv", "--image_dir", workshop, "--load_best_model_at_end", "false")
    figures = train(tmp_path / "out", *more, "--disable_tqdm", "false", "--eval_on_start")
    lines = [line for line in caplog.messages if line.startswith("Epoch")]
    assert [line.split(" loss")[0] for line in lines] == [
        f"Epoch {part}" for part in ("0: validation", "1:", "1: validation", "2:", "2: validation")
    ]
    assert f", accuracy {figures['eval_accuracy']:.1%}" in lines[-1]
    printed = capsys.readouterr()
    assert printed.out.startswith("Saved to")
    assert "%|" not in printed.err


def test_an_epochs_figures_count_each_unknown_answer_as_the_final_ones_do(train, workshop, tmp_path, caplog):
    table = pd.read_csv(workshop / "table.csv")
    table.loc[2::3, "answer"] = [f"finding {number}" for number in range(33)]
    table.query("question != 'is there a lesion?'").to_csv(tmp_path / "table.csv", index=False)
    data = ("--dataset", tmp_path / "table.csv", "--image_dir", workshop)
    figures = train(tmp_path / "out", *data, "--load_best_model_at_end", "false")
    last = [line for line in caplog.messages if line.startswith("Epoch")][-1]
    assert figures["eval_balanced_accuracy"] > 0
    assert last.endswith(f"balanced accuracy {figures['eval_balanced_accuracy']:.1%}")


@pytest.mark.parametrize("instructions", [True, False])
def test_bf16_on_a_cpu_that_emulates_it_is_warned_of(trained, workshop, monkeypatch, caplog, instructions):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: instructions)
    main(["ask", str(workshop / "patient0.png"), "which side?", "--model", str(trained), "--dtype", "bfloat16"])
    parse_settings(["--bf16", "true", "--use_cpu", "true"])
    assert caplog.text.count("slower than fp32") == (0 if instructions else 2)


def test_flags_cannot_reshape_a_checkpoint(train, trained, tmp_path, refusal):
    for flag in (["--shortlist_size", "none"], ["--image_size", 64]):
        assert flag[0] in refusal(train, tmp_path, "--model_name_or_path", trained, "--do_eval", *flag)


@pytest.mark.parametrize("kept", [0, 0.7], ids=["emptied", "zeroed behind its header"])
def test_a_damaged_cache_file_is_replaced(train, tmp_path, kept):
    first = train(tmp_path / "first", "--cache_dir", tmp_path / "cache")
    for shard in (tmp_path / "cache").rglob("*.safetensors"):
        content = shard.read_bytes()
        shard.unlink()
        shard.write_bytes(content[: int(kept * len(content))].ljust(len(content) if kept else 0, b"\0"))
    assert train(tmp_path / "again", "--cache_dir", tmp_path / "cache")["train_loss"] == first["train_loss"]


def test_activation_checkpointing_changes_no_weight(train, tmp_path):
    tuned = ("--train_image_layers", 1, "--train_text_layers", -1, "--optim", "sgd", "--max_steps", 2)
    train(tmp_path / "plain", *tuned)
    train(tmp_path / "lean", *tuned, "--gradient_checkpointing")
    assert_close(weights(tmp_path / "lean"), weights(tmp_path / "plain"))


def test_rows_without_answers_are_predicted(train, trained, workshop, tmp_path):
    (tmp_path / "new.csv").write_text("image,question\npatient1.png,which side?\n")
    train(
        tmp_path / "out",
        "--model_name_or_path",
        trained,
        "--do_predict",
        "--dataset",
        tmp_path / "new.csv",
        "--image_dir",
        workshop,
    )
    assert pd.read_csv(tmp_path / "out" / "predictions.csv")["prediction"].item() in ("left", "right")


def test_a_predictions_file_scores_as_its_model_did(train, trained, tmp_path, refusal):
    assert "--split_by" in refusal(train, tmp_path, "--predictions_file", trained / "predictions.csv")
    assert "would replace" in refusal(train, tmp_path, "--predictions_file", tmp_path / "predictions.csv")
    figures = train(tmp_path, "--do_eval", "--predictions_file", trained / "predictions.csv", "--split_by", "image")
    for key in ("test_accuracy", "test_calibration_error", "test_question_only_accuracy"):
        assert figures[key] == pytest.approx(results(trained)[key])


def test_training_further_adds_answers_and_keeps_the_known(train, trained, workshop, tmp_path):
    (tmp_path / "new.csv").write_text(
        (workshop / "table.csv").read_text().replace("left", "007").replace("Yes", "YES.")
    )
    train(
        tmp_path / "out",
        "--model_name_or_path",
        trained,
        "--dataset",
        tmp_path / "new.csv",
        "--image_dir",
        workshop,
        "--learning_rate",
        0,
    )
    old, new = AutoModel.from_pretrained(trained), AutoModel.from_pretrained(tmp_path / "out")
    assert list(new.config.id2label.values()) == [*old.config.id2label.values(), "007"]
    assert_close(new.head.scorer.weight[:-1], old.head.scorer.weight)


def test_rare_answers_can_be_left_out_and_are_counted(train, tmp_path):
    figures = train(tmp_path, "--min_answer_count", 2, "--balance_answers", 1)
    assert "rare" not in (tmp_path / "config.json").read_text()
    assert figures["train_rare_answer_samples"] > 0


def test_the_cache_changes_nothing_but_the_work(train, tmp_path, encoded):
    train(tmp_path / "cached", "--cache_dir", tmp_path / "cache")
    assert sum(encoded) == 33
    assert stat.S_IMODE((tmp_path / "cache" / "features").stat().st_mode) == 0o700
    train(tmp_path / "again", "--cache_dir", tmp_path / "cache")
    assert sum(encoded) == 33
    assert_close(weights(tmp_path / "again"), weights(tmp_path / "cached"), rtol=0, atol=0)
    # By the losses: rounding differs between the two, and can tip a ReLU and so single weights.
    cached = train(tmp_path / "cached-sgd", "--optim", "sgd")
    uncached = train(tmp_path / "uncached-sgd", "--optim", "sgd", "--feature_cache", "false")
    assert uncached["train_loss"] == pytest.approx(cached["train_loss"], rel=1e-3)


def test_pitvqa_net_trains_on_its_cache_as_it_does_without(workshop, tmp_path, encoded):
    vision, text = BACKBONES["blip_vision"]().to_dict(), BACKBONES["blip_text"]().to_dict()
    set_seed(0)
    BlipForQuestionAnswering(BlipConfig(vision_config=vision, text_config=text)).save_pretrained(tmp_path / "blip")
    tiny_processor().tokenizer.save_pretrained(tmp_path / "blip")
    flags = dict.fromkeys(("image_backbone", "text_backbone"), tmp_path / "blip")
    flags |= {"recipe": "pitvqa-compact", "language_backbone": workshop / "gpt2", "image_size": 32, "bf16": False}
    flags |= {"optim": "sgd", "max_steps": 2, "cache_dir": tmp_path / "cache"}
    cached = clinvqa.train(workshop / "table.csv", output_dir=tmp_path / "cached", **flags)
    assert sum(encoded) == 33
    plain = clinvqa.train(workshop / "table.csv", output_dir=tmp_path / "plain", feature_cache=False, **flags)
    for figure in ("train_loss", "test_accuracy", "test_shuffled_image_accuracy"):
        assert cached.figures[figure] == pytest.approx(plain.figures[figure], rel=1e-3)
    rows = cached.predictions
    answers = load_pipeline(str(tmp_path / "cached"))(rows[["image", "question"]].to_dict("records"))
    assert [ranked[0]["score"] for ranked in answers] == pytest.approx(rows["score"].tolist(), abs=1e-4)


def test_a_refit_trains_on_the_validation_split_too_and_keeps_its_figures(train, tmp_path):
    plain, refit = train(tmp_path / "plain"), train(tmp_path / "refit", "--refit")
    assert refit["train_samples"] == plain["train_samples"] + plain["eval_samples"]
    assert refit["eval_calibration_error"] == plain["eval_calibration_error"]
    assert len({AutoModel.from_pretrained(tmp_path / name).config.temperature for name in ("plain", "refit")}) == 1


def test_a_question_budget_cuts_the_epochs(train, tmp_path):
    assert train(tmp_path, "--num_train_epochs", 9, "--question_budget", 160)["epoch"] == 2


def test_the_cache_follows_images_weights_and_preprocessing(train, workshop, tmp_path, encoded):
    copy = shutil.copytree(workshop, tmp_path / "copy")
    flags = ("--dataset", copy / "table.csv", "--image_backbone", copy / "dinov2", "--cache_dir", tmp_path / "cache")
    flags += ("--image_size", 32)

    def newly_encoded(*more):
        encoded.clear()
        train(tmp_path / "out", *flags, "--overwrite_output_dir", "--max_steps", 1, *more)
        return sum(encoded)

    assert newly_encoded() == 33
    tiny_image(99).save(copy / "patient0.png")
    assert newly_encoded() == 1
    assert newly_encoded("--augment", "--cached_views", 2) == 2 * 25
    assert newly_encoded("--image_size", 48) == 33
    assert newly_encoded("--num_inner_layers", 1) == 33
    backbone = AutoModel.from_pretrained(copy / "dinov2")
    torch.nn.init.normal_(backbone.layernorm.bias)
    backbone.save_pretrained(copy / "dinov2")
    assert newly_encoded() == 33


def test_a_disk_too_small_for_the_cache_is_refused_at_once(train, tmp_path, refusal, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: shutil._ntuple_diskusage(100, 99, 1))
    assert "--cache_dir" in refusal(train, tmp_path / "out", "--cache_dir", tmp_path / "cache")


def test_the_lstm_takes_word_vectors_and_ships_its_tokenizer(workshop, tmp_path):
    (tmp_path / "words.vec").write_text("2 3\nlesion 1 2 3\nunasked 4 5 6\n")
    main(
        f"train --recipe joint-compact --image_backbone {workshop}/resnet --image_size 32 --question_encoder lstm "
        f"--word_vectors {tmp_path}/words.vec --hidden_size 8 --dataset {workshop}/table.csv --max_steps 1 "
        f"--learning_rate 0 --output_dir {tmp_path}/out".split()
    )
    vqa = load_pipeline(str(tmp_path / "out"))
    assert vqa.model.question_encoder.word_vectors.weight[vqa.tokenizer.vocab["lesion"]].tolist() == [1, 2, 3]
    assert vqa(tiny_image(0), "Is there a LESION?") == vqa(tiny_image(0), "is there a lesion ?")


def test_a_model_is_never_overwritten_unasked(train, trained, refusal):
    before = (trained / "model.safetensors").stat().st_mtime_ns
    assert "--overwrite_output_dir" in refusal(train, trained)
    assert "no complete checkpoint" in refusal(train, trained, "--resume_from_checkpoint", "latest")
    assert (trained / "model.safetensors").stat().st_mtime_ns == before


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (["--recipe", "q2a-huge"], "q2a-compact"),
        (["--learning_rat", 1], "--learning_rat"),
        (["--fusion", "sum"], "fusion"),
        (["--excitation", "false"], "--excitation"),
        (["--do_eval"], "--model_name_or_path"),
        (["--model_name_or_path", "no/such/folder"], "no/such/folder"),
        (["--image_backbone", "no/such/folder"], "no/such/folder"),
        (["--min_answer_count", 999], "--min_answer_count"),
        (["--max_train_samples", 0], "--max_train_samples"),
        (["--image_size", 0], "--image_size"),
        (["--image_size", 36], "multiple of 8"),
        (["--product_dropout", 1], "product_dropout"),
        (["--seed", -1], "--seed"),
        (["--do_train", "false"], "--model_name_or_path"),
        (["--do_train", "--predictions_file", "p.csv"], "--predictions_file"),
        (["--language_backbone", "gpt2"], "language backbone"),
        (["--metric_for_best_model", "f1"], "macro_f1"),
        (["--report_to", "nowhere"], "--report_to"),
        (["--learning_rate", 1e30], "diverged"),
    ],
)
def test_mistakes_end_with_status_2_and_name_their_cause(train, tmp_path, refusal, mistake, named):
    assert named in refusal(train, tmp_path, *mistake)


@pytest.mark.parametrize(
    ("flag", "source", "file", "named"),
    [
        ("--model_name_or_path", "trained", "tokenizer.json", "no tokenizer files"),
        ("--model_name_or_path", "trained", "model.safetensors", "damaged"),
        ("--text_backbone", "bert", "tokenizer*.json", "no tokenizer files"),
        ("--image_backbone", "dinov2", "config.json", "no config.json"),
        ("--image_backbone", "dinov2", "model.safetensors", "damaged"),
    ],
)
def test_a_folder_that_was_copied_in_part_is_refused(
    train, trained, workshop, tmp_path, refusal, flag, source, file, named
):
    copy = shutil.copytree(trained if source == "trained" else workshop / source, tmp_path / "copy")
    for path in copy.glob(file):
        path.write_bytes(path.read_bytes()[:-99]) if named == "damaged" else path.unlink()
    assert named in refusal(train, tmp_path / "out", flag, copy)


def test_a_mistyped_folder_that_could_be_a_hub_id_is_named(train, tmp_path, refusal, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "out/modle: no such folder" in refusal(train, tmp_path, "--model_name_or_path", "out/modle")


def test_whoever_may_read_the_config_may_read_the_weights(trained):
    assert (trained / "model.safetensors").stat().st_mode == (trained / "config.json").stat().st_mode


def test_a_tokenizer_that_cannot_pad_is_refused():
    processor = tiny_processor()
    processor.tokenizer.pad_token = None
    with pytest.raises(InputError, match="no padding token"):
        VQAProcessor(processor.image_processor, processor.tokenizer)


def test_a_code_page_without_arrows_still_gets_the_answer(trained, workshop, monkeypatch):
    monkeypatch.setattr("sys.stdout", output := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    main(["ask", str(workshop / "patient0.png"), "which side?", "--model", str(trained)])
    assert b"left" in output.buffer.getvalue()


def test_another_models_report_claims_no_backbone_or_score(trained, workshop, tmp_path, capsys):
    pd.read_csv(trained / "predictions.csv").drop(columns="score").to_csv(tmp_path / "theirs.csv")
    data = ["--dataset", str(workshop / "table.csv"), "--split_by", "image"]
    main(["train", *data, "--predictions_file", f"{tmp_path}/theirs.csv", "--output_dir", str(tmp_path)])
    report = (tmp_path / "report.html").read_text()
    assert "--predictions_file PREDICTIONS_FILE" in report
    assert "Pretrained parts" not in report
    assert "score" not in capsys.readouterr().out.split("report.html")[1]


def test_a_question_too_long_for_the_model_stops_the_run_before_training(train, workshop, tmp_path, refusal):
    (tmp_path / "long.csv").write_text((workshop / "table.csv").read_text() + f"patient7.png,{'is it ' * 30},no\n")
    assert "long.csv, row 101" in refusal(
        train, tmp_path / "out", "--dataset", tmp_path / "long.csv", "--image_dir", workshop
    )
    assert not (tmp_path / "out").exists()


def test_another_backbone_does_not_inherit_the_recipes_image_size():
    lines = ("", "--image_backbone a/b", "--image_size 96 --image_backbone a/b", "--recipe q2a-best")
    assert [parse_settings(line.split()).model.image_size for line in lines] == [168, 224, 96, 224]


def test_evaluating_a_model_on_its_own_dataset_checks_no_image_again(train, trained, tmp_path, monkeypatch):
    read = []
    monkeypatch.setattr("clinvqa.data.checks.read_image", lambda source: read.append(source) or read_image(source))
    train(tmp_path, "--model_name_or_path", trained, "--do_eval")
    assert not read


@pytest.mark.parametrize("recipe", shipped_names(RECIPES))
def test_flags_override_each_recipe_and_the_cards_command_holds_no_path(recipe, tmp_path):
    flags = f"--recipe {recipe} --learning_rate 0.5 --grid_size none --dataset {tmp_path} --text_backbone {tmp_path}"
    settings = parse_settings([*flags.split(), "--hub_token", "secret", "--cache_dir", "here"])
    assert (settings.run.learning_rate, settings.config["grid_size"]) == (0.5, None)
    expected = flags.replace(f"dataset {tmp_path}", "dataset DATASET").replace(str(tmp_path), "TEXT_BACKBONE")
    assert sorted(settings.command(None).split()) == sorted(f"clinvqa train {expected} --output_dir OUTPUT_DIR".split())
