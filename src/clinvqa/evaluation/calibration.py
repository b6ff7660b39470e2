"""Makes a score the probability that the answer is right, and measures how far it is from that."""

import numpy as np
import torch
from scipy.optimize import minimize, minimize_scalar
from torch.nn import functional as F

MAX_QUESTIONS = 10_000  # ample for two parameters


def fit_calibration(logits: torch.Tensor, correct: np.ndarray) -> tuple[float, float]:
    """The `temperature` and `score_ceiling` under which the best answer's score best predicts whether it is right."""
    sample = np.random.default_rng(0).permutation(len(correct))[:MAX_QUESTIONS]
    logits, correct = logits[sample].double(), correct[sample]
    # Platt's targets: a small validation set without a mistake does not prove certainty.
    right, wrong = correct.sum(), (~correct).sum()
    target = torch.tensor(np.where(correct, (right + 1) / (right + 2), 1 / (wrong + 2)))

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        log_temperature, ceiling = parameters = torch.tensor(values, requires_grad=True)
        scores = ceiling * (logits / log_temperature.exp()).softmax(1).amax(1)
        value = F.binary_cross_entropy(scores, target)
        return value.item(), torch.autograd.grad(value, parameters)[0].numpy()

    with torch.enable_grad():
        fitted = minimize(loss, [0.0, 0.95], jac=True, bounds=[(-3, 3), (0.05, 0.999)]).x
    return float(np.exp(fitted[0])), float(fitted[1])


def fit_temperature(logits: torch.Tensor, labels: torch.Tensor) -> float:
    """The temperature under which a softmax over a fact's values gives the right ones the most probability."""
    smoothing = 1 / (len(labels) + 2)  # as in Platt's targets

    def loss(log_temperature: float) -> float:
        return F.cross_entropy(logits.double() / np.exp(log_temperature), labels, label_smoothing=smoothing).item()

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 3)).x))


def reliability(scores: np.ndarray, correct: np.ndarray, bins: int = 10) -> np.ndarray:
    """For bins of equal count, from the lowest scores to the highest: rows of mean score, accuracy and size."""
    members = np.array_split(np.argsort(scores, kind="stable"), min(bins, len(scores)))
    return np.array([(scores[rows].mean(), correct[rows].mean(), len(rows)) for rows in members])


def calibration_error(scores: np.ndarray, correct: np.ndarray) -> float:
    score, accuracy, size = reliability(scores, correct).T
    return float(np.average(np.abs(score - accuracy), weights=size))


def accuracy_by_coverage(scores: np.ndarray, correct: np.ndarray) -> np.ndarray:
    """At place n, the accuracy on the n + 1 most confident answers."""
    return np.cumsum(correct[np.argsort(-scores, kind="stable")]) / np.arange(1, len(scores) + 1)
