"""Makes facts of labels, and gives each label's row its fact's question and its value's name."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache

from clinvqa.configuration.errors import InputError
from clinvqa.configuration.facts import YES_NO, Fact
from clinvqa.data.facts.facts_file import Description
from clinvqa.data.table import Corpus, Row
from clinvqa.data.tables.records import heading_key
from clinvqa.processing.answers import normalize_answer
from clinvqa.processing.questions.lexicon import KIND
from clinvqa.processing.questions.medical import TOPICS
from clinvqa.processing.questions.names import own_phrases
from clinvqa.processing.questions.words import words_of

logger = logging.getLogger(__name__)
MISSING = {"", "na", "n/a", "nan", "null"}
TRUTH = dict.fromkeys(("yes", "y", "true", "positive", "present"), "yes")
TRUTH |= dict.fromkeys(("no", "n", "false", "negative", "absent"), "no")
DIGITS = {"1": "yes", "0": "no"}
# Under such a heading, two labels are two classes, and not a thing that is there or not.
CLASS_HEADINGS = KIND.union(
    *(topic.heads for topic in TOPICS), ["target", "y", "grade", "stage", "group", "score", "result"]
)
MAX_VALUES = 2000
LIST_MARKS = "[]'\" "  # pandas writes a list into a CSV file as ['mass', 'edema']


@cache
def label_key(label: str) -> str:
    """The same for `Basal_cell` and `basal cell`, and for `1.0` and `1`."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", normalize_answer(label.replace("_", " ")))


def with_facts(corpus: Corpus, descriptions: Mapping[str, Description]) -> Corpus:
    described = {heading_key(name): (name, description) for name, description in descriptions.items()}
    by_question = {normalize_answer(description.question): name for name, description in descriptions.items()}
    by_fact: dict[str, list[Row]] = defaultdict(list)
    for row in corpus.rows:
        if name := row.fact or (row.question and by_question.get(normalize_answer(row.question))):
            by_fact[described.get(heading_key(name), (name,))[0]].append(row)
    if unused := [name for name, entry in descriptions.items() if name not in by_fact and not entry.from_model]:
        raise InputError(f'--facts describes "{unused[0]}", but the labels are: {", ".join(by_fact) or "none"}')

    facts, named = {}, {}
    for name, rows in by_fact.items():
        facts[name], answers = _fact(name, rows, descriptions.get(name, Description()))
        for row in rows:
            named[row] = _named(row, facts[name], answers)
    _require_distinct_questions(facts.values())
    linked = [_with_conditions(fact, descriptions.get(name, Description()), facts) for name, fact in facts.items()]
    return replace(corpus, rows=[kept for row in corpus.rows if (kept := named.get(row, row))], facts=linked)


def _named(row: Row, fact: Fact, answers: Mapping[str, str]) -> Row | None:
    """None for a label that counts as empty."""
    values = [answers[key] for key in map(label_key, row.answers[:1]) if key in answers]
    if row.answers and not values and not row.fault:
        return None
    answer_type = "closed" if fact.is_yes_no else "open"
    category = row.category or fact.title
    return replace(
        row, question=fact.question, answers=values, fact=fact.name, category=category, answer_type=answer_type
    )


def _fact(name: str, rows: list[Row], description: Description) -> tuple[Fact, dict[str, str]]:
    """The fact, and the value that each label stands for."""
    spellings: dict[str, str] = {}
    for label, _ in Counter(label for row in rows for label in row.answers[:1]).most_common():
        spellings.setdefault(label_key(label), label.replace("_", " "))
    _check_labels(name, spellings, description)

    names: dict[str, list[str]] = defaultdict(list)  # of each value
    answers: dict[str, str] = {}
    for label, given in description.values.items():
        for spelling in [*given, label] if given else []:
            answers.setdefault(label_key(spelling), given[0])
            if (TRUTH | DIGITS).get(label_key(spelling)) != given[0]:  # the model must remember that 1 was no
                names[given[0]].append(spelling.replace("_", " "))
        if given:
            names.setdefault(given[0], [])
    answers |= {label_key(label): given[0] for label, given in description.values.items() if given}
    dropped = MISSING | {label_key(label) for label, given in description.values.items() if not given}
    unnamed = sorted(spellings.keys() - answers.keys() - dropped)
    if description.from_model and names.keys() == set(YES_NO):
        if unclear := [key for key in unnamed if key not in TRUTH | DIGITS]:
            logger.warning('Labels of "%s" that are neither yes nor no are left out: %s', name, ", ".join(unclear[:20]))
        unnamed = [key for key in unnamed if key in TRUTH | DIGITS]
    truth = _truth(name, unnamed, known=names.keys())
    for key in unnamed:
        answers[key] = truth.get(key) or (key if key.lstrip("-").isdigit() else spellings[key])
        names[answers[key]].append(answers[key])
    if len(names) < 2 and not description.from_model:
        advice = " An empty label counts as unknown, so write 0 where it means no." if "yes" in names else ""
        raise InputError(f'The label "{name}" needs two or more values, but has {", ".join(names) or "none"}.{advice}')

    fact = Fact(name, "", list(names), names=description.names)
    if fact.is_yes_no:
        names["yes"] += [re.sub(r"^(has|is)[ _]", "", fact.title, flags=re.IGNORECASE), *fact.names]
    groups = {titles[0]: _values(members, answers, name) for titles, members in description.groups.items()}
    if both := groups.keys() & names.keys():
        raise InputError(f'--facts, {name}: "{min(both)}" is the name of a value and of a group')
    names |= {titles[0]: list(titles) for titles in description.groups}
    synonyms = {key: [other for other in dict.fromkeys(others) if other != key] for key, others in names.items()}
    asked = next((row.question for row in rows if row.question), "")
    question = description.question or asked or _default_question(fact, synonyms, description.values)
    fact = replace(fact, question=question, groups=groups, synonyms=synonyms, empty_labels=sorted(dropped - MISSING))
    _require_distinct_names(fact)
    return fact, answers


