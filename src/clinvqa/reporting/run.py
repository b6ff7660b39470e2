from dataclasses import dataclass, field

from clinvqa.data.table import Source
from clinvqa.evaluation.results import Evaluation


@dataclass
class Run:
    """What the report and the model card tell of a run. Only `evaluations[…].rows` holds local paths."""

    name: str
    source: Source
    command: str  # the shell command that repeats the run, with placeholders for local paths
    evaluations: dict[str, Evaluation]  # by split: "validation", "test", either or none
    backbones: list[str] = field(default_factory=list)  # Hub ids of the pretrained parts
    train_samples: int = 0  # 0 if the run did not train
    skipped_rows: int = 0
    shared_images: float = 0.0  # the share of the test split's images that training saw too
    history: list[dict[str, float]] = field(default_factory=list)  # Trainer's log
