import csv
import tracemalloc

import evaluate
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from clinvqa import InputError
from clinvqa.data.tables.spreadsheet import from_cell, to_cell, write_csv
from clinvqa.evaluation import vqa_accuracy
from clinvqa.evaluation.baselines import question_only_answers, shuffled_images
from clinvqa.evaluation.calibration import calibration_error, fit_calibration
from clinvqa.evaluation.predictions_file import join_predictions
from clinvqa.evaluation.results import evaluate_rows
from clinvqa.processing.answers import normalize_answer


def table(answers, predictions, **columns):
    defaults = {"image": "/scans/a.png", "question": "q", "answer_type": "open", "category": "", "score": 0.5}
    return pd.DataFrame(
        {"answers": answers, "prediction": predictions, "group": range(len(answers)), **defaults, **columns}
    )


@given(st.text())
def test_normalising_twice_changes_nothing(text):
    assert normalize_answer(normalize_answer(text)) == normalize_answer(text)


def test_spellings_merge_and_meanings_do_not():
    assert normalize_answer(" Crohn\u2019s  Disease. ") == normalize_answer("crohn's disease")
    assert len({normalize_answer(answer) for answer in ("5", "-5", ".5", "005", "5%")}) == 5


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abcd"), st.sampled_from("xy")), min_size=1))
def test_figures_are_scikit_learns_overall_and_per_category(rows):
    frame = pd.DataFrame(rows, columns=["true", "guess", "category"])
    result = evaluate_rows(table([[a.upper()] for a in frame.true], frame.guess, category=frame.category, group="all"))
    for figures, part in [(result.overall, frame), *((result.by_category[c], p) for c, p in frame.groupby("category"))]:
        assert figures["samples"] == len(part)
        assert figures["accuracy"] == pytest.approx((part.true == part.guess).mean())
        assert figures["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(part.true, part.guess))
        _, recall, f1, _ = metrics.precision_recall_fscore_support(
            part.true, part.guess, average="macro", zero_division=0
        )
        assert (figures["macro_recall"], figures["macro_f1"]) == pytest.approx((recall, f1))


def test_unseen_answers_count_as_wrong_and_rows_without_answers_are_counted_apart():
    rows = table(
        [["yes"], ["mri", "MR"], ["rare"], []], ["yes", "mr", "yes", "no"], answer_type=["closed", *["open"] * 3]
    )
    result = evaluate_rows(rows, ["Yes", "no", "mr"], shuffled_predictions=["no", "mr", "no", "no"])
    assert result.rows["correct"].tolist() == [True, True, False, pd.NA]
    expected = {
        "samples": 3,
        "accuracy": 2 / 3,
        "ceiling": 2 / 3,
        "shuffled_image_accuracy": 1 / 3,
        "open_accuracy": 0.5,
    }
    assert {key: result.flat("test")[f"test_{key}"] for key in expected} == pytest.approx(expected)
    assert result.overall["unanswered_samples"] == 1


def test_the_evaluate_module_loads_offline():
    metric = evaluate.load(vqa_accuracy.__file__)
    result = metric.compute(
        predictions=["Yes.", "ct"], references=[["yes"], ["mri", "mr"]], answer_types=["closed", "open"]
    )
    assert (result["accuracy"], result["closed_accuracy"], result["open_samples"]) == (0.5, 1, 1)
    assert metric.compute(predictions=["ct"], references=["CT"])["accuracy"] == 1


def test_calibration_recovers_overconfidence_and_unknown_answers():
    torch.manual_seed(0)
    logits = 3 * torch.randn(8000, 5)
    correct = (torch.rand(8000) < 0.8 * logits.softmax(1).amax(1)).numpy()
    assert fit_calibration(3 * logits, correct) == pytest.approx((3, 0.8), rel=0.15)


def test_calibration_error_uses_ten_bins_of_equal_count():
    assert calibration_error(np.repeat([0.2, 0.9], 50), np.arange(100) >= 50) == pytest.approx(0.15)


def test_the_question_only_baseline_gives_the_commonest_answer_of_the_nearest_question():
    train = pd.DataFrame(
        {"question": ["Which plane?"] * 3 + ["Is it a CT?"], "answers": [["ap"], ["Axial"], ["axial"], ["no"]]}
    )
    assert question_only_answers(train, ["which plane?", "In which plane is it?", "Is this a CT?"]) == [
        "axial",
        "axial",
        "no",
    ]


@given(st.lists(st.sampled_from("abcde")).filter(lambda images: len(set(images)) > 1))
def test_shuffling_gives_every_question_another_image(images):
    assert all(old != new for old, new in zip(images, shuffled_images(images), strict=True))


@given(st.text("=+-@'\t 1a"))
def test_cells_come_back_as_they_were(text):
    assert from_cell(to_cell(text)) == text


def test_formulas_stay_text_in_a_spreadsheet(tmp_path):
    write_csv(pd.DataFrame({"text": ["=1+1", "@SUM(A1)", "-5", "a;=1+1"]}), tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert [row[0] for row in csv.reader(lines, delimiter=";")][1:] == ["'=1+1", "'@SUM(A1)", "-5", "a;=1+1"]


def test_another_models_file_is_joined_by_image_and_question_and_gaps_count_as_wrong(tmp_path):
    rows = table([["yes"]] * 3, "", image=["/s/1/a.png", "/s/2/a.png", "/s/b.png"])
    (file := tmp_path / "p.csv").write_text("Image;Question;Prediction\nb;Q;yes\nC:\\scans\\2\\a.png;q;no\n")
    assert join_predictions(rows, str(file))["prediction"].tolist() == ["", "no", "yes"]
    file.write_text("question,prediction\nq,yes\nq,no\n")
    assert join_predictions(rows, str(file))["prediction"].tolist() == ["yes", "no", ""]
    file.write_text("image,question,prediction,score\na.png,q,yes,\nb.png,other,yes,\nb.png,q,yes,93\n")
    with pytest.raises(InputError, match=r"(?s)row 2: several.*row 3: .*no such question.*row 4: the score 93"):
        join_predictions(rows, str(file))


@pytest.mark.parametrize(
    ("name", "joined"),
    [
        ("video_02/scans/0001.png", True),
        ("./video_02/scans/0001", True),
        ("D:\\export\\VIDEO_02\\scans\\0001.png", True),
        ("video_01/scans/0001.png", False),
        ("video_09/scans/0001.png", False),
        ("/data/video_01/scans/0001.png", False),
        ("/export/video_09/scans/0001.png", False),
        ("0001.jpg", False),
        ("0001.png#3", False),
    ],
)
def test_a_prediction_is_never_joined_to_another_path(tmp_path, name, joined):
    rows = table([["yes"]], "", image="/data/video_02/scans/0001.png")
    (file := tmp_path / "p.csv").write_text(f"image,question,prediction\n{name},q,yes\n")
    arguments = rows, str(file), ["/data/video_01/scans/0001.png"]
    if joined:
        assert join_predictions(*arguments)["prediction"].tolist() == ["yes"]
    else:
        with pytest.raises(InputError, match="row 2: no test image"):
            join_predictions(*arguments)


def test_the_question_only_baseline_needs_little_memory_for_many_answers():
    questions = [f"Is finding {row % 500} there?" for row in range(30_000)]
    train = pd.DataFrame({"question": questions, "answers": [[f"answer {row}"] for row in range(30_000)]})
    tracemalloc.start()
    (answer,) = question_only_answers(train, ["Is the finding 123 there?"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert int(answer.split()[1]) % 500 == 123
    assert peak < 50e6  # a dense table of wordings and answers takes 120 MB
