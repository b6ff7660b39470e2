"""Do the 95% intervals hold the true figure, and how often does `compare` find a difference where there is none?

    python benchmarks/intervals.py [--draws 2000]

It prints a table for each figure, and exits with 1 if a coverage is under 93% or a rate of false alarms over 7%.
"""

import argparse
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtri

from clinvqa.evaluation.intervals import auroc, paired_difference, paired_p_value, proportion

GROUPS = (10, 30, 100, 1000)
LEVELS = (0.5, 0.7, 0.9, 0.95, 0.99)
GAIN, LEVEL_OF_GAIN = 0.05, 0.9  # intervals of differences are slow, so they are tried at one level
# By name: the mean number of questions on a patient, whether that number varies, and the share of the variance in
# difficulty that is the patient's.
DESIGNS = {
    "1 each": (1, False, 0.0),
    "5 each, independent": (5, False, 0.0),
    "5 each, clustered": (5, False, 0.5),
    "uneven, clustered": (8, True, 0.5),
    "uneven, alike": (8, True, 0.95),
}
Trial = Callable[[np.random.Generator, np.ndarray, float, float], dict[str, float]]


def patients(random: np.random.Generator, count: int, size: int, uneven: bool) -> np.ndarray:
    return np.repeat(np.arange(count), random.geometric(1 / size, count) if uneven else size)


def difficulty(random: np.random.Generator, groups: np.ndarray, shared: float) -> np.ndarray:
    """Standard normal, so that the share of the rows below a quantile is known."""
    own, patient = random.standard_normal(len(groups)), random.standard_normal(groups[-1] + 1)[groups]
    return shared**0.5 * patient + (1 - shared) ** 0.5 * own


def try_accuracy(random: np.random.Generator, groups: np.ndarray, shared: float, level: float) -> dict[str, float]:
    _, low, high = proportion(difficulty(random, groups, shared) < ndtri(level), groups)
    return {"accuracy: coverage": low <= level <= high, "accuracy: width": high - low}


def try_auroc(random: np.random.Generator, groups: np.ndarray, shared: float, level: float) -> dict[str, float]:
    truth = groups < 0.3 * (groups[-1] + 1)
    _, low, high = auroc(truth, difficulty(random, groups, shared) + truth * 2**0.5 * ndtri(level), groups)
    return {"AUROC: coverage": low <= level <= high, "AUROC: width": high - low}


def try_hidden_cases(random: np.random.Generator, groups: np.ndarray, shared: float, level: float) -> dict[str, float]:
    """Most patients' cases are plain to see, and the others' look just like controls."""
    truth = groups < 0.3 * (groups[-1] + 1)
    plain = truth & (random.random(groups[-1] + 1)[groups] < 2 * level - 1)
    _, low, high = auroc(truth, difficulty(random, groups, shared) + 100 * plain, groups)
    return {"AUROC with hidden cases: coverage": low <= level <= high}


def changes(random: np.random.Generator, groups: np.ndarray, shared: float, before: float, after: float) -> np.ndarray:
    """From one model to another, with those accuracies. They share half of each question's difficulty."""
    common = difficulty(random, groups, shared)
    a, b = ((common + difficulty(random, groups, shared)) / 2**0.5 for _ in "ab")
    return (b < ndtri(after)).astype(float) - (a < ndtri(before))


def try_equals(random: np.random.Generator, groups: np.ndarray, shared: float, level: float) -> dict[str, float]:
    p_value = paired_p_value(changes(random, groups, shared, level, level), np.ones(len(groups)), groups)
    return {"compare: false alarms": p_value < 0.05}


def try_gain(random: np.random.Generator, groups: np.ndarray, shared: float, level: float) -> dict[str, float]:
    _, low, high = paired_difference(changes(random, groups, shared, level - GAIN, level), np.ones(len(groups)), groups)
    return {"difference: coverage": low <= GAIN <= high, "difference: found": low > 0}


def simulate(trial: Trial, design: str, count: int, level: float, draws: int) -> dict[str, float]:
    random, (size, uneven, shared) = np.random.default_rng(0), DESIGNS[design]
    outcomes = [trial(random, patients(random, count, size, uneven), shared, level) for _ in range(draws)]
    return pd.DataFrame(outcomes).mean().to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2000, help="How many test sets are simulated for each cell.")
    draws, cells = parser.parse_args().draws, {}
    for cell in product(DESIGNS, GROUPS, LEVELS):
        trials = [try_accuracy, try_auroc, try_hidden_cases, try_equals]
        if cell[-1] == LEVEL_OF_GAIN:
            trials.append(try_gain)
        cells[cell] = {name: share for trial in trials for name, share in simulate(trial, *cell, draws).items()}
    table = 100 * pd.DataFrame(cells).T.rename_axis(["design", "groups", "true figure"])
    for name, column in table.items():
        print(
            f"\n{name}, in percent: from {column.min():.1f} to {column.max():.1f}\n{column.dropna().unstack().round(1)}"
        )
    raise SystemExit(int(table.filter(like="coverage").min(axis=None) < 93 or table["compare: false alarms"].max() > 7))


if __name__ == "__main__":
    main()
