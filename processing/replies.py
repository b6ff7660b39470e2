"""How a question is put to the network, and how the network's output becomes its answers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

CANNOT_ANSWER = "cannot answer"
CANNOT_TELL = (
    "This model cannot tell what it does not know: it answers any question about any image. "
    "A model that this version of clinvqa trains declines those that it was not trained for."
)
STRANGE_IMAGE = (
    "This image is unlike those that the model was trained on. "
    "Check that it is the right file, and the kind of image that the model is for."
)
Answers = list[dict[str, Any]]


@dataclass(frozen=True)
class Reply:
    answers: Sequence[str]
    scores: np.ndarray
    fitting: np.ndarray  # for each answer, whether it may be given
    reason: str = ""  # why the model declines, if it does; the answers are then what it says when forced

    @property
    def best(self) -> int:
        return int(np.where(self.fitting, self.scores, -1).argmax())

    def ranked(
        self, top_k: int = 5, min_score: float = 0, candidates: Collection[str] | None = None, decline: bool = True
    ) -> Answers:
        if decline and self.reason:
            return [{"answer": CANNOT_ANSWER, "score": 0.0, "reason": self.reason}]
        named = self.fitting if candidates is None else np.array([answer in candidates for answer in self.answers])
        allowed = named & self.fitting if (named & self.fitting).any() else named
        places = np.flatnonzero(allowed & (self.scores >= min_score))
        best = places[np.argsort(-self.scores[places], kind="stable")[:top_k]]
        return [{"score": float(self.scores[place]), "answer": self.answers[place]} for place in best]


class Reading(Protocol):
    """What was understood of a question."""

    @property
    def wordings(self) -> list[str]:
        """What the network is asked."""

    def reply(self, logits: np.ndarray, scores: np.ndarray) -> Reply:
        """From the logits and the calibrated scores of each of the wordings."""

    def evidence(self, answer: str, logits: np.ndarray) -> tuple[int, list[int], list[int]]:
        """For explanations: the wording that decides, and the ids of the answers that speak for and against."""


def replies_to(
    model: Any, readings: Sequence[Reading], logits: Any, image_features: Any, places: Sequence[int]
) -> list[Reply]:
    """`logits` are those of all the readings' wordings in turn, and `places` tells each reading's image."""
    ends = np.cumsum([len(reading.wordings) for reading in readings])[:-1]
    parts = (np.split(values.detach().float().cpu().numpy(), ends) for values in (logits, model.scores(logits)))
    replies = [reading.reply(*output) for reading, *output in zip(readings, *parts, strict=True)]
    familiar = model.is_familiar(image_features).tolist()
    return [
        reply if familiar[place] else replace(reply, reason=STRANGE_IMAGE)
        for reply, place in zip(replies, places, strict=True)
    ]
