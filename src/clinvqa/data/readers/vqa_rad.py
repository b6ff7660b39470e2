"""VQA-RAD, as its authors publish it and in the split of the MEVF and MMQ papers."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

from clinvqa.data.arguments import DataArguments
from clinvqa.data.splits import VALIDATION_SHARE, hold_out
from clinvqa.data.table import Corpus, Row, Source
from clinvqa.data.tables.columns import grouped_by, question_columns
from clinvqa.data.tables.files import open_table
from clinvqa.data.tables.records import Column
from clinvqa.data.tables.rows import to_rows
from clinvqa.processing.answers import normalize_answer

SOURCE = Source("VQA-RAD", credit="Lau et al., Scientific Data (2018)", licence="CC0 1.0")
PUBLISHED = "VQA_RAD Dataset Public.json"
PUBLISHED_IMAGES = "VQA_RAD Image Folder"
MMQ = {"trainset.json": "train", "testset.json": "test"}
# The dataset's short names, and its typos.
CATEGORIES = {
    "abn": "abnormality",
    "atrib": "attribute",
    "attrib": "attribute",
    "pos": "position",
    "pres": "presence",
    "prse": "presence",
}


def is_vqa_rad(path: Path) -> bool:
    if path.name == PUBLISHED or (path / PUBLISHED).is_file():
        return True
    return all((path / name).is_file() for name in MMQ) and b'"phrase_type"' in (path / "testset.json").read_bytes()


def read_vqa_rad(path: Path, args: DataArguments) -> Corpus:
    published = path if path.is_file() else path / PUBLISHED
    if published.is_file():
        source, files = SOURCE, {published: "train"}
        args = replace(args, image_dir=args.image_dir or str(published.parent / PUBLISHED_IMAGES))
    else:
        source, files = replace(SOURCE, name="VQA-RAD (MMQ split)"), {path / name: split for name, split in MMQ.items()}

    columns = [*question_columns(args, answers_required=True), Column("phrase", ["phrase_type"], required=True)]
    rows, free_form = [], []
    for file, split in files.items():
        table = replace(open_table(file, columns), split=split)
        records = list(table.records(columns))
        for record, row in zip(records, to_rows(table, records, args), strict=True):
            if record.cells["phrase"].startswith("test_"):
                row.split = "test"
            category = row.category.split(",")[0].casefold()
            row.category = CATEGORIES.get(category, category)
            rows.append(row)
            if row.split == "train" and record.cells["phrase"] != "frame" and row.answers:
                free_form.append(row)
    headings = table.headings(question_columns(args, answers_required=True))
    return Corpus(source, rows, grouped_by(args), partial(_pick_validation, free_form), headings)


def _pick_validation(free_form: list[Row], seed: int) -> Iterator[Row]:
    """As the test set was made: questions leave with their paraphrases, and the templated rewordings stay."""
    return compress(free_form, hold_out([_paraphrase_key(row) for row in free_form], VALIDATION_SHARE, seed))


def _paraphrase_key(row: Row) -> str:
    # Unrelated questions on an image share a yes or a no, so the kind of question tells those apart.
    answer = normalize_answer(row.answers[0])
    return f"{Path(row.image).name} {answer} {row.category if answer in ('yes', 'no') else ''}"
