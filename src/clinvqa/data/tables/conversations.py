"""Conversations about an image, as LLaVA and chat templates store them: a question for each of the user's turns."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from clinvqa.data.tables.records import Column, Record

# "conversatons" is how a file of LLaVA-Med spells it.
CONVERSATION = Column("conversation", ["conversations", "conversation", "conversatons", "messages"], required=True)
ROLES = {"human": "user", "user": "user", "gpt": "assistant", "assistant": "assistant", "system": "system"}
PLACEHOLDER = re.compile(r"\s*<image>\s*")


def one_question_each(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        cells = {name: cell for name, cell in record.cells.items() if name != CONVERSATION.name}
        pairs = _pairs(record.cells[CONVERSATION.name])
        if not pairs:
            fault = 'expected turns such as {"from": "human", "value": "…"}, each answered by one from "gpt"'
            yield record._replace(cells={**cells, "question": ""}, fault=record.fault or fault)
        for question, answer in pairs:
            yield record._replace(cells={**cells, "question": question, "answer": answer})


def _pairs(conversation: Any) -> list[tuple[str, str]]:
    """Each question with its answer, which the last may lack. What is no conversation has none."""
    if not isinstance(conversation, list) or not all(isinstance(turn, dict) for turn in conversation):
        return []
    turns = [(ROLES.get(str(turn.get("from") or turn.get("role")).casefold()), _text(turn)) for turn in conversation]
    questions: list[str] = []
    answers: list[str] = []
    for role, text in turns:
        if role == "user" and len(questions) == len(answers):
            questions.append(text)
        elif role == "assistant" and len(questions) > len(answers):
            answers.append(text)
        elif role != "system":
            return []
    return list(zip(questions, [*answers, ""], strict=False))


def _text(turn: dict[str, Any]) -> str:
    content = turn.get("value") or turn.get("content")
    if isinstance(content, list):  # [{"type": "image"}, {"type": "text", "text": …}]
        content = " ".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return PLACEHOLDER.sub(" ", content).strip() if isinstance(content, str) else ""
