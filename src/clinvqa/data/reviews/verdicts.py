"""What reviews settle. "Is this a melanoma? no" rules out one diagnosis, and is a label only if one other is left."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import pandas as pd

from clinvqa.configuration.errors import InputError
from clinvqa.configuration.facts import YES_NO, Fact
from clinvqa.data.facts.naming import DIGITS, TRUTH, label_key
from clinvqa.processing.answers import normalize_answer
from clinvqa.processing.questions.claims import Claim, NotUnderstood
from clinvqa.processing.questions.names import Names
from clinvqa.processing.questions.parser import read_claim

ANSWERS_SHOWN = 20
Topic = tuple[str, str]  # an image's digest, and a question in the form in which questions are compared


@dataclass(frozen=True)
class Verdict:
    """What all reviews say about a fact of one image, or about another question on it."""

    reviews: list[int]  # their indices
    fact: Fact | None
    answers: dict[str, str]  # those that they leave possible, by their normalised form


def topic_of(digest: str, question: str) -> Topic:
    return digest, normalize_answer(question).rstrip("? ")


def read_verdicts(reviews: pd.DataFrame, facts: Sequence[Fact]) -> tuple[dict[Topic, Verdict], dict[int, str]]:
    """The verdicts, and why each review that fits no answer, or contradicts another, cannot be used."""
    claim_of, by_name = _claim_reader(facts), {fact.name: fact for fact in facts}
    verdicts: dict[Topic, Verdict] = {}
    faults = {}
    for index, digest, question, (answer, *_) in reviews[["digest", "question", "answers"]].itertuples():
        claim = claim_of(question)
        try:
            possible = possible_values(claim, answer) if claim else {"": {answer}}
        except InputError as error:
            faults[index] = str(error)
            continue
        for name, values in possible.items():
            fact = by_name.get(name)
            topic, answers = topic_of(digest, fact.question if fact else question), _by_form(values)
            earlier = verdicts.get(topic, Verdict([], fact, answers))
            shared = {form: value for form, value in earlier.answers.items() if form in answers}
            verdicts[topic] = Verdict([*earlier.reviews, index], fact, shared)
    for verdict in verdicts.values():
        if not verdict.answers:
            faults |= dict.fromkeys(verdict.reviews, "the reviews of this image contradict each other")
    return {topic: verdict for topic, verdict in verdicts.items() if faults.keys().isdisjoint(verdict.reviews)}, faults


def possible_values(claim: Claim, answer: str) -> dict[str, set[str]]:
    """By fact, the values that this answer leaves. A value's own name answers any question about its fact."""
    key = label_key(answer)
    truth = (TRUTH | DIGITS).get(key)
    holding: dict[str, set[str]] = {}
    for term in claim.terms:
        holding[term.fact.name] = holding.get(term.fact.name, set(term.values)) & term.values
    fact = (claim.options or claim.terms)[0].fact
    if truth == "yes" and claim.terms:
        return holding
    if truth == "no" and claim.terms:  # of two things that are asked together, either may be absent
        return {fact.name: set(fact.values) - holding[fact.name]} if len(holding) == 1 else {}

    named = {label_key(text): values for name, values in fact.classes.items() for text in fact.synonyms.get(name, [])}
    named |= {label_key(name): values for name, values in fact.classes.items()}
    named |= {label_key(option.name): list(option.values) for option in claim.options}
    if values := named.get(key) or (fact.is_yes_no and truth and [truth]):
        return {fact.name: set(values)}
    fitting = ", ".join([option.name for option in claim.options[:ANSWERS_SHOWN]] or YES_NO)
    advice = "" if claim.terms or fact.is_yes_no else " (name a new value in the facts file)"
    raise InputError(f'"{answer[:60]}" is no answer to this question, which has: {fitting}{advice}')


def _claim_reader(facts: Sequence[Fact]) -> Callable[[str], Claim | None]:
    names = Names(facts)

    @cache
    def read(question: str) -> Claim | None:
        try:
            return read_claim(question, names) if facts else None
        except NotUnderstood:
            return None

    return read


def _by_form(answers: Iterable[str]) -> dict[str, str]:
    return {normalize_answer(answer): answer for answer in answers}
