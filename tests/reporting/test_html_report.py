import html
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from runs import AWKWARD, make_rows, make_run, tiny_pipeline

from clinvqa.configuration.facts import Fact
from clinvqa.evaluation.clinical.subgroups import find_subgroups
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


# The text that is cut off, overprints its neighbour, or has a contrast under 4.5 to 1 with the page.
UNREADABLE = """() => {
    const light = colour => colour.match(/[\\d.]+/g).slice(0, 3)
        .reduce((sum, part, at) => sum + [0.2126, 0.7152, 0.0722][at] * (part / 255) ** 2.2, 0.05);
    const page = light(getComputedStyle(document.body).backgroundColor);
    return [...document.querySelectorAll("h1, h2, h3, p, li, td, th, small, b, dt, dd, figcaption")].filter(element => {
        const ratio = light(getComputedStyle(element).color) / page;
        const outside = element.getBoundingClientRect().right > innerWidth && !element.closest(".wide");
        return outside || element.scrollWidth > element.clientWidth + 1 || Math.max(ratio, 1 / ratio) < 4.5;
    }).map(element => element.innerText);
}"""


def test_diagnostic_figures_lead_and_are_readable_on_a_phone_and_in_the_dark(tmp_path, page):
    values = [*AWKWARD, "adenocarcinoma" * 4]
    shares = [json.dumps({value: float(value == best) for value in values}) for best in values[:3]]
    columns = {"answers": [[value] for value in values], "prediction": values[:3], "probabilities": shares}
    rows = make_rows(tmp_path, 48, **columns, fact=["dx"], category=values, site=values[-3:])
    run = make_run(rows, facts=[Fact("dx", AWKWARD[0], values)])
    evaluation = run.evaluations["test"]
    evaluation.subgroups = find_subgroups(evaluation.rows, evaluation.diagnoses, {AWKWARD[0]: "site"})
    (file := tmp_path / "report.html").write_text(html_report(run, None), encoding="utf-8")
    page.goto(file.as_uri())
    shown = page.inner_text("body")
    assert shown.index("misses most cases") < shown.index("ROC curves") < shown.index("The model answered")
    assert page.locator("script").count() == 0
    assert list(map(int, page.locator(".matrix td").all_inner_texts())) == [2, 2, 2, 0, 0, 0, 0, 0] * 8
    backgrounds = set()
    for width, scheme in [(320, "dark"), (390, "light"), (800, "dark")]:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(UNREADABLE) == []
    assert len(backgrounds) == 2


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
