"""Answers a claim from the model's one belief about each fact, so that no two answers contradict each other."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from ...configuration.facts import YES_NO, Fact
from ..replies import Reply
from .claims import Claim, Term
from .lexicon import NEGATIONS
from .words import words_of


@dataclass(frozen=True)
class Belief:
    fact: Fact
    probabilities: dict[str, float]

    @classmethod
    def from_logits(cls, fact: Fact, logits: np.ndarray) -> "Belief":
        """`logits` are those of the fact's values, for its open question."""
        weights = np.exp((logits.astype(float) - logits.max()) / fact.temperature)
        return cls(fact, dict(zip(fact.values, (weights / weights.sum()).tolist(), strict=True)))

    @property
    def candidates(self) -> list[str]:
        """The values on this image's side of the operating point, or all of them."""
        if not (point := self.fact.operating_point):
            return self.fact.values
        wanted = self.fact.classes[point["name"]]
        is_called = self.total(wanted) > point["threshold"]
        return [value for value in self.fact.values if (value in wanted) == is_called]

    @cached_property
    def value(self) -> str:
        """The answer to the open question, which all other answers follow."""
        return max(self.candidates, key=self.probabilities.__getitem__)

    def __str__(self) -> str:
        return f'the {self.fact.title} as "{self.value}"'

    def holds(self, term: Term) -> bool:
        return self.value in term.values

    def probability(self, term: Term) -> float:
        return self.total(term.values)

    def total(self, values: Collection[str]) -> float:
        return min(1.0, sum(share for value, share in self.probabilities.items() if value in values))

    def may_be_kind_of(self, term: Term) -> bool:
        """As "viral pneumonia" is of "pneumonia", where both are values. "Very mild" is not, so neither is answered."""
        name = term.name.removeprefix("not ")
        own, asked = words_of(self.value), words_of(name)
        is_narrower = name in self.fact.values and set(asked) < set(own)
        return is_narrower and NEGATIONS.isdisjoint(own[:1]) and own[-1] not in ("negative", "free", "absent")

    def is_torn(self, term: Term) -> bool:
        """Whether a group is likelier than not, though the answer lies outside it, or the reverse."""
        is_group = 1 < len(term.values) < len(self.fact.values) - 1
        if not is_group or self.holds(term) == (self.probability(term) > 0.5):
            return False
        # An operating point is there to overrule the odds. It settles a term that holds for all or none of its side.
        return len({value in term.values for value in self.candidates}) > 1


@dataclass(frozen=True)
class FactReading:
    claim: Claim
    needs: list[tuple[Fact, Term]]  # a fact that is asked about, and what must hold for it to apply
    ids: Mapping[str, list[int]]  # by fact, its values' places among the model's answers

    @cached_property
    def facts(self) -> list[Fact]:
        terms = [*self.claim.options, *self.claim.terms, *self.claim.given, *(term for _, term in self.needs)]
        return list({term.fact.name: term.fact for term in terms}.values())

    @property
    def wordings(self) -> list[str]:
        return [fact.question for fact in self.facts]

    def beliefs(self, logits: np.ndarray) -> dict[str, Belief]:
        return {
            fact.name: Belief.from_logits(fact, row[self.ids[fact.name]])
            for fact, row in zip(self.facts, logits, strict=True)
        }

    def reply(self, logits: np.ndarray, scores: np.ndarray) -> Reply:
        beliefs = self.beliefs(logits)
        if options := self.claim.options:
            belief = beliefs[options[0].fact.name]
            answers = [option.name for option in options]
            shares = np.array([belief.probability(option) for option in options])
            chosen = [belief.holds(option) for option in options].index(True)
        else:
            yes = prod(beliefs[term.fact.name].probability(term) for term in self.claim.terms)
            answers, shares = list(YES_NO), np.array([yes, 1 - yes])
            chosen = 0 if all(beliefs[term.fact.name].holds(term) for term in self.claim.terms) else 1
        # "No" can outscore "yes" for the likeliest of many values, or at an operating point. It is then left out.
        fitting = (shares < shares[chosen]) | (np.arange(len(shares)) == chosen)
        return Reply(answers, shares, fitting, self.objection(beliefs))

    def objection(self, beliefs: Mapping[str, Belief]) -> str:
        for term in self.claim.given:
            if not (belief := beliefs[term.fact.name]).holds(term):
                return f"The question assumes {term.name}, but the model reads {belief}."
        for fact, term in self.needs:
            if not (belief := beliefs[term.fact.name]).holds(term):
                return f"The model reads {belief}, for which it cannot tell the {fact.title}."
        for term in self.claim.terms:
            if (belief := beliefs[term.fact.name]).may_be_kind_of(term):
                return f"The model reads {belief}, and cannot tell whether that counts as {term.name}."
        for term in (*self.claim.terms, *self.claim.options):
            if (belief := beliefs[term.fact.name]).is_torn(term):
                return (
                    f"The model is torn: it reads {belief}, but gives "
                    f"{term.name} {belief.probability(term):.0%} in all. This image needs a person's judgement."
                )
        return ""

    def evidence(self, answer: str, logits: np.ndarray) -> tuple[int, list[int], list[int]]:
        if self.claim.options:
            term = next(option for option in self.claim.options if option.name == answer)
        else:  # the weakest part decides, and for a "no" that is one that fails
            beliefs = self.beliefs(logits)
            parts = [(beliefs[term.fact.name], term) for term in self.claim.terms]
            _, term = min(parts, key=lambda part: (part[0].holds(part[1]), part[0].probability(part[1])))
            term = term if answer == "yes" else term.opposite()
        sides: dict[bool, list[int]] = {True: [], False: []}
        for value, index in zip(term.fact.values, self.ids[term.fact.name], strict=True):
            sides[value in term.values].append(index)
        return self.facts.index(term.fact), sides[True], sides[False]
