import os
import signal
import sys
from pathlib import Path

import pytest
from pydicom import examples
from runs import AWKWARD
from tiny import tiny_image, tiny_model, tiny_processor

from clinvqa import VQAPipeline
from clinvqa.cli import demo as command
from clinvqa.cli import main

pytest.importorskip("gradio")
expect = pytest.importorskip("playwright.sync_api").expect

from clinvqa.reporting.demo import serving  # noqa: E402


@pytest.fixture(autouse=True)
def restored_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))


def test_asking_in_a_browser(page, tmp_path):
    answers = [*AWKWARD[:4], "{{x}} ${1+1} `y`"]
    vqa = VQAPipeline(tiny_model("q2a-shortlist", id2label=dict(enumerate(answers))), processor=tiny_processor())
    encodings, requests = [], []
    vqa.model.image_encoder.register_forward_hook(lambda *_: encodings.append(1))
    page.on("request", lambda request: requests.append(request.url))
    examples.ct.save_as(tmp_path / "IM0001")
    (tmp_path / "notes.txt").write_text("no image")
    shown = page.locator("#answers")
    expect.set_options(timeout=30_000)

    with serving(vqa) as url:
        page.goto(url)
        page.set_input_files("input[type=file]", tmp_path / "IM0001")
        expect(shown).to_contain_text("Now ask")
        for question in ("is there a lesion?", "<b>which</b> {{side}}"):
            page.get_by_label("2. Question").fill(question)
            page.get_by_role("button", name="Ask", exact=True).click()
            expect(shown).to_contain_text(question)
        best = vqa(tmp_path / "IM0001", question)[0]
        expect(shown.locator(".scores span").first).to_have_text(best["answer"])
        expect(shown.locator(".score").first).to_have_text(f"{best['score']:.1%}")
        for answer in answers:
            expect(shown).to_contain_text(answer)
        expect(page.locator("img[src*='file=']")).to_have_count(2)

        page.get_by_text("More options").click()
        page.get_by_text("Regions that the model attends to").click()
        expect(shown).to_contain_text("Regions that the model attends to")
        assert len(encodings) == 2  # the demo's one, and this test's own call of the pipeline

        page.get_by_label("Clear").first.click()
        expect(shown).to_contain_text("Add an image")
        page.set_input_files("input[type=file]", tmp_path / "notes.txt")
        expect(shown).to_contain_text("not a JPEG, PNG, TIFF or DICOM image")
        uploads = Path(os.environ["GRADIO_TEMP_DIR"])
        assert list(uploads.rglob("IM0001"))
        page.close()

    assert not uploads.exists()
    assert url.startswith("http://127.0.0.1:")
    assert [request for request in requests if not request.startswith((url, "data:", "blob:"))] == []


def test_terminating_the_command_deletes_the_uploads(tmp_path, monkeypatch, capsys):
    VQAPipeline(tiny_model("joint"), processor=tiny_processor()).save_pretrained(tmp_path)

    def upload_and_terminate(seconds):
        tiny_image(0).save(Path(os.environ["GRADIO_TEMP_DIR"]) / "scan.png")
        handlers[signal.SIGTERM](signal.SIGTERM, None)

    handlers = {}
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    monkeypatch.setattr(command, "sleep", upload_and_terminate)
    main(["demo", "--model", str(tmp_path)])
    assert "http://127.0.0.1:" in capsys.readouterr().out
    assert not Path(os.environ["GRADIO_TEMP_DIR"]).exists()


@pytest.mark.parametrize(("flags", "message"), [([], "pip install gradio"), (["--port", "70000"], "--port is 70000")])
def test_mistakes_are_named(monkeypatch, capsys, flags, message):
    monkeypatch.setitem(sys.modules, "gradio", None)
    with pytest.raises(SystemExit, match="2"):
        main(["demo", *flags])
    assert message in capsys.readouterr().err
