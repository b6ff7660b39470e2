import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from clinvqa.evaluation.intervals import auroc, paired_difference, paired_p_value, proportion

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "intervals.py"))


@given(st.lists(st.booleans(), min_size=1, max_size=300), st.integers(1, 4))
def test_one_answer_a_patient_gives_the_exact_binomial_interval_however_often_it_is_repeated(hits, copies):
    found = proportion(np.repeat(hits, copies), np.repeat(range(len(hits)), copies))
    assert found == pytest.approx((np.mean(hits), *stats.binomtest(sum(hits), len(hits)).proportion_ci()), abs=1e-8)


@pytest.mark.parametrize("patients", [3, 30, 100])
@pytest.mark.parametrize("questions", [1, 5, 40])
def test_a_mistake_never_raises_the_lower_bound(patients, questions):
    rows = np.arange(patients * questions)
    for groups in (rows // questions, rows % patients):
        lows = [proportion(rows >= mistakes, groups).low for mistakes in range(min(len(rows), 60))]
        assert (np.diff(lows) < 0).all()


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5), st.integers(0, 9))))
def test_auroc_is_scikit_learns_and_lies_in_its_interval(rows):
    truth, scores, groups = map(np.array, zip((True, 3, 0), (False, 2, 0), *rows, strict=True))
    area, low, high = auroc(truth, scores, groups)
    assert area == pytest.approx(roc_auc_score(truth, scores))
    assert 0 <= low <= area <= high <= 1


def test_the_interval_of_auroc_is_near_scipys_bootstrap_for_many_patients():
    random = np.random.default_rng(0)
    truth = np.arange(1500) % 3 == 0
    scores = random.normal(truth.astype(float))

    def area(cases, controls, axis):
        return stats.mannwhitneyu(cases, controls, axis=axis).statistic / 500 / 1000

    expected = stats.bootstrap((scores[truth], scores[~truth]), area, n_resamples=999, method="percentile", rng=random)
    assert auroc(truth, scores, range(1500))[1:] == pytest.approx(expected.confidence_interval, abs=0.004)


@given(st.integers(0, 25), st.integers(0, 25), st.integers(1, 100))
def test_the_paired_test_is_mcnemars_and_agrees_with_its_interval(gains, losses, same):
    changes = np.repeat([1.0, -1, 0], [gains, losses, same])
    arguments = changes, np.ones(len(changes)), range(len(changes))
    p_value, (value, low, high) = paired_p_value(*arguments), paired_difference(*arguments)
    assert p_value == pytest.approx(stats.binomtest(gains, gains + losses).pvalue if gains + losses else 1, abs=1e-9)
    assert low < value < high
    assert (p_value < 0.05) == (low > 0 or high < 0)


@pytest.mark.parametrize(
    "cell",
    [
        ("1 each", 30, 0.95),
        ("5 each, clustered", 100, 0.95),
        ("uneven, alike", 10, 0.9),
        ("uneven, clustered", 50, 0.7),
    ],
    ids=str,
)
def test_intervals_hold_in_a_simulation(cell):
    def simulate(trial, draws):
        return SIMULATION["simulate"](SIMULATION[trial], *cell, draws)

    assert simulate("try_accuracy", 1000)["accuracy: coverage"] >= 0.93
    assert simulate("try_auroc", 300)["AUROC: coverage"] >= 0.93
    assert simulate("try_hidden_cases", 500)["AUROC with hidden cases: coverage"] >= 0.93
    assert simulate("try_equals", 1000)["compare: false alarms"] <= 0.07
    assert simulate("try_gain", 200)["difference: coverage"] >= 0.93
