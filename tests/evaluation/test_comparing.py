import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import clinvqa
from clinvqa.cli import main
from clinvqa.data.table import Source
from clinvqa.evaluation.results import evaluate_rows
from clinvqa.reporting.run import Run
from clinvqa.runs.output_folder import OutputFolder
from clinvqa.runs.saving import save_results

TRUTH = np.array(["mel", "nv", "nv", "=bcc"] * 10)


def run_with(mistakes, **columns):
    rows = {
        "image": [f"gone{row}.png" for row in range(40)],
        "digest": [f"pixels{row}" for row in range(40)],
        "group": [f"Roe {row}" for row in range(40)],
        "answers": [[answer] for answer in TRUTH],
        "prediction": np.where(np.arange(40) < mistakes, np.where(TRUTH == "nv", "mel", "nv"), TRUTH),
        **{"question": "What is the dx?", "fact": "dx", "score": np.nan, "answer_type": "open", "category": ""},
    }
    return Run("run", Source("scans"), "", {"test": evaluate_rows(pd.DataFrame(rows | columns))})


def saved(run, path):
    with OutputFolder(str(path), True) as folder:
        save_results(run, folder)
    return str(path)


def test_the_command_pairs_rows_in_any_order_and_place(tmp_path, capsys):
    worse, better = run_with(10), run_with(2, image="elsewhere.png")
    better.evaluations["test"].rows = better.evaluations["test"].rows[::-1]
    folders = saved(worse, tmp_path / "a"), saved(better, tmp_path / "b")
    fact = {"name": "dx", "question": "", "values": [], "groups": {"malignant": ["mel", "=bcc"]}}
    (tmp_path / "b" / "config.json").write_text(json.dumps({"facts": [fact]}))
    main(["compare", *folders, "--json"])
    figures = json.loads(capsys.readouterr().out)
    assert figures["accuracy_difference"] == pytest.approx(0.2)
    assert figures["accuracy_p_value"] == pytest.approx(stats.binomtest(8, 8).pvalue)
    assert 0 < figures["accuracy_difference_low"] < 0.2 < figures["accuracy_difference_high"]
    expected = metrics.balanced_accuracy_score(TRUTH, worse.predictions["prediction"])
    assert figures["balanced_accuracy_a"] == pytest.approx(expected)
    assert (figures["dx_=bcc_sensitivity_a"], figures["dx_malignant_sensitivity_b"]) == (0.8, 0.95)
    assert clinvqa.compare(worse, better).figures.items() <= figures.items()
    main(["compare", *folders[::-1]])
    assert "A is more accurate than B, by 20.0 points." in capsys.readouterr().out
    assert "Roe" not in (tmp_path / "a" / "predictions.csv").read_text()


def test_gains_on_two_patients_prove_nothing_even_if_only_one_run_knows_the_patients():
    comparison = clinvqa.compare(run_with(10), run_with(2, group=[str(row // 5) for row in range(40)]))
    assert comparison.figures["groups"] == 8
    assert comparison.figures["accuracy_p_value"] > 0.3
    assert "do not show" in str(comparison)


def test_a_run_does_not_differ_from_itself():
    figures = clinvqa.compare(run_with(5), run_with(5)).figures
    assert (figures["accuracy_difference"], figures["accuracy_p_value"]) == (0, 1)
    assert figures["accuracy_difference_low"] == -figures["accuracy_difference_high"] < 0


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"digest": [f"pixels{row + 1}" for row in range(40)]}, "different rows.*share 10"),
        ({"answers": [[answer] for answer in TRUTH[:-1]] + [[]]}, "has 39, and they share 39"),
        ({"answers": [["nv"]] * 40}, "questions or reference answers differ"),
        ({"answers": [[]] * 40}, "nothing to compare"),
    ],
)
def test_runs_on_other_rows_are_refused(columns, message):
    with pytest.raises(clinvqa.InputError, match=message):
        clinvqa.compare(run_with(3), run_with(3, **columns))


def test_what_is_no_run_is_refused(tmp_path):
    with pytest.raises(clinvqa.InputError, match="does not exist"):
        clinvqa.compare(tmp_path / "typo", tmp_path)
    with pytest.raises(clinvqa.InputError, match="holds no predictions"):
        clinvqa.compare(tmp_path, tmp_path)
    (tmp_path / "predictions.csv").write_text("image,question,answer,prediction,correct\na.png,q,x,x,True\n")
    with pytest.raises(clinvqa.InputError, match=r"(?s)image_hash.*clinvqa evaluate"):
        clinvqa.compare(tmp_path, tmp_path)


def test_the_users_columns_are_kept_and_replace_none_of_the_runs(tmp_path):
    saved(run_with(3, **{"other:sex": "f", "other:Score": "7", "other:=1+1": "x"}), tmp_path)
    rows = pd.read_csv(tmp_path / "predictions.csv")
    assert rows.iloc[0, -3:].to_dict() == {"sex": "f", "other:Score": 7, "'=1+1": "x"}


def test_a_yes_no_label_is_compared_once():
    run = run_with(0, answers=[["yes"], ["no"]] * 20, prediction="yes", fact="ulcer")
    assert list(clinvqa.compare(run, run).differences)[2:] == ["ulcer_yes_sensitivity", "ulcer_yes_specificity"]


def test_a_value_that_two_facts_share_is_shown_with_its_fact():
    run = run_with(0, fact=["left"] * 20 + ["right"] * 20)
    assert clinvqa.compare(run, run).differences["left_mel_sensitivity"].title == "left mel: sensitivity"
