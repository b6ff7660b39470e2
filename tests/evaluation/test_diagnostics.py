import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from clinvqa import InputError
from clinvqa.configuration.facts import Fact
from clinvqa.evaluation.clinical.operating_points import aims_by_fact, threshold_for
from clinvqa.evaluation.clinical.subgroups import levels_of
from clinvqa.evaluation.results import evaluate_rows
from clinvqa.processing.questions.beliefs import Belief
from clinvqa.processing.questions.claims import Term
from clinvqa.reporting.summary import summary
from clinvqa.settings.aims import Aim, read_aims

VALUES = ["naevus", "Melanoma", "basal cell", "keratosis"]
DX = Fact("dx", "What is the dx?", VALUES, {"malignant": VALUES[1:3]}, {"Melanoma": ["mel"]})
ULCER = Fact("ulcer", "Does this show ulcer?", ["yes", "no"])


def table(answers, predictions, **columns):
    defaults = {"question": DX.question, "answer_type": "open", "category": "", "score": 0.5}
    rows = {"answers": [[answer] for answer in answers], "prediction": predictions, "group": range(len(answers))}
    return pd.DataFrame(rows | defaults | columns)


@pytest.mark.parametrize("name", DX.classes)
def test_a_facts_figures_are_scikit_learns_and_scipys(name):
    random = np.random.default_rng(0)
    shares = random.dirichlet([2, 1, 1, 1], 200)
    answers, predictions = [random.choice(VALUES, p=row) for row in shares], np.take(VALUES, shares.argmax(1))
    cells = [json.dumps(dict(zip(VALUES, row, strict=True))) for row in shares]
    figures = evaluate_rows(table(answers, predictions, fact="dx", probabilities=cells), facts=[DX]).flat("test")
    key = f"test_dx_{name.replace(' ', '_')}"
    truth, called, wanted = (np.isin(side, DX.classes[name]) for side in (answers, predictions, VALUES))
    tn, fp, fn, tp = metrics.confusion_matrix(truth, called).ravel()
    counts = {"true_negatives": tn, "false_positives": fp, "false_negatives": fn, "true_positives": tp}
    assert {count: figures[f"{key}_{count}"] for count in counts} == counts
    assert figures[f"{key}_auroc"] == pytest.approx(metrics.roc_auc_score(truth, shares[:, wanted].sum(1)))
    for figure, (right, wrong) in {
        "sensitivity": (tp, fn),
        "specificity": (tn, fp),
        "ppv": (tp, fp),
        "npv": (tn, fn),
    }.items():
        expected = stats.binomtest(right, right + wrong)
        found = [figures[f"{key}_{figure}{end}"] for end in ("", "_low", "_high")]
        assert found == pytest.approx([expected.statistic, *expected.proportion_ci()])


def test_what_cannot_be_counted_is_absent_and_a_missed_rare_class_is_named():
    evaluation = evaluate_rows(table(["naevus"] * 18 + ["Melanoma"] * 2, "naevus", fact="dx"), facts=[DX])
    figures = evaluation.flat("test")
    assert (figures["test_accuracy"], figures["test_dx_Melanoma_sensitivity"]) == (0.9, 0)
    assert not figures.keys() & {"test_dx_Melanoma_ppv", "test_dx_keratosis_sensitivity", "test_dx_naevus_auroc"}
    assert np.isfinite(list(figures.values())).all()
    text = summary({"test": evaluation})
    assert "misses most cases of Melanoma: it finds 0 of 2" in text
    assert "Accuracy hides what happens to a rare class" in text
    assert "cases of naevus" not in text


