"""VQA-Med 2019 in its official layout."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from clinvqa.data.arguments import DataArguments
from clinvqa.data.image_files import ImageFinder
from clinvqa.data.table import Corpus, Row, Source
from clinvqa.data.tables.pipe_files import read_pipes

SOURCE = Source("VQA-Med 2019", credit="Ben Abacha et al., CLEF 2019 Working Notes", licence="CC BY 4.0")
FILES = {
    "train": ["All_QA_Pairs_train.txt"],
    "validation": ["All_QA_Pairs_val.txt"],
    "test": ["VQAMed2019_Test_Questions_w_Ref_Answers.txt", "VQAMed2019_Test_Questions.txt"],
}
TRAINING_LAYOUT = "image|question|answer"


def is_vqa_med(folder: Path) -> bool:
    return any(_find(folder, names) for names in FILES.values())


def read_vqa_med(folder: Path, args: DataArguments) -> Corpus:
    rows: list[Row] = []
    for split, names in FILES.items():
        if file := _find(folder, names):
            images = next((path for path in file.parent.glob("*_[Ii]mages") if path.is_dir()), file.parent)
            find_image = ImageFinder(images, args.image_dir)
            for row in _read_test(file) if split == "test" else _read_training(file, split):
                row.image = row.image and find_image(f"{row.image}.jpg")
                rows.append(row)
    return Corpus(SOURCE, rows)


def accepted_answers(text: str) -> list[str]:
    """The spellings of a test answer: `#` separates alternatives, and a part in parentheses is optional."""
    spellings = []
    for alternative in text.split("#"):
        pieces = re.split(r"\(([^()]*)\)", alternative, maxsplit=6)  # fixed and optional pieces alternate
        choices = [(piece, "") if index % 2 else (piece,) for index, piece in enumerate(pieces)]
        spellings += [alternative.strip(), *(" ".join("".join(words).split()) for words in product(*choices))]
    return list(dict.fromkeys(filter(None, spellings)))


def _find(folder: Path, names: list[str]) -> Path | None:
    return next((file for name in names for depth in ("", "*/") for file in folder.glob(depth + name)), None)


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
