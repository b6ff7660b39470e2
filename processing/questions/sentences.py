"""A question in plain words, with the values and facts that it names."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from ...configuration.facts import Fact
from .claims import NOT_TRAINED, ONE_THING, NotUnderstood, Term
from .idioms import IS_ELSEWHERE, IS_MISLEADING, in_plain_words
from .lexicon import ASKING, AUXILIARIES, FILLERS, GRAMMAR, IMAGE, KIND
from .medical import LOOSE_CUES, TOPIC_WORDS, TOPICS
from .names import Mention, Names

CLAUSE_START = re.compile(r"(?=,|\b(?:but|so|and) (?:is|was|are|does|what|which)\b)")


@dataclass(frozen=True)
class Run:
    """One value, or values of one fact that "or" joins, and where they stand among the words."""

    terms: list[Term]
    start: int
    end: int
    text: str

    @property
    def fact(self) -> Fact:
        return self.terms[0].fact

    @property
    def is_choice(self) -> bool:
        return len(self.terms) > 1

    @property
    def union(self) -> Term:
        return replace(self.terms[0], values=frozenset().union(*(term.values for term in self.terms)))


@dataclass(frozen=True)
class Sentence:
    words: list[str]  # with `#0`, `#1`, … for the names of values, `@` for those of facts, and "not" for any negation
    runs: list[Run]
    cued: list[Fact]  # the facts that it names or points to

    def has(self, words: frozenset[str] | set[str]) -> bool:
        return not words.isdisjoint(self.words)


def read_sentence(question: str, names: Names) -> Sentence:
    marked, mentions, named = names.mark(question)
    if IS_MISLEADING.search(" ".join(marked)) or asks_what_came_before(marked, mentions):
        raise NotUnderstood(NOT_TRAINED)
    text = in_plain_words(marked)
    if not text or IS_ELSEWHERE.search(text) or re.search(r"\bnon\b(?! #)", text):
        raise NotUnderstood(NOT_TRAINED)
    if "not not" in text:
        raise NotUnderstood(ONE_THING)
    words = without_asides([clause.split() for clause in CLAUSE_START.split(text)])
    cued = named if "@" in words else cued_facts(words, names)
    return Sentence(words, runs_of(words, mentions, cued), cued)


def asks_what_came_before(marked: list[str], mentions: list[Mention]) -> bool:
    """A scan "after contrast" has contrast, but a frame "after preparation" is in another phase."""
    numbers = re.findall(r"\b(?:after|following) (?:the )?#(\d+)", " ".join(marked))
    return any(not term.fact.is_yes_no for number in numbers for term in mentions[int(number)].terms)


def without_asides(clauses: list[list[str]]) -> list[str]:
    """Without opening remarks, and without a "not" that negates something else: "It has no label. Is it a CT?"."""
    while len(clauses) > 1 and is_remark(clauses[0]) and stands_alone(clauses[-1]):
        clauses = clauses[1:]
    words: list[str] = []
    for clause in clauses:
        if "not" in clause and not names_value(clause):
            if clause[0] in ASKING:  # "Which is wrong, CT or MRI?"
                raise NotUnderstood(ONE_THING)
            if not names_value(words) and clause is not clauses[-1]:
                clause = [word for word in clause if word != "not"]
            elif not asks_if_wrong(clause):
                raise NotUnderstood(ONE_THING)
        words += clause
    return words[1:] if words[:1] == [","] else words


def asks_if_wrong(clause: list[str]) -> bool:
    """As the last words of "The label says CT. Is that wrong?" do."""
    after = clause[clause.index("not") + 1 :]
    is_question = not AUXILIARIES.isdisjoint(clause[1:2])
    return is_question and set(after) <= GRAMMAR | IMAGE | TOPIC_WORDS | {"@"}


def names_value(words: list[str]) -> bool:
    return any(word.startswith("#") for word in words)


def names_topic(words: list[str]) -> bool:
    return names_value(words) or "@" in words or not TOPIC_WORDS.isdisjoint(words)


def is_remark(clause: list[str]) -> bool:
    opening = [word for word in clause if word != ","][:1]
    return ASKING.isdisjoint(clause) and AUXILIARIES.isdisjoint(opening) and not names_value(clause)


def stands_alone(clause: list[str]) -> bool:
    """Whether it is a whole question about the image. In "I see a lump. Is it in the breast?", it is not."""
    is_question = not (AUXILIARIES | ASKING).isdisjoint(clause[1:2])
    has_subject = "this" in clause or not IMAGE.isdisjoint(clause)
    return is_question and has_subject and (names_topic(clause) or not KIND.isdisjoint(clause))


def cued_facts(words: list[str], names: Names) -> list[Fact]:
    """The word after "which" counts first, and a loose one such as "area" last."""
    asked = {after for word, after in pairwise(words) if word in ("what", "which")}
    for present in (asked, set(words) - LOOSE_CUES - FILLERS, set(words) & LOOSE_CUES):
        if facts := names.facts_on(*(topic for topic in TOPICS if (topic.heads | topic.cues) & present)):
            return facts
    return []


def runs_of(words: list[str], mentions: list[Mention], cued: list[Fact]) -> list[Run]:
    runs: list[Run] = []
    for place, word in enumerate(words):
        if not word.startswith("#"):
            continue
        mention = mentions[int(word[1:])]
        term, start = meant_term(mention, cued), place
        if words[place - 1 : place] == ["non"]:
            term, start = term.opposite(), place - 1
        between = words[runs[-1].end : start] if runs else []
        listed = ("," in between and "or" in words[place:]) or "which" in words[place:]  # "CT, MRI: which is it?"
        joined = "or" in between or (listed and bool(between))
        if joined and runs[-1].fact == term.fact and "not" not in between:
            runs[-1] = replace(runs[-1], terms=[*runs[-1].terms, term], end=place + 1)
        else:
            runs.append(Run([term], start, place + 1, mention.text))
    return runs


def meant_term(mention: Mention, cued: list[Fact]) -> Term:
    terms = [term for term in mention.terms if term.fact in cued] or mention.terms
    if len(terms) > 1:
        titles = " and of ".join(term.fact.title for term in terms)
        raise NotUnderstood(f'"{mention.text}" is a value of {titles}. Name the one that you mean.')
    return terms[0]
