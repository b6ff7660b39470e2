"""Questions for a model that learned from question-answer pairs, and so knows wordings and not meanings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import permutations
from typing import Literal

import numpy as np

from ..replies import Reply
from .idioms import in_plain_words
from .lexicon import ASKING, AUXILIARIES, BEING_THERE, FILLERS, GRAMMAR, IMAGE, KIND, MAKING, TALK
from .medical import CONTRARIES, OPPOSITES
from .words import words_of

Form = Literal["closed", "open", "choice", "other"]
EMPTY_WORDS = (GRAMMAR | IMAGE | MAKING | BEING_THERE | {"tell", "think", "say", "evidence", "sign", "signs"}) - {"not"}
EMPTY_WORDS -= ASKING
GENERAL_WORDS = FILLERS | TALK | ASKING | AUXILIARIES | {"not"}
SAME_WORDS = {"which": "what", "non": "not", **dict.fromkeys(KIND, "kind")}
PARTNERS = {word: other for pair in OPPOSITES | CONTRARIES for word, other in permutations(pair.split("/"))}
SAME_ANSWER = "The model answers this question and its opposite alike, so it does not tell them apart."
TIE = 0.002
WHOLE_IMAGE = dict.fromkeys(["normal", "healthy", "unremarkable"], "Is this image normal?")
WHOLE_IMAGE |= dict.fromkeys(
    ["abnormal", "abnormality", "abnormalities", "pathology", "pathologic", "pathological"]
    + [f"{thing} {state}" for thing in ("anything", "something") for state in ("wrong", "abnormal")],
    "Is this image abnormal?",
)
EXHAUSTIVE = {word for pair in OPPOSITES for word in pair.split("/")}


@dataclass(frozen=True)
class Gist:
    """What is left of a question without the words that any rewording may change."""

    form: Form
    words: tuple[str, ...]

    @property
    def key(self) -> int:
        return short_hash(" ".join([self.form, *sorted(set(map(stem, self.words)))]), 4)

    @property
    def kind(self) -> str:
        """Yes/no questions are right far more often than others, and have a calibration of their own."""
        return "closed" if self.form == "closed" else "other"

    @property
    def topical_words(self) -> list[str]:
        """Its words that are no general English or, where it has none, the others."""
        special = [word for word in self.words if word not in GENERAL_WORDS]
        return special or [word for word in self.words if word not in ASKING | AUXILIARIES | {"not", "patient"}]


def gist_of(question: str) -> Gist:
    words = in_plain_words(words_of(question)).split()
    kept = (SAME_WORDS.get(word, word) for word in words if word not in EMPTY_WORDS)
    return Gist(form_of(question, words), tuple(kept))


def usual_wording(question: str) -> str:
    """One wording for all that ask whether the image as a whole is normal, and one for their opposite."""
    words = words_of(question)
    if form_of(question, words) != "closed":
        return question
    return WHOLE_IMAGE.get(" ".join(word for word in words if word not in EMPTY_WORDS), question)


def form_of(question: str, words: list[str]) -> Form:
    if "or" in words:
        return "choice"
    if re.match(r"\W*(can|could|would) you (?!see|find|detect|appreciate)", question, re.IGNORECASE):
        return "other"
    if ASKING & set(words):
        return "open" if words[0] not in AUXILIARIES else "other"
    return "closed" if words[:1] and words[0] in AUXILIARIES else "other"


def stem(word: str) -> str:
    return re.sub(r"(?<=...)(ies|es|s|ed|ing|ly|e|y)$", "", word)


def word_key(word: str) -> int:
    """So short that countless words share each key."""
    return short_hash(stem(word), 2)


def short_hash(text: str, size: int) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=size).digest(), "big")


def opposite_of(question: str) -> tuple[str, bool] | None:
    """The question with its one word that has an opposite turned round, and whether one of the two must hold."""
    found = [match for match in re.finditer(r"(\ban? )?\b(\w+)\b", question.lower()) if match[2] in PARTNERS]
    if len(found) != 1:
        return None
    article, word = found[0].groups()
    other = PARTNERS[word]
    if article:
        other = f"{'an' if other[0] in 'aeiou' else 'a'} {other}"
    if question[found[0].start()].isupper():
        other = other.capitalize()
    return question[: found[0].start()] + other + question[found[0].end() :], word in EXHAUSTIVE


@dataclass(frozen=True)
class PlainReading:
    """The network answers the question as it stands."""

    question: str
    answers: Sequence[str]
    fitting: np.ndarray
    reason: str = ""
    calibration: Sequence[float] | None = None  # the temperature and the ceiling for its form of question

    @property
    def wordings(self) -> list[str]:
        return [self.question]

    def reply(self, logits: np.ndarray, scores: np.ndarray) -> Reply:
        return Reply(self.answers, self.calibrated(logits, scores)[0], self.fitting, self.reason)

    def calibrated(self, logits: np.ndarray, scores: np.ndarray) -> np.ndarray:
        if self.calibration is None:
            return scores
        temperature, ceiling = self.calibration
        fitting = np.where(self.fitting, logits.astype(float), -np.inf)
        weights = np.exp((fitting - fitting.max(1, keepdims=True)) / temperature)
        return ceiling * weights / weights.sum(1, keepdims=True)

    def evidence(self, answer: str, logits: np.ndarray) -> tuple[int, list[int], list[int]]:
        chosen = self.answers.index(answer)
        return 0, [chosen], [index for index in range(len(self.answers)) if index != chosen]


@dataclass(frozen=True)
class OpposedReading:
    """A yes/no question that is weighed against its opposite, so that the two never both get a yes."""

    plain: PlainReading
    opposite: str
    exhaustive: bool  # whether they never both get a no either
    weights: tuple[float, float]  # of the two wordings; one that training never had counts for nothing
    yes_no: tuple[int, int]  # the ids of those answers

    @property
    def wordings(self) -> list[str]:
        return [self.plain.question, self.opposite]

    def reply(self, logits: np.ndarray, scores: np.ndarray) -> Reply:
        scores = self.plain.calibrated(logits, scores)
        pairs = scores[:, self.yes_no].astype(float).clip(min=1e-12)
        own, other = pairs[:, 0] / pairs.sum(1)
        yes = own
        if self.exhaustive or own + other > 1:
            yes = np.average([own, 1 - other], weights=self.weights)
        if is_tie := abs(yes - 0.5) < TIE:  # declined; if forced, the question as it stands tips the scales
            yes = 0.5 + TIE * (own - 0.5)
        weighed = scores[0].copy()
        weighed[list(self.yes_no)] = np.average(pairs.sum(1), weights=self.weights) * np.array([yes, 1 - yes])
        return Reply(self.plain.answers, weighed, self.plain.fitting, SAME_ANSWER if is_tie else "")

    def evidence(self, answer: str, logits: np.ndarray) -> tuple[int, list[int], list[int]]:
        return self.plain.evidence(answer, logits)