def test_a_yes_no_question_needs_five_of_each_and_any_other_answer_is_wrong():
    questions = ["Is it a mass?", "is it a  mass"] * 5 + ["Is it > 5?"] * 9
    answers = ["yes"] * 5 + ["No"] * 10 + ["yes"] * 4
    predictions = ["yes"] * 4 + ["left"] * 2 + ["yes"] * 2 + ["no"] * 11
    evaluation = evaluate_rows(table(answers, predictions, question=questions))
    figures = evaluation.flat("test")
    assert len(evaluation.diagnoses) == 1
    assert figures["test_question_is_it_a_mass_sensitivity"] == 0.8
    assert figures["test_question_is_it_a_mass_specificity"] == 0.4
    assert 'misses most cases of no to "Is it a mass?": it finds 2 of 5' in summary({"test": evaluation})


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        ([*map(str, range(20, 0, -1)), "", "NA"], ["1 to 5", "6 to 10", "11 to 15", "16 to 20", "na", "(empty)"]),
        (["10.0", "2", "2.0", "007"], ["2", "007", "10"]),
        (["Male", "male", "F"], ["f", "male"]),
        (["0"] * 50 + [f"{number},5" for number in range(12)], ["0", "0,5 to 11,5"]),
    ],
)
def test_many_numbers_fall_into_bands_and_every_row_has_a_level(cells, levels):
    found = levels_of(pd.Series(cells))
    assert list(found.cat.categories) == levels
    assert found.notna().all()


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 19))), st.sampled_from([0.5, 0.8, 0.95]))
def test_a_threshold_reaches_its_target_on_the_rows_that_chose_it(rows, target):
    truth, scores = map(np.array, zip((True, 8), (False, 8), *rows, strict=True))
    scores = scores / 20
    assert (scores[truth] > threshold_for("sensitivity", target, truth, scores)).mean() >= target
    assert (scores[~truth] <= threshold_for("specificity", target, truth, scores)).mean() >= target


@pytest.mark.parametrize("cases", [20, 45, 200])
def test_a_threshold_reaches_its_target_on_new_cases_on_average(cases):
    random, truth = np.random.default_rng(0), np.arange(5 * cases) < cases
    missed = [threshold_for("sensitivity", 0.95, truth, random.random(len(truth))) for _ in range(1000)]
    assert 0.03 < np.mean(missed) < 0.052


@pytest.mark.parametrize(
    ("name", "threshold", "shares", "value", "torn"),
    [
        ("Melanoma", 0.05, [0.8, 0.1, 0.05, 0.05], "Melanoma", False),
        ("Melanoma", 0.95, [0.06, 0.9, 0.02, 0.02], "naevus", True),
        ("Melanoma", 0.2, [0.45, 0.15, 0.4, 0], "naevus", True),
        ("malignant", 0.1, [0.8, 0.05, 0.1, 0.05], "basal cell", False),
        ("malignant", 0.95, [0.02, 0.5, 0.4, 0.08], "keratosis", False),
    ],
)
def test_the_point_decides_the_value_and_what_it_settles_is_not_declined(name, threshold, shares, value, torn):
    fact = Fact(**vars(DX) | {"operating_point": {"name": name, "threshold": threshold}})
    belief = Belief(fact, dict(zip(VALUES, shares, strict=True)))
    malignant = Term(fact, frozenset(DX.groups["malignant"]), "malignant")
    assert belief.value == value
    assert belief.is_torn(malignant) == belief.is_torn(malignant.opposite()) == torn


def test_aims_are_read_in_any_quoting_and_by_any_name():
    expected = {"dx": Aim("Melanoma", "sensitivity", 0.95), "ulcer": Aim("yes", "specificity", 0.9)}
    for words in (
        ["melanoma", "sensitivity", "0.95", "ulcer", "specificity", ".9"],
        ["mel Sensitivity 95%", "ulcer yes specificity 90 %"],
        ["dx mel sensitivity 0.95, ulcer specificity 0.9"],
    ):
        assert aims_by_fact(read_aims(words), [DX, ULCER]) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("melanoma 0.95", "as in `--operating_point melanoma sensitivity 0.95`"),
        ("melanoma sensitivity 0,95", "cannot read"),
        ("melanoma sensitivity 95", "0.95 or 95%"),
        ("melanoma sensitivity 1", "below 1"),
        ("melanom sensitivity 0.9", "These are: dx: naevus, Melanoma"),
        ("yes sensitivity 0.9", '"ulcer yes" or "scar yes"'),
        ("mel sensitivity 0.9 basal_cell sensitivity 0.9", "only one point"),
    ],
)
def test_an_unclear_aim_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        aims_by_fact(read_aims([text]), [DX, ULCER, Fact("scar", "", ["yes", "no"])])
