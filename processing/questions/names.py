"""Finds the names of facts and of their values in a question."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...configuration.facts import YES_NO, Fact
from .claims import Term
from .lexicon import ASKING, FILLERS, GRAMMAR, NEGATIONS
from .medical import COMPLEMENTS, ORGANS_OF, SUBJECTS, SYNONYMS, TOPIC_WORDS, TOPICS, Topic
from .words import plurals, words_of

Phrase = tuple[str, ...]
SMALL_WORDS = GRAMMAR | NEGATIONS | ASKING | {"other"}
SYNONYMS_OF = {tuple(words_of(name)): names for names in SYNONYMS for name in names}


@dataclass(frozen=True)
class Mention:
    """A name in a question. Several facts may have a value of that name."""

    text: str
    terms: list[Term]


class Names:
    def __init__(self, facts: Sequence[Fact]) -> None:
        self.facts = facts
        self.terms: dict[Phrase, list[Term]] = defaultdict(list)
        self.cues: dict[Phrase, list[Fact]] = defaultdict(list)
        self.topics = {fact.name: [topic for topic in TOPICS if topic.heads & head_words(fact)] for fact in facts}
        self.questions = {tuple(words_of(fact.question)): fact for fact in facts}
        self.own_words = {word for question in self.questions for word in question} - TOPIC_WORDS - SUBJECTS
        for fact in facts:
            for phrase, term in phrases_of(fact).items():
                self.terms[phrase].append(term)
                self.own_words.update(ORGANS_OF.get(phrase[-1], "").split())
            for phrase in {form for name in (fact.name, *fact.names) for form in forms(name)}:
                self.cues[phrase].append(fact)
        self.longest = max(map(len, [*self.terms, *self.cues]), default=0)

    def facts_on(self, *topics: Topic) -> list[Fact]:
        return [fact for fact in self.facts if any(topic in topics for topic in self.topics[fact.name])]

    def only_fact(self) -> list[Fact]:
        """The fact of a model that has just one, with names for its values."""
        return [fact for fact in self.facts if len(self.facts) == 1 and not fact.is_yes_no]

    def mark(self, question: str) -> tuple[list[str], list[Mention], list[Fact]]:
        """The words, with `#0`, `#1`, … for the values that are named and `@` for the facts; then those."""
        words, marked, mentions, cued = words_of(question), list[str](), list[Mention](), list[Fact]()
        start = 0
        while start < len(words):
            spans = (tuple(words[start:end]) for end in range(min(len(words), start + self.longest), start, -1))
            phrase = next((span for span in spans if self.is_name(span, question, marked)), None)
            if phrase is None:
                marked.append(words[start])
            elif phrase in self.terms:
                marked.append(f"#{len(mentions)}")
                mentions.append(Mention(" ".join(phrase), self.terms[phrase]))
            else:
                marked.append("@")
                cued += self.cues[phrase]
            start += len(phrase) if phrase else 1
        return marked, mentions, cued

    def is_name(self, phrase: Phrase, question: str, before: list[str]) -> bool:
        """A name that is also a small word counts in capitals or after its fact: "US", "grade I"."""
        if phrase not in self.terms and phrase not in self.cues:
            return False
        word = " ".join(phrase)
        if word not in SMALL_WORDS:
            return True
        in_capitals = word != "i" and not question.isupper() and re.search(rf".\b{word.upper()}\b", question)
        return before[-1:] == ["@"] or bool(in_capitals)


def head_words(fact: Fact) -> set[str]:
    return set() if fact.is_yes_no else set(words_of(" ".join([fact.name, *fact.names, fact.question])))


def own_phrases(fact: Fact) -> Iterator[tuple[Phrase, Term]]:
    """The names that the fact's author gave."""
    for name, values in fact.classes.items():
        names = [name, *fact.synonyms.get(name, [])]
        if fact.is_yes_no and name in YES_NO:
            names = names[1:]
        for spelling in names:
            yield tuple(words_of(spelling)), Term(fact, frozenset(values), names[0])


def phrases_of(fact: Fact) -> dict[Phrase, Term]:
    """Every name of the fact's values and groups. The author's come before those of the lexicon."""
    phrases = dict(own_phrases(fact))
    for phrase, term in list(phrases.items()):
        if len(phrase) == 2 and phrase[0] == "no" and phrase[1] in SUBJECTS:  # all but "no tumor" are a tumor
            phrases.setdefault(phrase[1:], replace(term.opposite(), name=phrase[1]))
        elif phrase[1:] == ("tumor",) and phrase[0].endswith("oma"):  # "glioma" for "glioma tumor"
            phrases.setdefault(phrase[:1], term)
    for phrase, term in list(phrases.items()):
        for synonym in SYNONYMS_OF.get(phrase, []):
            phrases.setdefault(tuple(words_of(synonym)), term)
    for name, opposites in COMPLEMENTS.items():
        for opposite in opposites if (name,) in phrases else []:
            phrases.setdefault((opposite,), replace(phrases[name,].opposite(), name=opposites[0]))
    for phrase, term in list(phrases.items()):
        for form in forms(" ".join(phrase)) - {(word,) for word in FILLERS - SUBJECTS}:
            phrases.setdefault(form, term)
    return {phrase: term for phrase, term in phrases.items() if phrase}


def forms(name: str) -> set[Phrase]:
    """A name, its plural, and both as one word."""
    if not (words := words_of(name)):
        return set()
    phrases = {(*words[:-1], last) for last in {words[-1]} | plurals(words[-1])}
    if len(words) > 1 and all(word.isalpha() for word in words[:-1]):
        phrases |= {("".join(phrase),) for phrase in phrases}
    return phrases
