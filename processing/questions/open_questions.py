"""Questions that ask for a fact's value: "Which scanner made this?"."""

import re
from dataclasses import replace

from ...configuration.facts import Fact
from .claims import NOT_TRAINED, ONE_THING, Claim, NotUnderstood, open_claim
from .lexicon import (
    ASKING,
    AUXILIARIES,
    FILLERS,
    IMAGE,
    KIND,
    MAKING,
    NAMING,
    OPINIONS,
    POINTING,
    SHOWING,
    TELLING,
    THINGS,
)
from .medical import DIAGNOSIS, MODALITY, PLANE, REGION, SUBJECTS, TOPIC_WORDS, TOPICS
from .names import Names
from .sentences import Sentence, names_value

KIND_OF_IMAGE = re.compile(r"KIND of (\w+ ){0,2}IMAGE|IMAGE KIND|(what|which) (medical |diagnostic )?IMAGE")


def is_open(sentence: Sentence) -> bool:
    """False for a question that offers its own answers: yes and no, or a choice."""
    words, runs = sentence.words, sentence.runs
    if any(run.is_choice for run in runs):
        return False
    if not runs or has_question_word(words):
        return True
    # "Name the plane of this CT" asks for another fact than the one that it takes for granted.
    asks_other = any(all(run.fact != fact for run in runs) for fact in sentence.cued)
    is_granted = words[runs[0].start - 1] in ("this", "the", "that", "submitted")
    return is_request(sentence) and asks_other and is_granted and not sentence.has({"is", "if", "whether", "as", "not"})


def has_question_word(words: list[str]) -> bool:
    """In "Is what I see a CT?" and "Is CT how this was made?", there is none."""
    for place, word in enumerate(words):
        if word not in ASKING:
            continue
        in_yes_no = words[0] in ("is", "was", "are", "does") and (TELLING | {","}).isdisjoint(words[:place])
        is_subject = " ".join(words[place : place + 2]) in ("what i", "what we", "what they") and names_value(
            words[place:]
        )
        if not (in_yes_no or is_subject or words[place - 1 : place] == ["that"]):
            return True
    return False


def is_request(sentence: Sentence) -> bool:
    """As "Modality?" and "Can you name the plane?" are."""
    return AUXILIARIES.isdisjoint(sentence.words[:1]) or sentence.has(TELLING | NAMING)


def read_open(sentence: Sentence, names: Names) -> Claim:
    words = sentence.words
    is_yes_no = not (has_question_word(words) or is_request(sentence)) or "if" in words[1:] or "whether" in words
    if is_yes_no or "not" in words:
        raise NotUnderstood(NOT_TRAINED)
    facts = {fact.name: fact for fact in asked_facts(sentence, names)}
    if len(facts) != 1:
        raise NotUnderstood(ONE_THING if facts else NOT_TRAINED)
    fact = facts.popitem()[1]
    given = [run for run in sentence.runs if run.fact != fact or run.text not in SUBJECTS]  # "What is this mole?"
    if any(run.fact == fact for run in given):  # "Which part of the spine …?"
        raise NotUnderstood(NOT_TRAINED)
    return replace(open_claim(fact, [run.union for run in given]), names_its_fact=bool(sentence.cued))


def asked_facts(sentence: Sentence, names: Names) -> list[Fact]:
    asks_where = sentence.has({"where", "whereabouts"})
    if asks_where and not sentence.has(REGION.hints | REGION.heads | SUBJECTS | {"patient", "person", "@"}):
        return []  # it may mean the hospital
    if asks_where and not sentence.has({"@"}):
        return names.facts_on(REGION)
    if sentence.cued:
        return sentence.cued
    if sentence.has({"how"}) and not sentence.has(MAKING | NAMING | PLANE.cues | PLANE.hints):
        return []
    if hinted := [topic for topic in TOPICS if sentence.has(topic.hints | (topic.cues & FILLERS))]:
        return names.facts_on(*hinted)
    if sentence.has(TOPIC_WORDS - FILLERS):  # a topic that the model has no fact on
        return []
    if asks_how_made(sentence):
        return names.facts_on(MODALITY)
    if asks_what_it_is(sentence, names):
        return names.facts_on(DIAGNOSIS) or names.only_fact()
    return []


def asks_what_it_is(sentence: Sentence, names: Names) -> bool:
    """As "What is this?" does, and as "What is the name of the patient?" does not."""
    words = (
        set(sentence.words)
        - names.own_words
        - ({"patient"} if sentence.has({"have", "has", "got", *SUBJECTS}) else set())
    )
    is_plain = words.isdisjoint(THINGS - IMAGE - KIND - SUBJECTS - OPINIONS - SHOWING - NAMING - TELLING)
    return is_plain and sentence.has(ASKING | NAMING | KIND) and sentence.has(IMAGE | SUBJECTS | POINTING)


def asks_how_made(sentence: Sentence) -> bool:
    """As "What kind of scan is it?", "Which exam is it?" and "How was this taken?" do."""
    text = " ".join("KIND" if word in KIND else "IMAGE" if word in IMAGE else word for word in sentence.words)
    is_made = sentence.has(MAKING - IMAGE - KIND) and sentence.has(ASKING) and sentence.has(IMAGE | POINTING)
    return (is_made and not sentence.has(SUBJECTS)) or bool(KIND_OF_IMAGE.search(text))
