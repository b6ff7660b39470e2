import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tiny import tiny_image

import clinvqa

FACTS = {"dx": {"values": {"mel": ["melanoma"], "nv": ["naevus"]}, "groups": {"malignant": ["mel", "bcc"]}}}


@pytest.fixture(scope="module")
def lesions(tmp_path_factory):
    """Labels that the images do not tell, so that only an operating point makes a model find the rare one."""
    folder, count = tmp_path_factory.mktemp("lesions"), 120
    for number in range(count):
        tiny_image(number).save(folder / f"{number}.png")
    return pd.DataFrame(
        {
            "image": [str(folder / f"{number}.png") for number in range(count)],
            "dx": np.resize(["nv", "mel", "nv", "bcc", "nv", "nv", "wart", "nv"], count),
            "split": np.repeat(["train", "validation", "test"], 40),
            "Ward": np.resize(["Roe wing", "east", "east"], count),
            "age": range(count),
        }
    )


@pytest.fixture(scope="module")
def learn(lesions, workshop, tmp_path_factory):
    def run(rows=lesions, **flags):
        quick = {"recipe": workshop / "tiny.yaml", "output_dir": tmp_path_factory.mktemp("run"), "max_steps": 8}
        return clinvqa.train(rows, label_columns=["dx"], facts=FACTS, **quick | flags)

    return run


@pytest.fixture(scope="module")
def screening(learn):
    return learn(operating_point="mel sensitivity 0.8", subgroups=["ward", "age"])


@pytest.fixture
def no_report(screening, monkeypatch):
    monkeypatch.setattr("clinvqa.runs.saving.html_report", lambda *_: "")


def point_of(run):
    return clinvqa.checkpoints.read_config(run.output_dir)["facts"][0]["operating_point"]


def test_every_wording_follows_the_stored_point_with_honest_scores(screening):
    threshold, rows = point_of(screening)["threshold"], screening.predictions
    assert screening.figures["eval_dx_melanoma_sensitivity"] >= 0.8
    assert screening.figures["test_dx_melanoma_threshold"] == threshold
    shares = rows["probabilities"].map(lambda cell: json.loads(cell)["melanoma"])
    assert (rows["prediction"] == "melanoma").tolist() == (shares > threshold).tolist()
    assert shares.min() < threshold < shares.max() < 0.5
    questions = [
        "What is the dx?",
        "Is it a melanoma?",
        "Is it not a melanoma?",
        "Melanoma or naevus?",
        "Is it malignant?",
    ]
    familiar = shares[rows["declined"] == ""]
    for row in (familiar.idxmax(), familiar.idxmin()):
        answers = [found[0] for found in screening.pipeline(rows["image"][row], questions)]
        if shares[row] > threshold:
            assert [found["answer"] for found in answers] == ["melanoma", "yes", "no", "melanoma", "yes"]
            assert answers[1]["score"] == pytest.approx(shares[row], abs=1e-3)
        else:
            assert [found["answer"] for found in answers] == ["naevus", "no", "yes", "naevus", "no"]
    assert "for a sensitivity of 80%" in str(screening)
    assert "On the test split, it reached a sensitivity of" in str(screening)


def test_test_rows_have_no_part_in_the_point_and_a_refit_keeps_it(screening, learn, lesions, no_report):
    relabelled = lesions.assign(dx=lesions["dx"].mask(lesions["split"] == "test", np.roll(lesions["dx"], 1)))
    assert point_of(learn(relabelled, operating_point="melanoma sensitivity 80%", refit=True)) == point_of(screening)


def test_training_further_keeps_the_aim_unless_it_is_dropped(screening, learn, no_report):
    further = point_of(learn(model_name_or_path=screening.output_dir))
    assert (further["name"], further["target"]) == ("melanoma", 0.8)
    assert further["threshold"] != point_of(screening)["threshold"]
    assert point_of(learn(model_name_or_path=screening.output_dir, operating_point="none")) is None


def test_subgroups_are_reported_and_stay_off_the_card(screening, lesions):
    rows, folder = screening.predictions, screening.output_dir
    wing = rows[rows["Ward"] == "Roe wing"]
    assert screening.figures["test_subgroup_Ward_roe_wing_accuracy"] == pytest.approx(wing["correct"].mean())
    found = wing["prediction"][wing["answer"] == "melanoma"] == "melanoma"
    assert screening.figures["test_subgroup_Ward_roe_wing_dx_melanoma_sensitivity"] == found.mean()
    assert screening.figures["test_subgroup_age_80_to_89_samples"] == 10
    card, report = Path(folder, "README.md").read_text().lower(), Path(folder, "report.html").read_text()
    assert "| melanoma |" in card
    assert not any(word in card for word in ("roe", "ward", "subgroup"))
    assert report.index("Sensitivity") < report.index("The model answered") < report.index("roe wing")
    again = clinvqa.evaluate(folder, lesions, subgroups="ward").figures
    keys = [key for key in screening.figures if key.startswith(("test_dx", "test_subgroup_Ward"))]
    assert [again[key] for key in keys] == pytest.approx([screening.figures[key] for key in keys])


def test_another_models_probabilities_give_the_same_auroc(screening, lesions, tmp_path):
    flags = {"label_columns": ["dx"], "facts": FACTS, "predictions_file": f"{screening.output_dir}/predictions.csv"}
    scored = clinvqa.train(lesions, **flags, output_dir=tmp_path)
    assert scored.figures["test_dx_malignant_auroc"] == screening.figures["test_dx_malignant_auroc"]
    assert clinvqa.compare(screening.output_dir, tmp_path).figures["dx_malignant_sensitivity_difference"] == 0


def test_what_cannot_work_is_refused_before_training(learn, lesions, monkeypatch):
    monkeypatch.setattr("clinvqa.runs.learning.fitted", lambda *_: pytest.fail("it trained"))
    with pytest.raises(clinvqa.InputError, match="no value or group"):
        learn(operating_point="sarcoma sensitivity 0.9")
    with pytest.raises(clinvqa.InputError, match=r"validation split needs.*none with it"):
        learn(lesions.query("dx != 'mel' or split != 'validation'"), operating_point="mel sensitivity 0.9")
    with pytest.raises(clinvqa.InputError, match=r'no further column "sex".*Ward, age'):
        learn(subgroups="sex")


def test_a_free_form_yes_no_question_gets_the_probability_of_yes(trained):
    rows = pd.read_csv(trained / "predictions.csv")
    closed = rows[rows["question"] == "is there a lesion?"]
    shares = pd.DataFrame(map(json.loads, closed["probabilities"]))
    assert shares.idxmax(axis=1).tolist() == closed["prediction"].str.lower().tolist()
    assert shares.sum(axis=1).tolist() == pytest.approx([1] * 5)
    assert rows.drop(closed.index)["probabilities"].isna().all()
