"""The report's plots, as data URIs. They hold no text of the user's."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from clinvqa.evaluation.calibration import accuracy_by_coverage, reliability

BLUE, ORANGE, GREY = "#2563a8", "#d9622b", "#7b8794"
MAX_POINTS = 300
SHARES = (0, 1.03)


def training_charts(history: Sequence[Mapping[str, float]]) -> dict[str, str]:
    """The plots of "loss" and "accuracy", as far as the log has them."""
    plots = {
        "loss": {"loss": ("training", BLUE), "eval_loss": ("validation", ORANGE)},
        "accuracy": {"eval_accuracy": ("validation", ORANGE)},
    }
    charts = {}
    for name, lines in plots.items():
        logged = {key: [(entry["epoch"], entry[key]) for entry in history if key in entry] for key in lines}
        if not any(logged.values()):
            continue
        axes = new_axes("Passes over the training data (epochs)", name.capitalize())
        for key, (label, colour) in lines.items():
            if logged[key]:
                axes.plot(*thin(np.array(logged[key], dtype=float)).T, ".-", color=colour, label=label)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.set_ylim(bottom=0)
        if name == "accuracy":
            axes.set_ylim(SHARES)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        charts[name] = as_uri(axes)
    return charts


def reliability_chart(scores: np.ndarray, correct: np.ndarray) -> str:
    score, accuracy, _ = reliability(scores, correct).T
    axes = share_axes("Score that the model gave")
    axes.plot([0, 1], [0, 1], "--", color=GREY, label="a perfect score")
    axes.plot(score, accuracy, "o-", color=BLUE, label="this model")
    return as_uri(axes)


def coverage_chart(scores: np.ndarray, correct: np.ndarray) -> str:
    coverage = np.arange(1, len(scores) + 1) / len(scores)
    axes = share_axes("Questions answered, the surest first")
    axes.axhline(correct.mean(), linestyle="--", color=GREY, label="answering everything")
    points = thin(np.column_stack([coverage, accuracy_by_coverage(scores, correct)]))
    axes.plot(*points.T, color=BLUE, label="this model")
    return as_uri(axes)


def thin(points: np.ndarray) -> np.ndarray:
    return points[np.linspace(0, len(points) - 1, min(len(points), MAX_POINTS)).round().astype(int)]


def new_axes(xlabel: str, ylabel: str) -> Axes:
    figure = Figure(figsize=(5, 3.3))
    figure.subplots_adjust(left=0.15, right=0.97, bottom=0.15, top=0.97)
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e9ed")
    return axes


def share_axes(xlabel: str) -> Axes:
    axes = new_axes(xlabel, "Answers that were right")
    axes.set(xlim=SHARES, ylim=SHARES)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return axes


@rc_context({"svg.hashsalt": "clinvqa"})  # the same run gives the same file
def as_uri(axes: Axes) -> str:
    axes.legend(frameon=False)
    file = io.BytesIO()
    cast(Figure, axes.figure).savefig(file, format="svg", metadata={"Date": None})
    return data_uri("image/svg+xml", file)


def data_uri(media_type: str, file: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(file.getvalue()).decode()}"
