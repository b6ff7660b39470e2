"""Decides for each question how the model answers it, or why it cannot."""

from copy import deepcopy
from typing import Any

import numpy as np

from ...configuration.facts import YES_NO, Fact, Wordings
from ..answers import normalize_answer
from ..replies import Reading
from .beliefs import FactReading
from .claims import NOT_TRAINED, Claim, NotUnderstood, Term, unknown_word
from .free_form import Gist, OpposedReading, PlainReading, gist_of, opposite_of, usual_wording, word_key
from .names import Names
from .parser import read_claim

VALUES_SHOWN = 10


class Reader:
    def __init__(self, config: Any) -> None:
        self.made_from = deepcopy((config.id2label, config.facts, config.wordings))
        self.answers = [config.id2label[index] for index in range(len(config.id2label))]
        self.ids = {normalize_answer(answer): index for index, answer in enumerate(self.answers)}
        self.facts = {fields["name"]: Fact(**fields) for fields in config.facts or []}
        self.value_ids = {name: self.ids_of(fact.values) for name, fact in self.facts.items()}
        self.names = Names(list(self.facts.values()))
        self.wordings = Wordings(**config.wordings) if config.wordings else None
        self.gists = set(self.wordings.gists if self.wordings else ())
        self.words = set(self.wordings.words if self.wordings else ())

    def follows(self, config: Any) -> bool:
        return self.made_from == (config.id2label, config.facts, config.wordings)

    @property
    def knows_its_limits(self) -> bool:
        return bool(self.facts or self.wordings)

    @property
    def possible_answers(self) -> list[str]:
        """The network's answers, and those that claims add."""
        terms = [term.name for terms in self.names.terms.values() for term in terms]
        return [*([*YES_NO, "neither"] if self.facts else []), *terms, *self.answers]

    def scope(self) -> list[str]:
        """What the model can be asked, in a line for each fact."""
        lines = []
        for fact in self.facts.values():
            names = [*fact.values[:VALUES_SHOWN], *(["…"] if len(fact.values) > VALUES_SHOWN else [])]
            lines.append(f"{fact.question} ({', '.join(names)})")
        return [*lines, "Questions like those that it was trained on."] if self.wordings else lines

    def read(self, question: str) -> Reading:
        if not self.facts:
            return self.read_free_form(question)
        try:
            claim = read_claim(question, self.names)
        except NotUnderstood as error:
            if self.wordings and not self.objection(gist_of(question)):
                return self.read_free_form(question)
            topics = ", ".join(fact.title for fact in self.facts.values())
            return self.as_it_stands(question, f"{error} It can be asked about: {topics}.")
        if not claim.names_its_fact and gist_of(question).key in self.gists:
            return self.read_free_form(question)
        return FactReading(claim, self.needs(claim), self.value_ids)

    def needs(self, claim: Claim) -> list[tuple[Fact, Term]]:
        """The conditions of the claim's facts, but for those that it asks about itself: "Is this a T2 MRI?"."""
        asked = {term.fact.name: term.fact for term in (*claim.options, *claim.terms)}
        return [
            (fact, Term(self.facts[other], frozenset(values), " or ".join(values)))
            for fact in asked.values()
            for other, values in fact.when.items()
            if not any(term.fact.name == other and term.values <= set(values) for term in claim.terms)
        ]

    def read_free_form(self, question: str) -> Reading:
        if self.wordings is None:
            return self.as_it_stands(question)
        usual = usual_wording(question)
        if usual != question and not self.objection(gist_of(usual)):
            question = usual
        gist = gist_of(question)
        fitting, calibration = self.fitting(gist, self.wordings), self.wordings.calibrations.get(gist.kind)
        plain = PlainReading(question, self.answers, fitting, self.objection(gist), calibration)
        opposite = opposite_of(question)
        if plain.reason or opposite is None or gist.form in ("open", "choice") or not self.ids.keys() >= set(YES_NO):
            return plain
        other = gist_of(opposite[0])
        if self.objection(other):
            return plain
        own_weight, other_weight = self.trust(gist), self.trust(other)
        weights = (float(own_weight >= other_weight), float(other_weight >= own_weight))
        return OpposedReading(plain, *opposite, weights, (self.ids["yes"], self.ids["no"]))

    def trust(self, gist: Gist) -> tuple[bool, int]:
        return gist.key in self.gists, -len(self.new_words(gist))

    def new_words(self, gist: Gist) -> list[str]:
        return [word for word in gist.topical_words if word_key(word) not in self.words]

    def objection(self, gist: Gist) -> str:
        if self.wordings is None or gist.key in self.gists:
            return ""
        if "not" in gist.words and gist.form != "choice":
            return "The model was not trained on this negation, and would overlook it. Ask without the negation."
        if self.wordings.tolerance is None or not gist.topical_words:
            return NOT_TRAINED
        new, words = self.new_words(gist), gist.topical_words
        # In "Is the liver purple?", the new word is the very thing that is asked.
        is_asked = gist.form == "closed" and new[-1:] == words[-1:] and 2 * len(new) >= len(words)
        if is_asked or len(new) > self.wordings.tolerance * len(words):
            return unknown_word(new[-1])
        return ""

    def fitting(self, gist: Gist, wordings: Wordings) -> np.ndarray:
        places = np.arange(len(self.answers))
        if gist.form == "closed" and wordings.closed_answers:
            return np.isin(places, self.ids_of(wordings.closed_answers))
        if gist.form == "open" and not wordings.open_yes_no and self.ids.keys() - set(YES_NO):
            return ~np.isin(places, [self.ids.get(answer, -1) for answer in YES_NO])
        return places >= 0

    def as_it_stands(self, question: str, reason: str = "") -> PlainReading:
        return PlainReading(question, self.answers, np.ones(len(self.answers), dtype=bool), reason)

    def ids_of(self, answers: list[str]) -> list[int]:
        return [self.ids[normalize_answer(answer)] for answer in answers]
