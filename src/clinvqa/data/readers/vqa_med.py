"""VQA-Med 2019 and 2020 in their official layouts."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from clinvqa.data.arguments import DataArguments
from clinvqa.data.image_files import ImageFinder
from clinvqa.data.table import Corpus, Row, Source
from clinvqa.data.tables.pipe_files import images_beside, read_pipes

SOURCE = Source("VQA-Med 2019", credit="Ben Abacha et al., CLEF 2019 Working Notes", licence="CC BY 4.0")
FILES = {
    "train": ["All_QA_Pairs_train.txt"],
    "validation": ["All_QA_Pairs_val.txt"],
    "test": ["VQAMed2019_Test_Questions_w_Ref_Answers.txt", "VQAMed2019_Test_Questions.txt"],
}
SOURCE_2020 = Source("VQA-Med 2020", credit="Ben Abacha et al., CLEF 2020 Working Notes")
FILES_2020 = {
    "train": ["*2020*Train*QA_[Pp]airs.txt"],
    "validation": ["*2020*Val*QA_[Pp]airs.txt"],
    "test": ["*2020*Answering*Test?Questions.txt"],
}
ANSWERS_2020 = ["*2020*Answering*Test?ReferenceAnswers*.txt"]
TRAINING_LAYOUT = "image|question|answer"


def is_vqa_med(folder: Path) -> bool:
    return any(_find(folder, names) for names in FILES.values())


def read_vqa_med(folder: Path, args: DataArguments) -> Corpus:
    return Corpus(SOURCE, _read_splits(folder, FILES, _read_test, args))


def is_vqa_med_2020(folder: Path) -> bool:
    return any(_find(folder, names) for names in FILES_2020.values())


def read_vqa_med_2020(folder: Path, args: DataArguments) -> Corpus:
    read_test = partial(_read_test_2020, references=_find(folder, ANSWERS_2020))
    return Corpus(SOURCE_2020, _read_splits(folder, FILES_2020, read_test, args))


def accepted_answers(text: str) -> list[str]:
    """The spellings of a test answer: `#` separates alternatives, and a part in parentheses is optional."""
    spellings = []
    for alternative in text.split("#"):
        pieces = re.split(r"\(([^()]*)\)", alternative, maxsplit=6)  # fixed and optional pieces alternate
        choices = [(piece, "") if index % 2 else (piece,) for index, piece in enumerate(pieces)]
        spellings += [alternative.strip(), *(" ".join("".join(words).split()) for words in product(*choices))]
    return list(dict.fromkeys(filter(None, spellings)))


def _find(folder: Path, names: list[str]) -> Path | None:
    files = (file for name in names for depth in ("", "*/", "*VQA*/*/") for file in sorted(folder.glob(depth + name)))
    return next((file for file in files if not file.name.startswith(".")), None)


def _read_splits(
    folder: Path, files: dict[str, list[str]], read_test: Callable[[Path], Iterator[Row]], args: DataArguments
) -> list[Row]:
    rows = []
    for split, names in files.items():
        if file := _find(folder, names):
            find_image = ImageFinder(images_beside(file), args.image_dir)
            for row in read_test(file) if split == "test" else _read_training(file, split):
                rows.append(replace(row, image=row.image and find_image(f"{row.image}.jpg")))
    return rows


def _read_training(file: Path, split: str) -> Iterator[Row]:
    categories = {
        tuple(fields): part.name.split("_")[1].casefold()
        for part in sorted(file.parent.glob("QAPairsByCategory/C?_*.txt"))
        for _, fields, _ in read_pipes(part, TRAINING_LAYOUT)
    }
    for number, (image, question, answer), fault in read_pipes(file, TRAINING_LAYOUT):
        category = categories.get((image, question, answer), "")
        yield Row(str(file), number, split, image, question, [answer] if answer else [], category=category, fault=fault)


def _read_test(file: Path) -> Iterator[Row]:
    if "Answers" in file.name:
        for number, (image, category, question, answer), fault in read_pipes(file, "image|category|question|answer"):
            answers = accepted_answers(answer)
            yield Row(str(file), number, "test", image, question, answers, category=category, fault=fault)
    else:
        for number, (image, question), fault in read_pipes(file, "image|question"):
            yield Row(str(file), number, "test", image, question, [], fault=fault)


def _read_test_2020(file: Path, references: Path | None) -> Iterator[Row]:
    """Each image has one question, and its answer stands in a file of its own."""
    answers = {image: answer for _, (image, answer), _ in read_pipes(references, "image|answer")} if references else {}
    for number, (image, question), fault in read_pipes(file, "image|question"):
        accepted = [part.strip() for part in answers.get(image, "").split("#") if part.strip()]
        if references and not accepted:
            fault = fault or f"{references.name} has no line {image}|answer"
        yield Row(str(file), number, "test", image, question, accepted, fault=fault)
