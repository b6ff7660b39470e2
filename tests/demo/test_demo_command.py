import json
import os
import signal
import socket
import sys
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest
from tiny import tiny_image, tiny_model, tiny_processor

from clinvqa import InputError, VQAPipeline
from clinvqa.checkpoints import load_pipeline
from clinvqa.cli import demo as command
from clinvqa.cli import main
from clinvqa.configuration.facts import Wordings
from clinvqa.data.tables.spreadsheet import write_csv
from clinvqa.demo.about import About, Accuracy, describe
from clinvqa.demo.answering import FAILED, Answerer, Request
from clinvqa.processing.questions.free_form import gist_of

STORED = Path(__file__).parents[1] / "stored"
CARD = """---
model-index:
- name: mine
  results:
  - task: {type: visual-question-answering}
    dataset: {name: scans, type: scans, split: validation}
    metrics: [{type: accuracy, value: 0.9}]
  - task: {type: visual-question-answering}
    dataset: {name: scans, type: scans, split: test}
    metrics: [{type: ceiling, value: 1.0}, {type: accuracy, value: 0.6}]
---
"""


def test_the_accuracy_is_that_of_the_test_split(tmp_path, facts_model):
    def accuracy_with(file, text):
        (tmp_path / file).write_text(text)
        return describe(str(tmp_path), facts_model.reader).accuracy

    assert describe(f"{tmp_path}/", facts_model.reader).name == tmp_path.name
    assert accuracy_with("all_results.json", '{"eval_accuracy": 0.9}') is None
    for card in ("# No metadata", "---\n[\n---\n", "---\nmodel-index: 3\n---\n", "---\nmodel-index: [a]\n---\n"):
        assert accuracy_with("README.md", card) is None
    assert accuracy_with("README.md", CARD) == Accuracy(0.6)
    assert accuracy_with("all_results.json", '{"test_accu') == Accuracy(0.6)
    figures = {"accuracy": 0.6, "accuracy_low": 0.5, "accuracy_high": 0.7}
    figures |= {"category_plane_accuracy": 0.4, "category_plane_samples": 5}
    results = json.dumps({f"test_{key}": value for key, value in figures.items()})
    assert accuracy_with("all_results.json", results) == Accuracy(0.6, (0.5, 0.7), {"plane": (0.4, 5)})


def test_the_packaged_model_has_a_name_and_an_accuracy(facts_model):
    about = describe(None, facts_model.reader)
    assert about.name == "clinvqa-radiology"
    assert 0 < about.accuracy.value < 1


def test_examples_on_facts_are_answered(tmp_path, facts_model):
    examples = describe(str(tmp_path), facts_model.reader).examples
    assert examples == ["What is the modality?", "In which plane is this?", "Is this CT?", "Is it CT or MRI?"]
    assert not any("reason" in answers[0] for answers in facts_model(tiny_image(0), examples))


def test_free_form_examples_are_common_questions_of_the_run(tmp_path):
    vqa = load_pipeline(STORED / "joint-lstm")
    assert describe(str(tmp_path), vqa.reader).examples == []
    counts = {"-ve scan?": 3, "Is there a mass?": 4, "Is Jo Doe ill?": 2}
    rows = [(f"{image}.png", question) for question, count in counts.items() for image in range(count)]
    write_csv(pd.DataFrame(rows * 2, columns=["image", "question"]), tmp_path / "predictions.csv")
    assert describe(str(tmp_path), vqa.reader).examples == ["Is there a mass?", "-ve scan?"]
    vqa.model.config.wordings = asdict(Wordings([gist_of("Is there a mass?").key], None, [], [], False))
    assert describe(str(tmp_path), vqa.reader).examples == ["Is there a mass?"]


def test_only_maps_that_the_model_has_are_offered(facts_model):
    assert "attention" in Answerer(facts_model).methods()
    assert Answerer(VQAPipeline(tiny_model("joint"), processor=tiny_processor())).methods() == ["grad-cam", "hirescam"]


def test_a_failure_replaces_the_answers(facts_model, caplog):
    facts_model.model.register_forward_hook(lambda *_: 1 / 0)
    view = Answerer(facts_model).view(Request(STORED / "grey.png", question="What is the modality?"))
    assert (view.mistake, view.explanation) == (FAILED, None)
    assert "ZeroDivisionError" in caplog.text


def test_terminating_the_command_deletes_the_uploads(monkeypatch, capsys):
    pytest.importorskip("gradio")

    def upload_and_terminate(seconds):
        tiny_image(0).save(Path(os.environ["GRADIO_TEMP_DIR"]) / "scan.png")
        handlers[signal.SIGTERM](signal.SIGTERM, None)

    handlers = {}
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    monkeypatch.setattr(command, "sleep", upload_and_terminate)
    with socket.socket() as proxy:  # one that refuses every connection
        proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        main(["demo", "--model", str(STORED / "joint-lstm")])
    assert "http://127.0.0.1:" in capsys.readouterr().out
    assert not Path(os.environ["GRADIO_TEMP_DIR"]).exists()


def test_a_busy_port_is_named(facts_model, capsys):
    pytest.importorskip("gradio")
    from clinvqa.demo.server import serving

    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(SystemExit, match="2"):
            main(["demo", "--port", str(port), "--model", "is/never/opened"])
        assert f"--port is {port}, but another program is using it. Choose another" in capsys.readouterr().err
        with pytest.raises(InputError, match="no free port"), serving(facts_model, About("mine"), port):
            pass


@pytest.mark.parametrize(("flags", "message"), [([], "pip install gradio"), (["--port", "70000"], "--port is 70000")])
def test_mistakes_are_named(monkeypatch, capsys, flags, message):
    monkeypatch.setitem(sys.modules, "gradio", None)
    with pytest.raises(SystemExit, match="2"):
        main(["demo", *flags])
    assert message in capsys.readouterr().err
