"""Exact-match figures, after `normalize_answer`."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import stats

from clinvqa.processing.answers import normalize_answer

MIN_BOOTSTRAP_GROUPS = 30  # with fewer, the bootstrap's interval is too narrow


def match(predictions: Sequence[str], references: Sequence[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
    """Each question's true and predicted class. The true one is the prediction if that is accepted, else the first."""
    classes: dict[str, int] = {}
    class_of = cache(lambda answer: classes.setdefault(normalize_answer(answer), len(classes)))
    predicted = [class_of(answer) for answer in predictions]
    accepted = [[class_of(answer) for answer in answers] for answers in references]
    true = [guess if guess in right else right[0] for guess, right in zip(predicted, accepted, strict=True)]
    return np.array(true), np.array(predicted)


def score_classes(true: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Balanced accuracy averages over the true classes; the macro figures also over those only predicted."""
    # By counting, since scikit-learn's checks of its input would take half a minute over 3,000 categories.
    classes, codes = np.unique([true, predicted], return_inverse=True)
    true, predicted = codes.reshape(2, -1)
    asked, given, right = (
        np.bincount(part, minlength=len(classes)) for part in (true, predicted, true[true == predicted])
    )
    recalls = right / np.maximum(asked, 1)
    return {
        "samples": len(true),
        "accuracy": float(right.sum() / len(true)),
        "balanced_accuracy": float(recalls[asked > 0].mean()),
        "macro_f1": float((2 * right / (asked + given)).mean()),
        "macro_recall": float(recalls.mean()),
    }


def score_parts(true: np.ndarray, predicted: np.ndarray, parts: Sequence[str]) -> dict[str, dict[str, float]]:
    """The figures of each answer type or category that has a name."""
    rows = defaultdict(list)
    for row, name in enumerate(parts):
        rows[name].append(row)
    return {name: score_classes(true[rows[name]], predicted[rows[name]]) for name in sorted(rows) if name}


def flatten(parts: dict[str, dict[str, float]], prefix: str = "") -> dict[str, float]:
    return {f"{prefix}{name}_{key}": value for name, figures in parts.items() for key, value in figures.items()}


def accuracy_interval(correct: np.ndarray, groups: Sequence[str], resamples: int = 2000) -> tuple[float, float]:
    """A 95% bootstrap interval that draws whole groups, since questions on one patient are right or wrong together."""
    members = np.unique(np.array(groups, dtype=object), return_inverse=True)[1]
    right, sizes = np.bincount(members, correct), np.bincount(members)
    if len(sizes) == 1:
        return 0.0, 1.0  # one patient or video says nothing about the next
    if correct.all() or not correct.any():  # every resample would be alike, so the exact binomial bound serves
        bound = 0.025 ** (1 / len(sizes))
        return (bound, 1.0) if correct.all() else (0.0, 1 - bound)
    if len(sizes) < MIN_BOOTSTRAP_GROUPS or np.ptp(right / sizes) == 0:
        return korn_graubard(right, sizes)
    generator = np.random.default_rng(0)
    draws = (generator.integers(len(sizes), size=len(sizes)) for _ in range(resamples))
    low, high = np.quantile([right[draw].sum() / sizes[draw].sum() for draw in draws], [0.025, 0.975])
    return float(low), float(high)


def korn_graubard(right: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """The exact binomial interval of as many independent questions as the groups are worth."""
    groups, questions = len(sizes), sizes.sum()
    accuracy = right.sum() / questions
    variance = groups / (groups - 1) * np.square(right - accuracy * sizes).sum() / questions**2
    worth = 1 / max(variance / (accuracy * (1 - accuracy)), 1 / questions)
    worth *= (stats.t.ppf(0.975, questions - 1) / stats.t.ppf(0.975, groups - 1)) ** 2
    hits, misses = worth * accuracy, worth * (1 - accuracy)
    return float(stats.beta.ppf(0.025, hits, misses + 1)), float(stats.beta.ppf(0.975, hits + 1, misses))