def _truth(name: str, labels: Collection[str], known: Collection[str]) -> Mapping[str, str]:
    """Which labels mean yes and no, if the column says whether the thing in its heading is there."""
    truth = TRUTH | DIGITS
    is_two_classes = set(words_of(name.replace("_", " "))) <= CLASS_HEADINGS and not set(labels) <= set(YES_NO)
    if set(known) <= set(YES_NO) and set(labels) <= truth.keys() and (known or not is_two_classes):
        return truth
    return {}


def _default_question(fact: Fact, synonyms: Mapping[str, list[str]], labels: Collection[str]) -> str:
    if fact.is_yes_no:
        names = (name for name in synonyms["yes"] if name not in labels)  # a label may be a code, such as 2
        return f"Does this show {next(names, fact.title)}?"
    return f"What is the {fact.title}?"


def _check_labels(name: str, spellings: Mapping[str, str], description: Description) -> None:
    if len(spellings) > MAX_VALUES:
        raise InputError(f'The label "{name}" has {len(spellings):,} different values; the limit is {MAX_VALUES:,}.')
    listed = {label_key(text) for label, given in description.values.items() for text in (label, *given)}
    singles = {key.strip(LIST_MARKS) for key in spellings}
    for key in spellings.keys() - listed:
        parts = [label_key(part.strip(LIST_MARKS)) for part in re.split(r"[|;,+]", key)]
        if len(parts) > 1 and all(part and part in singles for part in parts):
            raise InputError(
                f'The label "{name}" has several values at once, as in "{spellings[key]}". Give each finding a yes/no '
                "column of its own. If that is one value, name it in a facts file."
            )
    spelled = {label: set(map(label_key, [label, *given])) for label, given in description.values.items()}
    absent = [label for label, keys in spelled.items() if keys.isdisjoint(spellings)]
    unlisted = sorted(spellings.keys() - listed - MISSING)
    if absent and unlisted and not description.from_model and not set(unlisted) <= TRUTH.keys() | DIGITS.keys():
        raise InputError(f'--facts, {name}: no row has the label "{absent[0]}". It omits: {", ".join(unlisted[:20])}')


def _values(labels: list[str], answers: Mapping[str, str], name: str) -> list[str]:
    if unknown := [label for label in labels if label_key(label) not in answers]:
        raise InputError(f'--facts: "{unknown[0]}" is no label of {name}, which has: {", ".join(list(answers)[:20])}')
    return list(dict.fromkeys(answers[label_key(label)] for label in labels))


def _with_conditions(fact: Fact, description: Description, facts: Mapping[str, Fact]) -> Fact:
    when = {}
    for name, labels in description.when.items():
        if name in facts and name != fact.name:
            other = facts[name]
            answers = {label_key(text): value for value in other.values for text in (value, *other.synonyms[value])}
            when[name] = _values(labels, answers, name)
        elif not description.from_model:
            raise InputError(f'--facts, {fact.name}: `when` names "{name}", which is no other label column')
    return replace(fact, when=when)


def _require_distinct_names(fact: Fact) -> None:
    meanings: dict[tuple[str, ...], str] = {}
    for phrase, term in own_phrases(fact):
        if (other := meanings.setdefault(phrase, term.name)) != term.name:
            raise InputError(
                f'The label "{fact.name}" has "{other}" and "{term.name}", which a question cannot tell apart, as both '
                f'are called "{" ".join(phrase)}". Spell them alike, or name them in a facts file.'
            )


def _require_distinct_questions(facts: Collection[Fact]) -> None:
    counts = Counter(" ".join(words_of(fact.question)) for fact in facts)
    if repeated := [question for question, count in counts.items() if count > 1]:
        raise InputError(f'--facts: several labels have the question "{repeated[0]}"')
