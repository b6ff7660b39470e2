"""What a run prints when it ends."""

from math import isnan

from clinvqa.evaluation.results import Evaluation

COMPARISONS = {
    "question_only_accuracy": "from the question alone",
    "shuffled_image_accuracy": "with shuffled images",
    "ceiling": "at best",
}
EXAMPLES = 5


def summary(evaluations: dict[str, Evaluation]) -> str:
    """Each split's accuracy beside its baselines, then a few questions of the last split with their answers."""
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
    rows = [*evaluations.values()][-1].rows.sample(frac=1, random_state=0).drop_duplicates("question")
    for row in rows.head(EXAMPLES).itertuples():
        notes = [] if isnan(row.score) else [f"score {row.score:.2f}"]
        notes += [f"expected: {answer}" for answer in row.answers[:1]]
        lines.append(f"{row.question} → {row.prediction}" + (f" ({'; '.join(notes)})" if notes else ""))
    return "\n".join(lines)
