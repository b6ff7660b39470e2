"""Reads a question as a claim on a model's facts, or finds that it is none. It needs no image and no network."""

import re

from ...configuration.facts import Fact
from .claims import Claim, NotUnderstood, open_claim, unknown_word
from .closed_questions import read_closed
from .lexicon import ASKING, FILLERS, IMAGE, TALK
from .medical import DEGREES, DIAGNOSIS, LOOSE_CUES, MODALITY, ORGANS, QUALIFIERS, RANGES, SCANS, SUBJECTS, TOPIC_WORDS
from .names import Names
from .open_questions import is_open, read_open
from .sentences import Run, names_value, read_sentence
from .words import words_of

ALWAYS_KNOWN = FILLERS | ASKING | LOOSE_CUES | {"not", "non", "@"}
OF_FINDINGS = SUBJECTS | {"positive"}
PLACE = re.compile(r"(in|on|within|of) (the|this) #")


def read_claim(question: str, names: Names) -> Claim:
    if fact := names.questions.get(tuple(words_of(question))):
        return open_claim(fact)
    sentence = read_sentence(question, names)
    require_known(sentence.words, names, TOPIC_WORDS | OF_FINDINGS | SCANS)  # the clearest reason comes first
    for run in sentence.runs:
        require_unqualified(run, sentence.words, names)
    claim = read_open(sentence, names) if is_open(sentence) else read_closed(sentence)
    require_known(sentence.words, names, words_about(claim, names))
    return claim


def words_about(claim: Claim, names: Names) -> frozenset[str]:
    """The medical words that say nothing new in this claim. "A device in the chest" is no claim on the region."""
    topics = [topic for fact in claim.facts for topic in names.topics[fact.name]]
    words = frozenset(word for topic in topics for part in topic for word in part)
    if names.facts_on(DIAGNOSIS):
        words |= SUBJECTS
    if any(is_finding(fact, names) for fact in claim.facts):
        words |= OF_FINDINGS
    return words if names.facts_on(MODALITY) else words | SCANS


def is_finding(fact: Fact, names: Names) -> bool:
    """A fact on no known topic counts as one, unless it goes with a modality, as contrast does."""
    topics = names.topics[fact.name]
    is_technical = any(other.name in fact.when for other in names.facts_on(MODALITY))
    return DIAGNOSIS in topics or not (topics or is_technical)


def require_unqualified(run: Run, words: list[str], names: Names) -> None:
    """Words that are harmless elsewhere change the meaning of some values."""
    beside = set(words[max(run.start - 1, 0) : run.end + 1])
    is_degree = any(word.isdigit() or word in DEGREES for word in run.text.split())
    changing = set(words) & RANGES if is_degree else set()
    if is_finding(run.fact, names):
        changing |= beside & QUALIFIERS
    if changing:
        raise NotUnderstood(unknown_word(min(changing)))
    counts_something = "there" in words or not beside.isdisjoint(IMAGE | SUBJECTS | {"patient"})
    if run.text.isdigit() and counts_something and "@" not in words:  # "Are there 2 lesions?"
        raise NotUnderstood(f'Name what "{run.text}" stands for, as in "Is the {run.fact.title} {run.text}?".')


def require_known(words: list[str], names: Names, medical: frozenset[str]) -> None:
    for place, word in enumerate(words):
        if word in ALWAYS_KNOWN or word in medical or word in names.own_words or word.startswith("#"):
            continue
        following = words[place + 1 : place + 4]
        if word in TALK and not PLACE.match(" ".join(following)):
            continue
        if word in ORGANS and not (IMAGE | medical | {"@"}).isdisjoint(following[:1]):  # "a chest X-ray"
            continue
        if word == "skin" and "lesion" in medical and not names_value(following[:1]):  # "this spot on my skin"
            continue
        raise NotUnderstood(unknown_word(word))
