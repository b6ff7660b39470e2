"""Which column of a table means what, and how its records become rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from clinvqa.data.arguments import DataArguments
from clinvqa.data.image_files import ImageFinder, store_image
from clinvqa.data.table import Row
from clinvqa.data.tables.files import Column, Record, heading_key
from clinvqa.processing.images import is_url

HEADINGS = {
    "image": "image image_path image_file image_filename image_name img img_path img_name file_name file_path file "
    "path image_id img_id",
    "question": "question questions question_text query q",
    "answer": "answer answers answer_text label a",
    "answer_type": "answer_type",
    "category": "category question_category question_type content_type",
    "group": "group group_id patient_id patient subject_id video_id video case_id study_id",
    "split": "split subset partition set",
}
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev", "eval"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
ANSWER_TYPES = {"open": "open", "openended": "open", "closed": "closed", "closedended": "closed", "yesno": "closed"}


def question_columns(args: DataArguments, answers_required: bool) -> list[Column]:
    columns = {name: Column(name, headings.split()) for name, headings in HEADINGS.items()}
    for name, required in {"image": True, "question": True, "answer": answers_required, "group": False}.items():
        flag = f"{name}_column"
        columns[name] = replace(columns[name], required=required, flag=f"--{flag}")
        if heading := getattr(args, flag):
            columns[name] = replace(columns[name], headings=[heading], required=True)
    if args.split_by and args.split_by not in ("image", "group"):
        columns["group"] = Column("group", [args.split_by], required=True, flag="--split_by")
    return list(columns.values())


def grouped_by(args: DataArguments) -> str:
    """A table is grouped by whichever column `--split_by` names."""
    return args.split_by or "group"


def to_rows(file: str, records: Iterable[Record], split: str, beside: Path, args: DataArguments) -> Iterator[Row]:
    """The rows of a table. A row is held out if the table's `split` or the row's own split column says so."""
    find_image = ImageFinder(beside, args.image_dir)
    for number, cells, fault in records:
        image, answer = cells.pop("image"), cells.pop("answer", "")
        if isinstance(image, list) and len(image) == 1:
            image = image[0]
        answers = answer if isinstance(answer, list) else [answer]
        if not isinstance(image, str | bytes) or not all(isinstance(cell, str) for cell in (*cells.values(), *answers)):
            yield Row(file, number, split, "", "", [], fault="a list or an object stands where one value is expected")
            continue

        row_split = split
        if cells.get("split") and split in ("", "train"):
            row_split = SPLIT_NAMES.get(cells["split"].casefold(), "")
        if "split" in cells and not row_split and not args.split_by:
            fault = fault or f'the split is "{cells["split"]}", not train, validation or test'
        if cells.get("group") == "" and args.split_by != "image":
            fault = fault or "the patient, video or group is empty; fill it in, or pass --split_by image"
        if isinstance(image, bytes):
            image = store_image(image, args.cache_dir)
        elif is_url(image):
            fault = fault or "the image is a URL, which datasets never fetch; download it and give its path"
        elif image:
            image = find_image(image)
        yield Row(
            file,
            number,
            row_split,
            image,
            cells["question"],
            [text for text in answers if text],
            ANSWER_TYPES.get(heading_key(cells.get("answer_type", "")), ""),
            cells.get("category", ""),
            cells.get("group", ""),
            fault,
        )
