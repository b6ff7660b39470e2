"""Tables with a column for each label, and perhaps questions of their own beside them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from clinvqa.data.arguments import DataArguments
from clinvqa.data.readers.user_tables import open_tables, read_questions
from clinvqa.data.table import Corpus, Row
from clinvqa.data.tables.columns import grouped_by, question_columns
from clinvqa.data.tables.records import Column, Record, Table, heading_key, match_headings
from clinvqa.data.tables.rows import to_rows

PLACING = ("image", "group", "split")


def read_label_tables(args: DataArguments, facts: Sequence[str], required: bool, answers_required: bool) -> Corpus:
    """A row for each label, without its question yet. Unless they are `required`, a table may lack the columns."""
    taken = set(map(heading_key, facts))
    usual = {column.name: column for column in question_columns(args, answers_required=False)}
    placing = [_without(usual[role], taken) for role in PLACING]
    labels = [Column(f"label:{fact}", [fact], required=True, flag="--label_columns", kept=True) for fact in facts]
    source, tables = open_tables(args, [*placing, *labels] if required else [*placing, *labels, usual["question"]])

    rows: list[Row] = []
    headings: dict[str, str] = {}
    for table in tables:
        present = match_headings(table.header, [*labels, usual["question"]])
        found = [column for column in labels if column.name in present or (required and table.split != "test")]
        if found:
            rows += _distinct(_label_rows(table, placing, found, args))
            headings |= table.headings(placing) | {"labels": ", ".join(table.headings(found).values())}
        if "question" in present or not (found or required):
            own = read_questions(source, [table], args, answers_required)
            rows += [row for row in own.rows if row.question or row.answers or not found]
            headings |= own.headings
    return Corpus(source, rows, grouped_by(args), headings=headings)


def _without(column: Column, taken: set[str]) -> Column:
    if column.required:
        return column
    return replace(column, headings=[heading for heading in column.headings if heading_key(heading) not in taken])


def _label_rows(table: Table, placing: list[Column], labels: list[Column], args: DataArguments) -> Iterator[Row]:
    def records() -> Iterator[Record]:
        for record in table.records([*placing, *labels]):
            place = {role: record.cells[role] for role in PLACING if role in record.cells}
            for column in labels:
                if (label := record.cells[column.name]) != "" or record.fault:
                    several = isinstance(label, list) and len(label) > 1
                    fault = "an image has one value of a label; use a yes/no column for each" if several else ""
                    cells = place | {"question": "", "answer": label, "fact": column.headings[0]}
                    yield record._replace(cells=cells, fault=record.fault or fault)

    return to_rows(table, records(), args)


def _distinct(rows: Iterable[Row]) -> list[Row]:
    """A table with several questions on an image repeats its labels."""
    kept: dict[tuple, Row] = {}
    for row in rows:
        kept.setdefault((row.image or row.number, row.split, row.fact, *row.answers), row)
    return list(kept.values())
