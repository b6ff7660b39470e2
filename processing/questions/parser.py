"""Reads a question as a claim on a model's facts, or finds that it is none. It needs no image and no network."""

import re

from .claims import Claim, NotUnderstood, open_claim, unknown_word
from .closed_questions import read_closed
from .lexicon import ASKING, FILLERS, IMAGE, TALK
from .medical import DIAGNOSIS, LOOSE_CUES, MODALITY, ORGANS, SCANS, SUBJECTS, TOPIC_WORDS
from .names import Names
from .open_questions import is_open, read_open
from .sentences import read_sentence
from .words import words_of

ALWAYS_KNOWN = FILLERS | ASKING | LOOSE_CUES | {"not", "non", "@"}
PLACE = re.compile(r"(in|on|within|of) (the|this) #")


def read_claim(question: str, names: Names) -> Claim:
    if fact := names.questions.get(tuple(words_of(question))):
        return open_claim(fact)
    sentence = read_sentence(question, names)
    require_known(sentence.words, names, TOPIC_WORDS | SUBJECTS | SCANS)  # the clearest reason comes first
    claim = read_open(sentence, names) if is_open(sentence) else read_closed(sentence)
    require_known(sentence.words, names, words_about(claim, names))
    return claim


def words_about(claim: Claim, names: Names) -> frozenset[str]:
    """The medical words that say nothing new in this claim. "A device in the chest" is no claim on the region."""
    topics = [topic for fact in claim.facts for topic in names.topics[fact.name]]
    words = frozenset(word for topic in topics for part in topic for word in part)
    if names.facts_on(DIAGNOSIS) or not all(names.topics[fact.name] for fact in claim.facts):
        words |= SUBJECTS
    return words if names.facts_on(MODALITY) else words | SCANS


def require_known(words: list[str], names: Names, medical: frozenset[str]) -> None:
    for place, word in enumerate(words):
        if word in ALWAYS_KNOWN or word in medical or word in names.own_words or word.startswith("#"):
            continue
        following = words[place + 1 : place + 4]
        if word in TALK and not PLACE.match(" ".join(following)):
            continue
        if word in ORGANS and not (IMAGE | (medical & (SCANS | SUBJECTS))).isdisjoint(following[:1]):  # "chest X-ray"
            continue
        raise NotUnderstood(unknown_word(word))
