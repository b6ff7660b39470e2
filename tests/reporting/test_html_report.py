import html
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from runs import AWKWARD, make_rows, make_run, tiny_pipeline

from clinvqa.reporting.report import html_report


def test_the_report_in_a_browser(tmp_path, page):
    rows = make_rows(tmp_path, 42, category=AWKWARD, question=AWKWARD[:1], answers=[[text] for text in AWKWARD])
    file = tmp_path / "report.html"
    file.write_text(html_report(make_run(rows, name=AWKWARD[0]), None), encoding="utf-8")
    page.goto(file.as_uri())
    shown = page.inner_text("body")
    for text in [*AWKWARD, "patient <b>1.png"]:
        assert " ".join(text.split()) in shown
    assert page.locator("script").count() == 0
    assert page.locator("img").count() > 4
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert [request.url for request in page.requests() if not request.url.startswith("data:")] == [file.as_uri()]
    page.set_viewport_size({"width": 480, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 480


def test_the_surest_mistake_leads_the_gallery_with_its_heat_map(tmp_path):
    report = html_report(make_run(make_rows(tmp_path)), tiny_pipeline())
    first = html.unescape(report.split("<article>")[1])
    assert "patient <b>7.png" in first
    assert "score 96.0%" in first
    assert first.count("data:image/jpeg") == 2
    assert "<b>66.7%</b> of 24 test questions" in report
    assert report.count("data:image/svg") == 4
    assert str(tmp_path) not in report


@pytest.mark.parametrize(
    ("columns", "splits", "expected"),
    [
        ({"score": [float("nan")], "prediction": [""]}, ["test"], "this cannot be checked"),
        ({"answers": [[]]}, ["test"], "Answers to questions without a reference"),
        ({"answers": [["yes"], [], ["axial"]]}, ["test"], "of 16 test questions"),
        ({"prediction": ["yes", "left", "axial"]}, ["validation"], "no mistake"),
        ({"image": ["gone.png"]}, ["test"], "can no longer be read"),
        ({}, [], "there are no figures"),
    ],
)
def test_what_is_absent_is_left_out(tmp_path, columns, splits, expected):
    report = html_report(make_run(make_rows(tmp_path, **columns), splits, history=[]), None)
    assert expected in report
    assert "nan%" not in report
    assert "How did training go" not in report


def test_the_size_has_a_limit(tmp_path):
    texts = [f"{index} {'<&>' * 5000}" for index in range(400)]
    rows = make_rows(tmp_path, 400, question=texts, prediction=texts, answers=[[text] for text in texts[::-1]])
    noise = np.random.default_rng(0).integers(256, size=(400, 400, 3), dtype=np.uint8)
    for path in set(rows["image"]):
        Image.fromarray(noise).save(Path(path), compress_level=0)
    run = make_run(rows.assign(question=rows["question"].str[:400]), ["test"])
    run.evaluations["test"].rows["question"] = texts
    run.evaluations["test"].by_category = {f"{n}{texts[0][:2000]}": {"samples": 1, "accuracy": 0} for n in range(5000)}
    run.history = [{"epoch": step / 100, "loss": step % 7} for step in range(100_000)]
    report = html_report(run, None)
    assert len(report.encode()) < 2_000_000  # heat maps at most double it
    assert "25 largest of 5,000 categories" in report
