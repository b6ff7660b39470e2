"""Questions to offer on the page. Each is one that the model does not decline for its wording."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from clinvqa.configuration.facts import Fact
from clinvqa.data.tables.spreadsheet import from_cell
from clinvqa.processing.questions.beliefs import FactReading
from clinvqa.processing.questions.free_form import gist_of
from clinvqa.processing.questions.reader import Reader

QUESTIONS_SHOWN = 5
LEAST_IMAGES = 3  # a rarer question may describe a patient


def questions_on_facts(reader: Reader) -> list[str]:
    """The facts' open questions, and two claims that show what other wordings there are."""
    facts = list(reader.facts.values())[:QUESTIONS_SHOWN]
    claims = [claim for fact in facts for claim in claims_on(fact) if isinstance(reader.read(claim), FactReading)]
    return [fact.question for fact in facts] + claims[:2]


def claims_on(fact: Fact) -> Iterator[str]:
    if fact.is_yes_no or len(fact.values) < 2:
        return
    first, second = fact.values[:2]
    yield f"Is this {next(iter(fact.groups), first)}?"
    yield f"Is it {first} or {second}?"


def common_questions(predictions: Path, reader: Reader) -> list[str]:
    """The commonest free-form test questions. A checkpoint holds no question, so only its run's folder has them."""
    try:
        rows = pd.read_csv(predictions, usecols=["image", "question"], dtype=str, keep_default_na=False)
    except (OSError, ValueError):
        return []
    images = rows.groupby("question")["image"].nunique().sort_values(ascending=False, kind="stable")
    questions = map(from_cell, images.index[images >= LEAST_IMAGES])
    if reader.knows_its_limits:  # training keeps the gists that it saw for several patients
        own = {fact.question for fact in reader.facts.values()}
        return [text for text in questions if text not in own and gist_of(text).key in reader.gists][:QUESTIONS_SHOWN]
    return list(questions)[:QUESTIONS_SHOWN]
