"""The report's plots, as data URIs. They hold no text of the user's."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.metrics import roc_curve

from clinvqa.evaluation.calibration import accuracy_by_coverage, reliability
from clinvqa.evaluation.clinical.diagnostics import Diagnosis

BLUE, ORANGE, GREY = "#2563a8", "#d9622b", "#7b8794"
MAX_POINTS = 300
SHARES = (0, 1.03)
CURVE_COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#56b4e9", "#e6b800", "#6a3d9a", "#333333")


class Curves(NamedTuple):
    uri: str
    legend: list[tuple[str, str]]  # each curve's title and colour, for the page to show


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


def roc_chart(diagnoses: Sequence[Diagnosis]) -> Curves | None:
    """The curves of the first that have one, as far as the colours last."""
    drawn = list(zip((found for found in diagnoses if "auroc" in found.estimates), CURVE_COLOURS, strict=False))
    if not drawn:
        return None
    axes = share_axes("False alarms (1 − specificity)", "Cases found (sensitivity)")
    axes.set_xlim(left=-0.02)
    axes.plot([0, 1], [0, 1], "--", color=GREY, label="guessing")
    for found, colour in reversed(drawn):  # the first lies on top
        alarms, hits, _ = roc_curve(found.target.cases["truth"], found.target.cases["probability"])
        axes.plot(*thin(np.column_stack([alarms, hits])).T, color=colour)
        answered = 1 - found.estimates["specificity"].value, found.estimates["sensitivity"].value
        axes.plot(*answered, "o", color=colour, markeredgecolor="white", clip_on=False, zorder=3)
    return Curves(as_uri(axes), [(found.target.title, colour) for found, colour in drawn])


def thin(points: np.ndarray) -> np.ndarray:
    return points[np.linspace(0, len(points) - 1, min(len(points), MAX_POINTS)).round().astype(int)]


def new_axes(xlabel: str, ylabel: str) -> Axes:
    figure = Figure(figsize=(5, 3.3))
    figure.subplots_adjust(left=0.15, right=0.97, bottom=0.15, top=0.97)
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e9ed")
    return axes


def share_axes(xlabel: str, ylabel: str = "Answers that were right") -> Axes:
    axes = new_axes(xlabel, ylabel)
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
