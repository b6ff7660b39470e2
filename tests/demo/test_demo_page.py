import os
from pathlib import Path

import numpy as np
import pytest
import torch
from pydicom import examples
from scan_files import dicom, encoded
from tiny import tiny_image, tiny_model, tiny_processor

from clinvqa import VQAPipeline
from clinvqa.demo.about import About, Accuracy, describe
from clinvqa.demo.answering import Request
from clinvqa.processing.replies import CANNOT_TELL, STRANGE_IMAGE

gr = pytest.importorskip("gradio")
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

from clinvqa.demo.page import Page  # noqa: E402
from clinvqa.demo.server import serving  # noqa: E402

AWKWARD = ["<script>document.title='x'</script>", "a|b", "---", "=1+1", "{{x}} ${1+1} `y`"]
DROP = """(target, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    target.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""
# The texts with less than WCAG's contrast against all that is painted behind them.
FAINT_TEXTS = """() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    const luminance = (colours) => {
        for (const colour of ["white", ...colours]) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => value / 255)
            .map((value) => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (node) => node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
    return [...document.querySelectorAll("body *")].filter((node) => {
        const hasText = [...node.childNodes].some((child) => child.nodeType == 3 && child.data.trim());
        if (!hasText || !node.checkVisibility({opacityProperty: true}) || node.offsetWidth < 2) return false;
        const ratio = luminance([...behind(node), getComputedStyle(node).color]) / luminance(behind(node));
        return Math.max(ratio, 1 / ratio) < 4.5;
    }).map((node) => node.textContent);
}"""


def upload(page, name, content):
    page.set_input_files("input[type=file]", {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def ask(page, question):
    page.get_by_label("Question").fill(question)
    page.get_by_role("button", name="Ask", exact=True).click()
    expect(page.locator("#answers h2")).to_have_text(question)


def expect_answers(page, answers):
    expect(page.locator(".score")).to_have_text([f"{row['score']:.1%}" for row in answers])
    expect(page.locator(".verdict")).to_have_text(answers[0]["answer"])
    expect(page.locator("#caption")).to_contain_text(f"“{answers[0]['answer']}”")


def test_a_model_without_limits_says_so_and_nothing_leaves_the_computer(page, tmp_path):
    vqa = VQAPipeline(tiny_model("q2a-shortlist", id2label=dict(enumerate(AWKWARD))), processor=tiny_processor())
    encodings, requests = [], []
    page.on("request", lambda request: requests.append(request.url))
    examples.ct.save_as(tmp_path / "<i>IM0001")
    shown = page.locator("#answers")

    with serving(vqa, About("<b>mine</b>", examples=[AWKWARD[0]])) as url:
        vqa.model.image_encoder.register_forward_hook(lambda *_: encodings.append(1))
        page.goto(url)
        expect(page.locator("h1")).to_have_text("<b>mine</b>")
        expect(page.locator("#heading")).to_contain_text("No test accuracy")
        expect(page.locator("#examples button")).to_have_text([AWKWARD[0]])
        expect(page.get_by_text("Use the sample scan")).to_be_hidden()
        page.set_input_files("input[type=file]", tmp_path / "<i>IM0001")
        expect(shown).to_contain_text("Now ask")
        for question in ("is there a lesion?", "<b>which</b> {{side}}"):
            ask(page, question)
        expect_answers(page, vqa(tmp_path / "<i>IM0001", question))
        expect(shown).to_contain_text(CANNOT_TELL)
        for answer in AWKWARD:
            expect(shown).to_contain_text(answer)
            expect(page.locator("#answer")).to_contain_text(answer)
        expect(page.locator(".words span")).to_have_text(question.split())
        expect(page.locator("img[src*='file=']")).to_have_count(2)

        page.get_by_label("Regions that the model attends to").check()
        expect(page.locator("#caption")).to_contain_text("Regions that the model attends to")
        assert len(encodings) == 2  # the demo's one, and this test's own call of the pipeline
        uploads = Path(os.environ["GRADIO_TEMP_DIR"])
        assert list(uploads.rglob("*IM0001"))
        assert uploads.stat().st_mode & 0o077 == 0
        page.close()

    assert not uploads.exists()
    assert url.startswith("http://127.0.0.1:")
    assert [request for request in requests if not request.startswith((url, "data:", "blob:"))] == []


def test_nothing_carries_over_to_another_question_frame_or_file(page, facts_model):
    frames = np.stack([tiny_image(seed).convert("L") for seed in range(4)])
    photo, question = encoded(tiny_image(9), "JPEG"), "What is the modality?"
    slider, name = page.get_by_label("range slider for Frame"), page.locator("#file-name")
    first, last, on_photo = facts_model([frames[0], frames[3], photo], question)
    on_plane = facts_model(frames[0], "Axial or coronal?")

    def explain_another(answers):
        page.locator("#answer").get_by_label(answers[-1]["answer"]).check()
        expect(page.locator("#caption")).to_contain_text(f"“{answers[-1]['answer']}”")

    with serving(facts_model, About("mine")) as url:
        page.goto(url)
        upload(page, "scan", dicom(frames))
        expect(slider).to_have_attribute("max", "3")
        expect(page.locator("#image img")).to_be_visible()
        ask(page, "Axial or coronal?")
        explain_another(on_plane)
        ask(page, question)
        expect_answers(page, first)

        explain_another(first)
        picture = page.locator("#image img").get_attribute("src")
        for _ in range(3):  # faster than the model answers
            slider.press("ArrowRight")
        expect(name).to_contain_text("frame 3.")
        expect_answers(page, last)
        expect(page.locator("#image img")).not_to_have_attribute("src", picture)

        explain_another(last)
        page.locator("#image img").evaluate(DROP, [["scan", list(photo)]])
        expect(name).to_have_text("scan")
        expect_answers(page, on_photo)
        expect(slider).to_be_hidden()

        page.locator("h1").evaluate(DROP, [["two frames", list(dicom(frames[:2]))]])
        expect(name).to_contain_text("two frames, frame 0.")
        expect(slider).to_have_value("0")
        expect_answers(page, first)
        for typed, frame in [("99", 1), ("", 1), ("-1", 0)]:
            page.get_by_label("number input for Frame").fill(typed)
            expect(name).to_contain_text(f"frame {frame}.")
        expect(page.locator(".toast-body")).to_have_count(0)

        alerts = []
        page.on("dialog", lambda dialog: (alerts.append(dialog.message), dialog.accept()))
        page.locator("h1").evaluate(DROP, [["a", list(photo)], ["b", list(photo)]])
        assert "one file at a time" in alerts[0]

        for file, content, cause in [
            ("notes.txt", b"no image", "not a JPEG, PNG, TIFF or DICOM image"),
            ("cut.dcm", dicom(frames[0])[:-500], "cut short"),
            ("empty.png", b"", "not a JPEG"),
        ]:
            upload(page, file, content)
            expect(page.locator(".mistake")).to_contain_text(file)
            mistake = page.locator(".mistake").inner_text()
            assert mistake.startswith(f"{file}: ")
            assert cause in mistake.removeprefix(file)
            expect(page.locator("#looking img, .score, #frame").filter(visible=True)).to_have_count(0)
        page.close()


def test_a_choice_that_arrives_late_is_ignored(facts_model, tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(dicom(np.stack([tiny_image(seed).convert("L") for seed in range(3)])))
    question = "What is the modality?"
    with gr.Blocks():
        parts = Page(facts_model, About("mine"))
    old, new = (parts.open_file(Request(), tmp_path / name, question) for name in "ab")
    request = new[parts.request]
    assert parts.choose_frame(request, 2, question, new[parts.file_key])[parts.request].frame == 2
    assert parts.choose_frame(request, 2, question, old[parts.file_key])[parts.request] == request
    assert parts.choose_answer(request, "axial")[parts.answers] == new[parts.answers]


def test_answers_and_declines_are_plain_on_a_phone_by_day_and_night(page, facts_model, tmp_path):
    tiny_image(0).save(sample := tmp_path / "sample.png")
    accuracy = Accuracy(0.75, (0.7, 0.8), {"plane": (0.5, 12)})
    about = About("mine", accuracy, describe(str(tmp_path), facts_model.reader).examples, sample)
    page.set_viewport_size({"width": 360, "height": 640})

    def expect_readable():
        verdict = page.locator(".verdict").bounding_box()
        assert page.evaluate("scrollY") + verdict["y"] + verdict["height"] < 640
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.add_style_tag(content="* { transition: none !important }")
        expect(page.locator("#answers .pending")).to_have_count(0)
        assert page.evaluate(FAINT_TEXTS) == []

    with serving(facts_model, about) as url:
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            page.goto(url)
            expect(page.locator("#heading")).to_contain_text("75.0% (95% interval: 70.0% to 80.0%)")
            expect(page.locator("body.dark")).to_have_count(int(scheme == "dark"))
            expect(page.locator("#about")).to_contain_text("What is the modality? (CT, MRI, X-ray)")
            expect(page.locator("#about")).to_contain_text("plane: 50.0% of 12 images")
            page.get_by_text("Use the sample scan").click()
            expect(page.locator("#answers h2")).to_have_text("What is the modality?")
            page.get_by_role("button", name="Is it CT or MRI?").click()
            expect(page.get_by_label("Question")).to_have_value("Is it CT or MRI?")
            expect_answers(page, facts_model(sample, "Is it CT or MRI?"))
            expect_readable()

            ask(page, "Do you like pizza?")
            expect(page.locator(".verdict")).to_have_text("Cannot answer")
            expect(page.locator(".notice")).to_have_text(facts_model(sample, "Do you like pizza?")[0]["reason"])
            expect(page.locator("#heat, #answer, .score, .words").filter(visible=True)).to_have_count(0)
            expect_readable()

        facts_model.model.set_familiar_images(torch.ones(1, 16), 0.0)
        ask(page, "What is the modality?")
        expect(page.locator(".notice")).to_have_text(STRANGE_IMAGE)
        page.close()
