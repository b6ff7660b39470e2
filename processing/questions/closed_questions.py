"""Questions that offer their answers: "Is this a CT?", "Is it not an MRI?", "CT or MRI?"."""

from dataclasses import replace
from itertools import takewhile

from .claims import NOT_TRAINED, ONE_THING, Claim, NotUnderstood, Term
from .lexicon import AUXILIARIES, BEING_THERE, GRAMMAR, IMAGE, KIND, MAKING, NAMING, POINTING, TALK, TELLING
from .medical import SCANS, SUBJECTS, TOPIC_WORDS
from .sentences import Run, Sentence

NEUTRAL = GRAMMAR | IMAGE | MAKING | BEING_THERE | TOPIC_WORDS | SUBJECTS | KIND | {"@"}
COMMANDS = (TELLING | NAMING | TALK) - IMAGE
PLACING = {"in", "on", "from", "for", "with", "within", "at", "by", "and", ","}


def read_closed(sentence: Sentence) -> Claim:
    words, runs = sentence.words, sentence.runs
    if is_command(sentence) or is_about_things_in_general(sentence) or says_something_of_value(sentence):
        raise NotUnderstood(NOT_TRAINED)
    if any(word == "or" and not any(run.start < place < run.end for run in runs) for place, word in enumerate(words)):
        raise NotUnderstood(ONE_THING)
    claimed = [run for run in runs if not is_granted(run, words)] or runs[-1:]
    about = [run.fact for run in claimed]
    # In "Is this mole a melanoma?", the mole is only what is pointed at.
    given = [run.union for run in runs if run not in claimed and not (run.text in SUBJECTS and run.fact in about)]
    negations = [place for place, word in enumerate(words) if word == "not"]

    choices = [run for run in claimed if run.is_choice]
    if len(choices) == 1 and not negations:
        beside = [run.union for run in claimed if not run.is_choice]  # "Is this a T1 or a T2 MRI?"
        return Claim(options=options_of(choices[0]), given=given + beside)
    # Of several things, only the last may be negated: "a CT without contrast", "a CT and not an MRI".
    *first, last = claimed
    if first and negations and not (len(negations) == 1 and first[-1].end <= negations[0] < last.start):
        raise NotUnderstood(ONE_THING)
    if first and negations and words[negations[0] + 1] in PLACING:  # "Is contrast absent in the chest?"
        raise NotUnderstood(ONE_THING)
    terms = [*(run.union for run in first), last.union.opposite() if len(negations) % 2 else last.union]
    return Claim(terms=conjunction(terms), given=given)


def is_command(sentence: Sentence) -> bool:
    """As "Describe this chest CT" is."""
    words = sentence.words
    is_imperative = words[0] in COMMANDS and words[1:2] in (["the"], ["this"], ["me"])
    return is_imperative and not sentence.has(AUXILIARIES | {"if", "whether", "or"})


def is_about_things_in_general(sentence: Sentence) -> bool:
    """As "Does an MRI use contrast?" is."""
    points = sentence.has(IMAGE | POINTING | {"the", "there"})
    return len(sentence.runs) > 1 and sentence.words[0] in AUXILIARIES and not points


def says_something_of_value(sentence: Sentence) -> bool:
    """Whether the only value is taken for granted, and the question is about the rest: "Is the CT accurate?"."""
    words, run = sentence.words, sentence.runs[0]
    before, after = words[: run.start], list(takewhile(lambda word: word != ",", words[run.end :]))
    if len(sentence.runs) > 1 or run.is_choice or before[-1:] not in (["the"], ["this"]):
        return False
    if NEUTRAL.issuperset(before + after) or not (TOPIC_WORDS | KIND | {"@"}).isdisjoint(after):
        return False
    if len(before) >= 2 and before[-2] in AUXILIARIES:
        return not NEUTRAL.issuperset(after)
    is_predicate = bool({"is", "as", "be"} & set(before)) and "there" not in before
    is_set = before[-1] == "the" and before[-2:-1] in (["with"], ["in"], ["to"], ["among"])  # "with the CT studies"
    return is_granted(run, words) and not (is_predicate or is_set)


def is_granted(run: Run, words: list[str]) -> bool:
    """As the CT is in "Is this CT axial?"."""
    is_pointed_at = run.start > 0 and words[run.start - 1] in ("this", "that", "these", "the", "my")
    return is_pointed_at and not run.is_choice and not (SCANS | SUBJECTS).isdisjoint(run.text.split())


def options_of(run: Run) -> list[Term]:
    covered = [value for term in run.terms for value in term.values]
    if len(set(covered)) < len(covered):
        raise NotUnderstood("These choices overlap, so that several may be right. Ask about one of them.")
    others = frozenset(run.fact.values) - set(covered)
    return [*run.terms, Term(run.fact, others, "neither")] if others else run.terms


def conjunction(terms: list[Term]) -> list[Term]:
    """One term for each fact."""
    merged: dict[str, Term] = {}
    for term in terms:
        known = merged.get(term.fact.name, term)
        merged[term.fact.name] = replace(known, values=known.values & term.values)
    if len(terms) > 1 and not all(term.values for term in merged.values()):  # "a CT angiogram" is neither
        raise NotUnderstood(ONE_THING)
    return list(merged.values())
