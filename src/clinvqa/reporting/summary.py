"""What a run prints when it ends."""

from math import isnan

from clinvqa.evaluation.results import Evaluation
from clinvqa.explanation.drawing import shorten
from clinvqa.reporting import diagnostics

COMPARISONS = {
    "question_only_accuracy": "from the question alone",
    "shuffled_image_accuracy": "with shuffled images",
    "ceiling": "at best",
}
EXAMPLES = 5
DIAGNOSES_SHOWN = 10
SUBGROUPS_SHOWN = 20


def summary(evaluations: dict[str, Evaluation]) -> str:
    """Each split's accuracy beside its baselines, then the last split's diagnostic figures and a few answers."""
    lines = []
    for split, evaluation in evaluations.items():
        figures = evaluation.overall
        if "accuracy" in figures:
            lines.append(
                f"{split}: {figures['accuracy']:.1%} right of {figures['samples']:,} questions "
                f"(95% interval {figures['accuracy_low']:.1%} to {figures['accuracy_high']:.1%})"
            )
            if shown := [f"{figures[key]:.1%} {words}" for key, words in COMPARISONS.items() if key in figures]:
                lines.append("  " + ", ".join(shown))
            if figures.get("declined"):
                lines.append(f"  In use it would decline {figures['declined']:.1%}; their forced answers count here")
    if not evaluations:
        return ""
    if scored := [split for split, evaluation in evaluations.items() if "accuracy" in evaluation.overall]:
        lines += clinical_lines(evaluations[scored[-1]], scored[-1])
    rows = [*evaluations.values()][-1].rows.sample(frac=1, random_state=0).drop_duplicates("question")
    for row in rows.head(EXAMPLES).itertuples():
        notes = [] if isnan(row.score) else [f"score {row.score:.2f}"]
        notes += [f"expected: {answer}" for answer in row.answers[:1]]
        lines.append(f"{row.question} → {row.prediction}" + (f" ({'; '.join(notes)})" if notes else ""))
    return "\n".join(lines)


def clinical_lines(evaluation: Evaluation, split: str) -> list[str]:
    lines = []
    for found in diagnostics.worth_showing(evaluation.diagnoses)[:DIAGNOSES_SHOWN]:
        shares = [name for name in ("sensitivity", "specificity") if name in found.estimates]
        parts = [f"{name} {found.estimates[name].value:.1%} ({diagnostics.counts(found, name)})" for name in shares]
        if "auroc" in found.estimates:
            parts.append(f"AUROC {diagnostics.in_full(found, 'auroc')}")
        lines.append(f"  {shorten(found.target.title, 60)}: {', '.join(parts)}")
    for part in evaluation.subgroups[:SUBGROUPS_SHOWN]:
        lines.append(
            f"  {part.heading} {shorten(part.level, 40)}: {part.accuracy.value:.1%} right of {part.samples:,} "
            f"({diagnostics.interval('accuracy', part.accuracy)})"
        )
    if len(evaluation.subgroups) > SUBGROUPS_SHOWN:
        lines.append(f"  and {len(evaluation.subgroups) - SUBGROUPS_SHOWN} more subgroups")
    return [
        *lines,
        *diagnostics.operating_points(evaluation.diagnoses, split),
        *diagnostics.misses(evaluation.diagnoses),
    ]
