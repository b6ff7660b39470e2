"""Everything that is reported about one split."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from clinvqa.configuration.facts import Fact
from clinvqa.evaluation.baselines import question_only_answers
from clinvqa.evaluation.calibration import accuracy_by_coverage, calibration_error
from clinvqa.evaluation.clinical.diagnostics import Diagnosis, diagnose_all
from clinvqa.evaluation.clinical.subgroups import Subgroup
from clinvqa.evaluation.intervals import proportion
from clinvqa.evaluation.metrics import flatten, match, score_classes, score_parts
from clinvqa.processing.answers import normalize_answer


@dataclass
class Evaluation:
    """A figure that cannot be had is absent: all of them without answers, the baselines without their inputs."""

    rows: pd.DataFrame  # the table's columns, and `prediction`, `score` and `correct` (missing without an answer)
    overall: dict[str, float] = field(default_factory=dict)
    by_answer_type: dict[str, dict[str, float]] = field(default_factory=dict)
    by_category: dict[str, dict[str, float]] = field(default_factory=dict)
    diagnoses: list[Diagnosis] = field(default_factory=list)
    subgroups: list[Subgroup] = field(default_factory=list)

    def flat(self, prefix: str) -> dict[str, float]:
        figures = self.overall | flatten(self.by_answer_type) | flatten(self.by_category, "category_")
        figures |= flatten({found.target.key: found.figures for found in self.diagnoses})
        figures |= flatten({subgroup.key: subgroup.figures for subgroup in self.subgroups})
        return {f"{prefix}_{key}": value for key, value in figures.items()}


def evaluate_rows(
    rows: pd.DataFrame,
    known_answers: Collection[str] | None = None,
    train: pd.DataFrame | None = None,
    shuffled_predictions: Sequence[str] | None = None,
    facts: Sequence[Fact] = (),
) -> Evaluation:
    """Scores the `prediction` and `score` columns of `rows`.

    Args:
        rows: A split of the table, with those two columns.
        known_answers: The answers that the model can give, for the ceiling.
        train: The training split, for the question-only baseline.
        shuffled_predictions: The model's answers when each question is given another image.
        facts: Those that the rows' `fact` column names, for the diagnostic figures.
    """
    answered = (rows["answers"].map(len) > 0).to_numpy()
    rows = rows.assign(correct=pd.Series(pd.NA, index=rows.index, dtype="boolean"))
    if not answered.any():
        return Evaluation(rows, {"samples": 0, "unanswered_samples": len(rows)})
    scored = rows[answered]
    references = scored["answers"].tolist()
    true, predicted = match(scored["prediction"].tolist(), references)
    rows.loc[answered, "correct"] = correct = true == predicted

    overall = score_classes(true, predicted)
    overall |= proportion(correct, scored["group"]).keyed("accuracy")
    overall["groups"] = scored["group"].nunique()
    if not answered.all():
        overall["unanswered_samples"] = int((~answered).sum())
    if known_answers is not None:
        known = set(map(normalize_answer, known_answers))
        overall["ceiling"] = float(np.mean([not known.isdisjoint(map(normalize_answer, row)) for row in references]))
    if train is not None:
        blind = score_classes(*match(question_only_answers(train, scored["question"].tolist()), references))
        overall["question_only_accuracy"] = blind["accuracy"]
        overall["question_only_balanced_accuracy"] = blind["balanced_accuracy"]
    if shuffled_predictions is not None:
        guesses = np.array(shuffled_predictions, dtype=object)[answered].tolist()
        overall["shuffled_image_accuracy"] = float(np.equal(*match(guesses, references)).mean())
    if scored["score"].notna().all():
        scores = scored["score"].to_numpy(float)
        overall["calibration_error"] = calibration_error(scores, correct)
        overall["confident_half_accuracy"] = float(accuracy_by_coverage(scores, correct)[(len(scores) - 1) // 2])
    types, categories = (score_parts(true, predicted, scored[name].tolist()) for name in ("answer_type", "category"))
    return Evaluation(rows, overall, types, categories, diagnose_all(scored, facts))
