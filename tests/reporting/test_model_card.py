from itertools import pairwise

import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from runs import AWKWARD, make_rows, make_run
from tiny import tiny_model

from clinvqa.configuration.facts import Fact
from clinvqa.data.table import Source
from clinvqa.reporting.card import model_card

CONFIG = tiny_model().config


def test_metadata_and_text_carry_the_figures(tmp_path):
    run = make_run(make_rows(tmp_path), backbones=["facebook/dinov2-small"], shared_images=0.75)
    card = ModelCard(model_card(run, CONFIG))
    results = {(result.dataset_split, result.metric_type): result.metric_value for result in card.data.eval_results}
    assert results["test", "accuracy"] == results["validation", "accuracy"] == 0.6667
    assert results["test", "question_only_accuracy"] == 0.3333
    assert card.data.datasets == ["someone/scans"]
    assert card.data.base_model == ["facebook/dinov2-small"]
    assert card.data.license is None
    for text in ("66.7%", "33.3%", "Someone et al.", "CC BY-NC 4.0", run.command, "75% of the test", "not a medical"):
        assert text in card.text


def test_nothing_of_a_private_dataset_is_told(tmp_path):
    rows = make_rows(tmp_path, question=["Has Ms Roe a cyst?"], answers=[["Roe's cyst"]])
    rows.loc[0, "category"] = "Roe, born 1950"
    card = model_card(make_run(rows, source=Source("roe_export")), CONFIG)
    assert "| presence |" in card
    for secret in ("roe", str(tmp_path).lower(), ".png"):
        assert secret not in card.lower()


def test_diagnostic_figures_name_only_what_the_config_names(tmp_path):
    known = {"name": "side", "question": "Which side?", "values": ["left", "right"]}
    answers = [["left"], ["right"], ["Roe's side"], ["yes"], ["no"]]
    rows = make_rows(tmp_path, 40, question=["Has Ms Roe a cyst?"], answers=answers, fact=["side"] * 3 + [""] * 2)
    run = make_run(rows, facts=[Fact(**known | {"values": ["left", "right", "Roe's side"]})])
    assert len(run.evaluations["test"].diagnoses) == 4
    card = model_card(run, tiny_model(facts=[known]).config)
    assert "| right | 0.0% (0 of 8;" in card
    assert "misses most cases of right" in card
    assert "roe" not in card.lower()


@pytest.mark.parametrize("text", AWKWARD)
def test_awkward_text_stays_text(tmp_path, text):
    run = make_run(make_rows(tmp_path, category=[text]), name=text, command=text, source=Source(text, credit=text))
    card, line = ModelCard(model_card(run, CONFIG)), " ".join(text.split())
    assert card.data.model_name == line
    tokens = MarkdownIt().enable("table").parse(card.text)
    texts = {
        (before.tag, "".join(child.content for child in token.children))
        for before, token in pairwise(tokens)
        if token.children and {child.type for child in token.children} == {"text"}
    }
    assert {("h1", line), ("td", line), ("p", f"Data: {line}. Credit: {line}")} <= texts
    assert [token.content for token in tokens if token.type == "fence"][1:] == [f"{text}\n"]


@pytest.mark.parametrize("splits", [(), ("test",)])
def test_a_run_without_figures(tmp_path, splits):
    card = ModelCard(model_card(make_run(make_rows(tmp_path, answers=[[]]), splits), CONFIG))
    assert card.data.eval_results is None
    assert "has not been scored" in card.text


def test_a_model_that_is_no_better_than_its_baseline_is_called_so(tmp_path):
    warning = "do not show that it reads the image"
    assert warning in model_card(make_run(make_rows(tmp_path, prediction=["yes"])), CONFIG)
    assert warning not in model_card(make_run(make_rows(tmp_path)), CONFIG)
