"""The layout of VQA v2: for each split a file of questions and a file of annotations, joined by `question_id`."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.readers.user_tables import read_questions
from clinvqa.data.table import Corpus, Source
from clinvqa.data.tables.columns import split_in_name
from clinvqa.data.tables.files import read_text
from clinvqa.data.tables.json_files import json_items, object_table
from clinvqa.data.tables.records import Table

COCO_NAME = re.compile(r"(?:.*_)?(\d{12})\.(?:jpg|png)")


def is_vqa_v2(path: Path) -> bool:
    """A folder with such a pair of files, or either file of a pair."""
    folder = path.parent if path.suffix == ".json" else path
    annotations = [file for file in _files(folder, "annotations") if _has_keys(file, "question_id", "answers")]
    questions = [file for file in _files(folder, "questions") if not _has_keys(file, "answers?")]
    return bool(annotations and questions) and path in (folder, *annotations, *questions)


def read_vqa_v2(path: Path, args: DataArguments) -> Corpus:
    folder = path if path.is_dir() else path.parent
    questions, annotations = _by_split(folder, "questions"), _by_split(folder, "annotations")
    if path.is_file():
        questions = {split: file for split, file in questions.items() if split == split_in_name(path.stem)}
    images = _coco_images(Path(args.image_dir or folder).expanduser().resolve())
    tables = [replace(_join(file, annotations.get(split), images), split=split) for split, file in questions.items()]
    return read_questions(Source(folder.name), tables, args, answers_required=False)


def _files(folder: Path, kind: str) -> list[Path]:
    files = folder.glob("*.json")
    return sorted(file for file in files if kind in file.name.lower() and not file.name.startswith("."))


def _has_keys(file: Path, *keys: str) -> bool:
    with file.open(encoding="utf-8", errors="replace") as text:
        start = text.read(100_000)
    return all(re.search(rf'"{key}"\s*:', start) for key in keys)


def _by_split(folder: Path, kind: str) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for file in _files(folder, kind):
        first = files.setdefault(split_in_name(file.stem), file)
        if first != file:
            raise InputError(f"{folder}: {first.name} and {file.name} are for the same split; keep one of them")
    return files


def _coco_images(root: Path) -> dict[str, list[Path]]:
    """The files that are named as COCO's are, by their id: COCO_train2014_000000000009.jpg is image 9."""
    images = defaultdict(list)
    for file in root.rglob("[!.]*"):
        if name := COCO_NAME.fullmatch(file.name):
            images[str(int(name[1]))].append(file)
    return images


def _join(questions: Path, annotations: Path | None, images: dict[str, list[Path]]) -> Table:
    answered = _by_id(annotations) if annotations else {}
    split = split_in_name(questions.stem)
    rows = []
    for number, (key, question) in enumerate(_by_id(questions).items(), 1):
        row = answered.get(key, {}) | question
        files = images.get(str(row.get("image_id")), [])
        if len(files) > 1:
            files = [file for file in files if split in (split_in_name(file.stem), split_in_name(file.parent.name))]
        rows.append((number, row | {"image_id": str(files[0])} if len(files) == 1 else row))
    return replace(object_table(str(questions), rows), beside=questions.parent)


def _by_id(file: Path) -> dict[str, dict[str, Any]]:
    items = {}
    for number, item in json_items(str(file), read_text(file), []):
        key = item.get("question_id") if isinstance(item, dict) else None
        if not isinstance(key, str) or key in items:
            raise InputError(f"{file}, row {number}: expected an object with a question_id that no other row has")
        items[key] = item
    return items
