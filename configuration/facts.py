"""What a checkpoint says about the things that it can be asked. The config holds these as plain dicts."""

from dataclasses import dataclass, field
from typing import TypedDict

YES_NO = ("yes", "no")


class OperatingPoint(TypedDict):
    """The value or group `name` is the answer whenever its probability is above `threshold`, and never otherwise.

    Training chose the threshold so that `figure`, "sensitivity" or "specificity", reached `target` in validation.
    """

    name: str
    figure: str
    target: float
    threshold: float


@dataclass(frozen=True)
class Fact:
    """Something that each image has one value of, such as its modality or its diagnosis.

    Args:
        name: The label column that it came from.
        question: Its open question, which is the only wording that the network sees.
        values: The answers to that question. They are "yes" and "no" for a thing that is present or not.
        groups: Names for several values together.
        synonyms: Further names of a value or a group.
        names: Further names of the fact itself.
        when: Other facts, each with those of its values for which this fact applies.
        empty_labels: Labels of its column that stand for no value.
        temperature: The belief in the values is the softmax of their logits over this. Training fits it.
        operating_point: Without one, the answer is the likeliest value.
    """

    name: str
    question: str
    values: list[str]
    groups: dict[str, list[str]] = field(default_factory=dict)
    synonyms: dict[str, list[str]] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    when: dict[str, list[str]] = field(default_factory=dict)
    empty_labels: list[str] = field(default_factory=list)
    temperature: float = 1.0
    operating_point: OperatingPoint | None = None

    @property
    def title(self) -> str:
        return next(iter(self.names), self.name.replace("_", " "))

    @property
    def is_yes_no(self) -> bool:
        return set(self.values) == set(YES_NO)

    @property
    def classes(self) -> dict[str, list[str]]:
        """Each value and each group, with the values that it stands for."""
        return {value: [value] for value in self.values} | self.groups


@dataclass(frozen=True)
class Wordings:
    """The free-form questions that a model was trained on, without their text.

    Args:
        gists: A hash for each gist, a question's form and meaningful words, that was asked about several patients.
        tolerance: The share of new words that a question with another gist may have. `None` allows no other gist.
        words: With a tolerance, a short hash for each meaningful word.
        closed_answers: The answers that fit a yes/no question.
        open_yes_no: Whether yes and no also answer questions with "what", "which" and the like.
        calibrations: The temperature and the ceiling of the scores, for "closed" questions and for all "other".
    """

    gists: list[int]
    tolerance: float | None
    words: list[int]
    closed_answers: list[str]
    open_yes_no: bool
    calibrations: dict[str, list[float]] = field(default_factory=dict)
