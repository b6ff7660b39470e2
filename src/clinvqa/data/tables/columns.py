"""Which column of a table means what, and the records of its questions."""

import re
from collections.abc import Iterator
from dataclasses import replace

from clinvqa.data.arguments import DataArguments
from clinvqa.data.tables.choices import KEY_HEADINGS, option_columns, with_chosen_options
from clinvqa.data.tables.conversations import CONVERSATION, one_question_each
from clinvqa.data.tables.records import Column, Record, Table, heading_key, match_headings

HEADINGS = {
    "image": "image image_path image_file image_filename image_name img img_path img_name file_name file_path file "
    "path image_id img_id images figure_path",
    "question": "question questions question_text query q",
    "answer": "answer answers answer_text label a correct_answer gt_answer multiple_choice_answer",
    "answer_type": "answer_type",
    "category": "category question_category question_categories question_type content_type",
    "group": "group group_id patient_id patient subject_id video_id video case_id study_id lesion_id",
    "split": "split subset partition set",
    "fact": "fact_name",
}
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev", "eval"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_in_name(name: str) -> str:
    """The split that a file or folder is named after, as in `vqa_trainset` or `val2014`, if there is just one."""
    words = re.findall("[a-z]+", name.casefold().replace("test-dev", "test"))
    splits = {SPLIT_NAMES.get(word.removesuffix("set"), "") for word in words} - {""}
    return splits.pop() if len(splits) == 1 else ""


def question_columns(args: DataArguments, answers_required: bool) -> list[Column]:
    """The columns of a table with a question in each row."""
    # What a flag names is nothing else: with `--question_column label`, the label is not also the answer.
    named = {heading_key(name) for name in (args.image_column, args.question_column, args.answer_column) if name}
    columns = {
        name: Column(name, [heading for heading in headings.split() if heading_key(heading) not in named])
        for name, headings in HEADINGS.items()
    }
    for name, required in {"image": True, "question": True, "answer": answers_required, "group": False}.items():
        flag = f"{name}_column"
        columns[name] = replace(columns[name], required=required, flag=f"--{flag}")
        if heading := getattr(args, flag):
            columns[name] = replace(columns[name], headings=[heading], required=True)
    if not args.question_column:
        columns["question"] = replace(
            columns["question"], flag="--question_column, or name labels with --label_columns"
        )
    if args.split_by and args.split_by not in ("image", "group"):
        columns["group"] = Column("group", [args.split_by], required=True, flag="--split_by")
    columns["group"] = replace(columns["group"], kept=True)
    return list(columns.values())


def grouped_by(args: DataArguments) -> str:
    """A table is grouped by whichever column `--split_by` names."""
    return args.split_by or "group"


def question_records(
    table: Table, args: DataArguments, answers_required: bool
) -> tuple[dict[str, str], Iterator[Record]]:
    """The heading that is taken for each role, and a record for each question, whichever way the table holds them."""
    columns = question_columns(args, answers_required and table.split != "test")
    found = match_headings(table.header, [*columns, CONVERSATION])
    if CONVERSATION.name in found and "question" not in found:
        columns = [column for column in columns if column.name not in ("question", "answer")] + [CONVERSATION]
        return table.headings(columns), with_chosen_options(one_question_each(table.records(columns)), [])

    options = option_columns(table.header)
    if args.answer_column and found.get("answer") in match_headings(table.header, options).values():
        options = []
    if options and not args.answer_column:
        columns = [_beside_options(column) if column.name == "answer" else column for column in columns]
    headings = table.headings(columns)
    if options:
        headings["options"] = ", ".join(table.headings(options).values())
    return headings, with_chosen_options(table.records([*columns, *options]), options)


def _beside_options(answer: Column) -> Column:
    return replace(answer, headings=[*(name for name in answer.headings if name != "a"), *KEY_HEADINGS.split()])
