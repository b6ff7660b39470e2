"""Questions from frame-wise annotations and templates, as PitVQA's were made."""

import json
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from clinvqa.configuration.errors import InputError
from clinvqa.data.cache import write_whole
from clinvqa.data.video.annotations import Frame, read_annotations
from clinvqa.data.video.question_templates import Template, Templates, fields_in
from clinvqa.processing.answers import normalize_answer

TABLE_NAME = "questions.jsonl"


@dataclass
class Generated:
    frames: int
    unused: list[Template]  # their columns are missing
    questions: Counter[str] = field(default_factory=Counter)  # by category
    ambiguous: int = 0  # questions left out because the frame has several answers to them


def generate(annotations: Path, templates: Templates, output_dir: Path, image_dir: str | None = None) -> Generated:
    """Write a table of questions into `output_dir`. It refers to the frames by relative path and copies none."""
    names = {name for template in templates.questions for name in template.fields}
    frames = read_annotations(annotations, names, templates.none, image_dir)
    available = frames[0].rows[0].keys()
    usable = [template for template in templates.questions if available >= set(template.fields)]
    if not usable:
        raise InputError(
            f"{annotations}: no template fits; it lacks the columns {', '.join(sorted(names - available))}"
        )

    result = Generated(len(frames), [template for template in templates.questions if template not in usable])
    output_dir.mkdir(parents=True, exist_ok=True)
    base = output_dir.resolve()
    lines = []
    for frame in frames:
        origin = {"image": os.path.relpath(frame.image, base), "video": frame.video}
        if frame.split is not None:
            origin["split"] = frame.split
        for question, (template, answers) in _ask(frame, usable).items():
            if len(answers) > 1:
                result.ambiguous += 1
            elif answer := answers.popitem()[1]:
                row = {**origin, "question": question, "answer": answer, "category": template.category}
                if template.fact:
                    row["fact_name"] = template.fact
                lines.append(json.dumps(row, ensure_ascii=False) + "\n")
                result.questions[template.category] += 1
    write_whole(base / TABLE_NAME, "".join(lines).encode())  # a part of it would train without a word
    return result


def _ask(frame: Frame, templates: list[Template]) -> dict[str, tuple[Template, dict[str, str]]]:
    """Each question on a frame, with its template and every answer that a row gives, by normal form."""
    asked_by: dict[str, Template] = {}
    answers: dict[str, dict[str, str]] = defaultdict(dict)
    for template in templates:
        for row in frame.rows:
            if question := _fill(template.question, row):
                answer = _fill(template.answer, row) or template.if_none
                asked_by.setdefault(question, template)
                answers[question].setdefault(normalize_answer(answer), answer)
    return {question: (template, answers[question]) for question, template in asked_by.items()}


def _fill(text: str, row: dict[str, str]) -> str:
    """The text with its fields filled in as words, or "" if one of them is empty."""
    words = {name: row[name].replace("_", " ") for name in fields_in(text)}
    return text.format_map(words) if all(words.values()) else ""
