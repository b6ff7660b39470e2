"""`report.html`: one file that needs no network. Every list and text in it has a limit, and so has its size."""

from collections import Counter
from typing import Any

import pandas as pd

from clinvqa.evaluation.clinical.subgroups import Subgroup
from clinvqa.evaluation.results import Evaluation
from clinvqa.processing.answers import normalize_answer
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.reporting import charts, diagnostics, figures
from clinvqa.reporting.gallery import surest_cases
from clinvqa.reporting.rendering import render_html
from clinvqa.reporting.run import Run

CATEGORIES_SHOWN = 25
CONFUSIONS_SHOWN = 10
MISTAKES_SHOWN = 6
OTHERS_SHOWN = 2
SECTIONS_SHOWN = 8
COLUMNS_SHOWN, LEVELS_SHOWN = 10, 25


def html_report(run: Run, vqa: VQAPipeline | None) -> str:
    """Without `vqa`, the gallery has no heat maps."""
    splits = figures.scored_splits(run)
    split = next(iter(splits), None)
    unscored = [evaluation.rows for name, evaluation in run.evaluations.items() if name not in splits]
    return render_html(
        "report.html",
        run=run,
        figures=figures,
        splits=splits,
        split=split,
        has_heat_maps=vqa is not None,
        training=charts.training_charts(run.history),
        unscored=surest_cases(unscored[-1], OTHERS_SHOWN, vqa) if unscored else [],
        **clinical(run.evaluations[split] if split else Evaluation(pd.DataFrame()), split or ""),
        **(details(run, split, vqa) if split else {}),
    )


def clinical(evaluation: Evaluation, split: str) -> dict[str, Any]:
    shown = diagnostics.worth_showing(evaluation.diagnoses)
    sections = diagnostics.sections(shown)
    return {
        "diagnostics": diagnostics,
        "misses": diagnostics.misses(evaluation.diagnoses),
        "points": diagnostics.operating_points(shown, split),
        "sections": [
            (section, diagnostics.confusion_matrix(section, evaluation.rows), charts.roc_chart(section.diagnoses))
            for section in sections[:SECTIONS_SHOWN]
        ],
        "sections_left_out": len(sections) > SECTIONS_SHOWN,
        "leading": diagnostics.leading(shown),
        "subgroups": largest_subgroups(evaluation.subgroups),
    }


def largest_subgroups(subgroups: list[Subgroup]) -> dict[str, list[Subgroup]]:
    """By heading, and in their own order."""
    shown = {}
    for heading in list(dict.fromkeys(part.heading for part in subgroups))[:COLUMNS_SHOWN]:
        parts = [part for part in subgroups if part.heading == heading]
        largest = {part.level for part in sorted(parts, key=lambda part: -part.samples)[:LEVELS_SHOWN]}
        shown[heading] = [part for part in parts if part.level in largest]
    return shown


def details(run: Run, split: str, vqa: VQAPipeline | None) -> dict[str, Any]:
    evaluation = run.evaluations[split]
    rows = evaluation.rows.dropna(subset="correct")
    scores, correct = rows["score"].to_numpy(float), rows["correct"].to_numpy(bool)
    has_scores = "calibration_error" in evaluation.overall
    return {
        "overall": evaluation.overall,
        "answer_types": figures.largest_parts(evaluation.by_answer_type, CATEGORIES_SHOWN),
        "categories": figures.largest_parts(evaluation.by_category, CATEGORIES_SHOWN),
        "category_count": len(evaluation.by_category),
        "reliability": has_scores and charts.reliability_chart(scores, correct),
        "coverage": has_scores and charts.coverage_chart(scores, correct),
        "confusions": confusions(rows[~correct]),
        "mistakes": surest_cases(rows[~correct], MISTAKES_SHOWN, vqa),
        "successes": surest_cases(rows[correct], OTHERS_SHOWN, vqa),
    }


def confusions(mistakes: pd.DataFrame) -> list[tuple[tuple[str, str], int]]:
    """The commonest pairs of a reference answer and a wrong prediction, with their counts."""
    pairs = zip(mistakes["answers"], mistakes["prediction"], strict=True)
    counts = Counter((normalize_answer(answers[0]), normalize_answer(prediction)) for answers, prediction in pairs)
    return counts.most_common(CONFUSIONS_SHOWN)
