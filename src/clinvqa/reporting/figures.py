"""The figures and the limits that the report and the model card share, in words that need no other page."""

from collections.abc import Mapping
from dataclasses import dataclass

from clinvqa.evaluation.results import Evaluation
from clinvqa.reporting import diagnostics
from clinvqa.reporting.run import Run

# By their keys in `Evaluation.overall`: a name, and what the figure means.
FIGURES = {
    "accuracy": ("Accuracy", "The share of answers that match the reference, ignoring case."),
    "question_only_accuracy": (
        "Question alone",
        "The accuracy of guessing from the question's wording alone, without any image.",
    ),
    "shuffled_image_accuracy": ("Wrong image", "The model's accuracy when each question comes with another image."),
    "ceiling": ("Best possible", "The share of questions whose answer is on the list of known answers."),
    "declined": ("Declined", "The share that it declines in use. Every other figure counts its forced answer."),
    "balanced_accuracy": ("Balanced accuracy", "Accuracy when rare and common answers count the same."),
    "macro_f1": ("Macro F1", "Precision and recall together, averaged over the answers."),
    "confident_half_accuracy": ("Accuracy on the surer half", "Accuracy on the half with the highest scores."),
    "calibration_error": ("Calibration error", "The mean gap between score and accuracy. Lower is better."),
}
BASELINES = ("question_only_accuracy", "shuffled_image_accuracy")
ANSWER_TYPES = {"closed": "Closed (such as yes or no)", "open": "Open"}


@dataclass
class Part:
    name: str
    samples: int
    accuracy: float


def scored_splits(run: Run) -> dict[str, dict[str, float]]:
    """The overall figures of each split that has answers. The first is the one to show in detail."""
    splits = sorted(run.evaluations, key=lambda split: split != "test")
    return {split: run.evaluations[split].overall for split in splits if "accuracy" in run.evaluations[split].overall}


def figure_rows(run: Run) -> list[tuple[str, list[str], str]]:
    """Each figure that a split has: its name, its value in each of `scored_splits`, and its meaning."""
    splits = scored_splits(run).values()
    rows = [
        (name, [f"{split[key]:.1%}" if key in split else "–" for split in splits], meaning)
        for key, (name, meaning) in FIGURES.items()
        if any(key in split for split in splits)
    ]
    intervals = [f"{split['accuracy_low']:.1%} to {split['accuracy_high']:.1%}" for split in splits]
    return [
        ("Questions", [f"{int(split['samples']):,}" for split in splits], "Those that have a reference answer."),
        *rows[:1],
        ("95% interval", intervals, "How far accuracy could move with other patients, videos or images."),
        *rows[1:],
    ]


def largest_parts(parts: Mapping[str, Mapping[str, float]], limit: int) -> list[Part]:
    names = sorted(parts, key=lambda name: -parts[name]["samples"])[:limit]
    return [Part(name, int(parts[name]["samples"]), parts[name]["accuracy"]) for name in names]


def verdict(evaluation: Evaluation) -> str:
    """What the baselines say about the model's use of the image."""
    figures = evaluation.overall
    baselines = [figures[key] for key in BASELINES if key in figures]
    if not baselines:
        return ""
    blind = max(baselines)
    if figures["accuracy_low"] > blind:
        gain = 100 * (figures["accuracy"] - blind)
        return f"Guessing without the right image reaches {blind:.1%}. The model is {gain:.1f} points above that."
    # With a rare class, and most of all at an operating point, a model that reads well can be less accurate.
    found = diagnostics.leading(evaluation.diagnoses)
    if found and found.target.fact and "auroc" in found.estimates and found.estimates["auroc"].low > 0.5:
        return (
            f"Guessing without the right image reaches {blind:.1%}. The model's accuracy is "
            f"{'below' if figures['accuracy_high'] < blind else 'not clearly above'} that, "
            "though its AUROC shows that it reads the image."
        )
    return (
        f"Guessing without the right image reaches {blind:.1%}. The model is not clearly above that, "
        "so these figures do not show that it reads the image."
    )


def caveats(run: Run) -> list[str]:
    """What about this run could make its figures mislead."""
    notes = []
    if run.shared_images:
        share = f"{run.shared_images:.0%}" if run.shared_images >= 0.01 else "Under 1%"
        notes.append(f"{share} of the test images also occur in training, so expect less on new patients.")
    notes += run.split_caveats
    if run.train_samples and "validation" in scored_splits(run):
        notes.append("The validation split served to tune the model and its scores, so its figures are optimistic.")
    for split, evaluation in run.evaluations.items():
        if count := evaluation.overall.get("unanswered_samples"):
            notes.append(f"Questions of the {split} split that have no reference answer and are not scored: {count:,}.")
    if run.skipped_rows:
        notes.append(f"Rows of the dataset that could not be used and were left out: {run.skipped_rows:,}.")
    return notes
