from dataclasses import dataclass, field

import pandas as pd

from clinvqa.data.table import OTHER, Source
from clinvqa.data.tables.records import heading_key
from clinvqa.evaluation.results import Evaluation
from clinvqa.features.store import fingerprint
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.reporting.summary import summary

PREDICTION_COLUMNS = ["image", "question", "answer", "prediction", "score", "correct", "answer_type", "category"]
PREDICTION_COLUMNS += ["declined", "probabilities", "fact", "image_hash", "group_hash"]


@dataclass(repr=False)
class Run:
    """What `train` and `evaluate` return, and what the report and the card tell. Only its rows hold local paths."""

    name: str
    source: Source
    command: str  # the shell command that repeats the run, with placeholders for local paths
    evaluations: dict[str, Evaluation]  # by split: "validation", "test", either or none
    backbones: list[str] = field(default_factory=list)  # Hub ids of the pretrained parts
    train_samples: int = 0  # 0 if the run did not train
    skipped_rows: int = 0
    shared_images: float = 0.0  # the share of the test split's images that training saw too
    split_caveats: list[str] = field(default_factory=list)  # the audit's sentences on what the splits share or lack
    history: list[dict[str, float]] = field(default_factory=list)  # Trainer's log
    training_figures: dict[str, float] = field(default_factory=dict)
    pipeline: VQAPipeline | None = None  # none for a file of another model's answers
    output_dir: str | None = None  # none if nothing was written
    hub_url: str | None = None  # the commit, if the model was pushed

    @property
    def figures(self) -> dict[str, float]:
        """What `all_results.json` holds."""
        figures = self.training_figures | {"skipped_rows": self.skipped_rows}
        for split, evaluation in self.evaluations.items():
            figures |= evaluation.flat("eval" if split == "validation" else split)
        return figures

    @property
    def predictions(self) -> pd.DataFrame:
        """What `predictions.csv` holds: a row for each test question, with the user's other columns last."""
        if "test" not in self.evaluations:
            return pd.DataFrame(columns=PREDICTION_COLUMNS)
        rows = self.evaluations["test"].rows
        own = rows.assign(
            answer=["".join(answers[:1]) for answers in rows["answers"]],
            image_hash=rows["digest"],
            group_hash=[fingerprint(group)[:16] for group in rows["group"]],
        )
        return own.reindex(columns=PREDICTION_COLUMNS, fill_value="").join(other_columns(rows))

    def __repr__(self) -> str:
        lines = [summary(self.evaluations)]
        if self.output_dir:
            lines.insert(0, f"Saved to {self.output_dir}; open report.html there.")
        if self.hub_url:
            lines.append(f"Uploaded to {self.hub_url}")
        return "\n".join(lines)


def other_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """Under the user's headings. One that could be taken for a column of the run keeps its prefix."""
    taken = set(map(heading_key, PREDICTION_COLUMNS))
    headings = {name: name.removeprefix(OTHER) for name in rows.columns if name.startswith(OTHER)}
    free = {name: heading for name, heading in headings.items() if heading_key(heading) not in taken}
    return rows[list(headings)].fillna("").rename(columns=free)
