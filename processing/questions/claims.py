"""What a question says about a model's facts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...configuration.facts import Fact

ONE_THING = "The model cannot tell what exactly is asked. Ask about one thing, in a plain sentence."
NOT_TRAINED = "The model was not trained to answer this question."


class NotUnderstood(Exception):
    """The question is no claim on the facts. The message says why."""


@dataclass(frozen=True)
class Term:
    """That an image has one of these values of a fact."""

    fact: Fact
    values: frozenset[str]
    name: str  # what an answer calls it

    def opposite(self) -> "Term":
        others = frozenset(self.fact.values) - self.values
        return replace(self, values=others, name=f"{'no' if self.fact.is_yes_no else 'not'} {self.name}")


@dataclass(frozen=True)
class Claim:
    """Either a choice among `options`, all of one fact, or the yes/no question whether all `terms` hold."""

    options: list[Term] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    given: list[Term] = field(default_factory=list)  # what the question takes for granted: "this MRI"
    names_its_fact: bool = True  # "What is this?" does not

    @property
    def facts(self) -> list[Fact]:
        return [term.fact for term in (*self.options, *self.terms, *self.given)]


def open_claim(fact: Fact, given: Sequence[Term] = ()) -> Claim:
    return Claim(options=[Term(fact, frozenset([value]), value) for value in fact.values], given=list(given))


def unknown_word(word: str) -> str:
    return f'The model was not trained on questions with the word "{word[:40]}".'
