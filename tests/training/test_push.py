"""Pushes, with the real Hub client against a stand-in on loopback."""

import json
import shutil

import pandas as pd
import pytest
from alone import run_without_clinvqa
from stand_in_hub import Handler
from tiny import VOCABULARY, tiny_model, tiny_processor
from transformers import BertJapaneseTokenizer

from clinvqa import InputError, VQAPipeline
from clinvqa.cli import main
from clinvqa.data.tables.spreadsheet import from_cell
from clinvqa.runs.output_folder.ownership import MANIFEST

PARTS = {
    "model": tiny_model,
    "config": lambda: tiny_model().config,
    "processor": tiny_processor,
    "pipeline": lambda: VQAPipeline(tiny_model(), processor=tiny_processor()),
}


def test_a_run_pushes_one_private_commit_that_answers_elsewhere_and_holds_nothing_local(
    train, hub, workshop, tmp_path, capsys
):
    (folder := tmp_path / "out").mkdir()
    (folder / "notes.txt").write_text("not for the Hub")
    train(folder, "--push_to_hub", "--hub_model_id", "me/vqa")
    assert (hub.private, hub.commits) == ({"me/vqa": True}, ["me/vqa"])
    assert "--min_answer_count" in capsys.readouterr().err
    kept_here = {path.name for path in folder.iterdir()} - hub.files["me/vqa"].keys()
    assert kept_here == {"all_results.json", "predictions.csv", "report.html", "trained_on.json", "notes.txt", MANIFEST}
    for name, content in hub.files["me/vqa"].items():
        assert str(workshop.parent).encode() not in content and b"patient1" not in content, name

    rows = pd.read_csv(folder / "predictions.csv")
    run_without_clinvqa(
        f"""
        import json
        from transformers import AutoModel, AutoProcessor, pipeline
        AutoModel.from_pretrained("me/vqa", trust_remote_code=True).save_pretrained("again")
        AutoProcessor.from_pretrained("me/vqa", trust_remote_code=True).save_pretrained("again")
        rows = {rows[["image", "question"]].to_dict("records")}
        task, names = "visual-question-answering", ("me/vqa", "again")
        answers = [pipeline(task, model=name, trust_remote_code=True)(rows, decline=False) for name in names]
        json.dump(answers, open("answers.json", "w"))
        """,
        tmp_path,
        HF_ENDPOINT=hub.url,
        HF_HOME=str(tmp_path / "home"),
    )
    for answers in json.loads((tmp_path / "answers.json").read_text()):
        assert [ranked[0]["answer"] for ranked in answers] == rows["prediction"].map(from_cell).tolist()


def test_a_tokenizers_own_files_are_pushed(train, hub, workshop, tmp_path):
    backbone = shutil.copytree(workshop / "bert", tmp_path / "bert", ignore=shutil.ignore_patterns("tokenizer*"))
    (backbone / "vocab.txt").write_text("\n".join(VOCABULARY))
    BertJapaneseTokenizer(str(backbone / "vocab.txt"), word_tokenizer_type="basic").save_pretrained(backbone)
    train(tmp_path / "out", "--text_backbone", backbone, "--max_steps", 1, "--push_to_hub", "--hub_model_id", "me/vqa")
    assert "vocab.txt" in hub.files["me/vqa"]


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_a_run_opens_nothing_but_the_revision_that_it_names(hub, trained, workshop, tmp_path, monkeypatch, command):
    asked, get = set(), Handler.do_GET
    hub.files["me/vqa"] = {path.name: path.read_bytes() for path in trained.iterdir()}
    for method in ("do_GET", "do_HEAD"):
        monkeypatch.setattr(Handler, method, lambda self: asked.update(self.path.split("/")) or get(self))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    table = str(workshop / "table.csv")
    words = ["me/vqa", table] if command == "evaluate" else ["--model_name_or_path", "me/vqa", "--dataset", table]
    words += ["--max_steps", "1", "--bf16", "false"] if command == "train" else []
    main([command, *words, "--revision", "v1", "--output_dir", str(tmp_path / "out")])
    assert "v1" in asked and "main" not in asked


def test_a_hub_that_is_down_gets_one_line_before_any_training(train, hub, tmp_path, refusal):
    hub.shutdown()
    hub.server_close()
    last = refusal(train, tmp_path, "--push_to_hub", "--hub_model_id", "me/vqa").splitlines()[-1]
    assert "cannot open me/vqa: the Hub cannot be reached" in last
    assert not list(tmp_path.iterdir())


def test_a_public_repository_is_refused_before_training_unless_asked_for(train, hub, tmp_path, refusal):
    hub.private["me/open"] = False
    push = ("--push_to_hub", "--hub_model_id", "me/open")
    assert "public" in refusal(train, tmp_path, *push)
    assert not hub.commits and not list(tmp_path.iterdir())
    train(tmp_path, *push, "--hub_private_repo", "false")
    assert hub.commits == ["me/open"]


@pytest.mark.parametrize("part", PARTS)
def test_every_way_to_push_is_private_and_brings_the_code(hub, tmp_path, part):
    pushed = PARTS[part]()
    pushed.push_to_hub("me/first")
    pushed.save_pretrained(tmp_path, push_to_hub=True, repo_id="me/second")
    assert hub.private == {"me/first": True, "me/second": True}
    assert all("clinvqa_checkpoint.py" in hub.files[repo] for repo in hub.private)
    hub.private["me/open"] = False
    with pytest.raises(InputError, match="public"):
        pushed.push_to_hub("me/open")
    assert "me/open" not in hub.commits
