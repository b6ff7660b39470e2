"""Exact-match figures, after `normalize_answer`."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from clinvqa.processing.answers import normalize_answer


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
