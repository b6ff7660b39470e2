import csv
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import load_splits, read_dataset
from clinvqa.data.readers.corpus import read_corpus
from clinvqa.data.tables.files import read_table_file
from clinvqa.data.tables.number_formats import shown
from clinvqa.data.tables.workbooks import read_sheets

HEADER = ["image", "question", "answer"]
ROWS = [
    ["0.png", "Which organ, if any?", "None"],
    ["1.png", 'Is it "patchy"; or not?', "NA"],
    ["2.png", "How many?", "2"],
    ["3.png", "Größe?", "007"],
    ["4.png", "Normal?", "Yes."],
]


def write_csv(path, rows, encoding="utf-8", **options):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **options).writerows(rows)
    return path


def rows_of(path, **flags):
    table = read_dataset(DataArguments(str(path), **flags))
    return [[Path(row["image"]).name, row["question"], *row["answers"]] for split in table.values() for row in split]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx"])
def test_every_format_keeps_answers_as_typed(folder, suffix):
    frame, path = pd.DataFrame(ROWS, columns=HEADER), folder / f"table{suffix}"
    match suffix:
        case ".csv" | ".tsv":
            frame.to_csv(path, sep="," if suffix == ".csv" else "\t")
        case ".json" | ".jsonl":
            frame.to_json(path, orient="records", lines=suffix == ".jsonl")
        case ".parquet":
            frame.to_parquet(path)
        case ".xlsx":
            frame.to_excel(path, startrow=2)
    assert rows_of(path) == ROWS
    assert read_dataset(DataArguments(str(path)))["train"]["answer_type"][:] == ["open"] * 4 + ["closed"]


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([HEADER, *ROWS], {"delimiter": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"}),
        ([["Export, 3 May; image questions"], [], HEADER, *ROWS], {"delimiter": ";"}),
        ([HEADER, [], *ROWS[:2], ["", "", ""], HEADER, *ROWS[2:]], {}),
        ([HEADER, *([cell.replace(" ", "\xa0") + "\0" for cell in row] for row in ROWS)], {}),
        ([[" IMG_Name", "QUESTION ", "Answer"], *ROWS], {"quoting": csv.QUOTE_ALL}),
        ([HEADER, *([f".\\{name.upper()}", *rest] for name, *rest in ROWS)], {}),
        ([["Image ID", *HEADER[1:]], *([name.removesuffix(".png"), *rest] for name, *rest in ROWS)], {}),
    ],
)
def test_untidy_tables_equal_the_clean_one(folder, rows, options):
    clean = read_dataset(DataArguments(str(write_csv(folder / "clean.csv", [HEADER, *ROWS]))))
    untidy = read_dataset(DataArguments(str(write_csv(folder / "untidy.csv", rows, **options))))
    assert untidy["train"].to_list() == clean["train"].to_list()


CELLS = st.text("ab ,;|\t\n\"'é0=", min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_text_survives_any_delimiter(tmp_path_factory, rows, delimiter):
    path = write_csv(tmp_path_factory.getbasetemp() / "any.csv", [("one", "two"), *rows], delimiter=delimiter)
    assert [(cells["one"], cells["two"]) for _, cells in read_table_file(path, ["one", "two"])] == rows


@given(st.binary(max_size=40) | CELLS.map(str.encode), st.sampled_from(["csv", "json", "jsonl", "xlsx", "parquet"]))
def test_a_file_that_is_no_table_is_named(tmp_path_factory, content, suffix):
    path = tmp_path_factory.getbasetemp() / f"junk.{suffix}"
    path.write_bytes(content)
    with pytest.raises(InputError, match="junk"):
        read_table_file(path, ["image"])


def test_rows_carry_their_line_numbers(tmp_path):
    (tmp_path / "p.csv").write_text('title\nImage,Prediction,other\n\na,"two\nlines",x\nb,no,y\n')
    assert read_table_file(tmp_path / "p.csv", ["image", "prediction"], optional=["score"]) == [
        (4, {"image": "a", "prediction": "two\nlines"}),
        (6, {"image": "b", "prediction": "no"}),
    ]


def test_numbers_and_lists_in_json(folder):
    (folder / "t.json").write_text(
        '{"data": [{"image": "0.png", "question": "?", "answer": 2.50}, '
        '{"image": "1.png", "question": "?", "answer": ["CT ", 3]}]}'
    )
    assert rows_of(folder / "t.json") == [["0.png", "?", "2.50"], ["1.png", "?", "CT", "3"]]


def test_a_merged_cell_counts_for_each_of_its_rows(folder):
    book = openpyxl.Workbook()
    rows = [["Our cases"], [*HEADER, "patient"], [*ROWS[0], "a"], [None, *ROWS[1][1:]], [], ROWS[2], [*ROWS[3], "b"]]
    for row in rows:
        book.active.append(row)
    for cells in ("A1:D1", "A3:A4", "D3:D6"):
        book.active.merge_cells(cells)
    book.save(folder / "t.xlsx")
    assert rows_of(folder / "t.xlsx") == [ROWS[0], ["0.png", *ROWS[1][1:]], ROWS[2], ROWS[3]]
    assert read_dataset(DataArguments(str(folder / "t.xlsx")))["train"]["group"][:] == ["a", "a", "a", "b"]


def test_numbers_in_a_workbook_read_as_they_are_shown(folder):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("questions")
    sheet.append(HEADER)
    for value, number_format in [(2.0, "General"), (7, "000"), (0.5, "0%")]:
        sheet.append(["0.png", "?", value])
        sheet.cell(sheet.max_row, 3).number_format = number_format
    book.save(folder / "t.xlsx")
    assert [row[2] for row in rows_of(folder / "t.xlsx")] == ["2", "007", "50%"]

    book.copy_worksheet(sheet)
    book.save(folder / "t.xlsx")
    with pytest.raises(InputError, match="each hold a table"):
        rows_of(folder / "t.xlsx")


def test_flags_name_other_columns_and_the_image_folder(folder, tmp_path_factory):
    path = write_csv(tmp_path_factory.mktemp("apart") / "t.csv", [["Bild", "Frage", "Antwort"], *ROWS])
    with pytest.raises(InputError, match=r"t\.csv.*--image_column.*--question_column.*--answer_column.*Bild, Frage"):
        load_splits(DataArguments(str(path)))
    flags = {"image_column": "Bild", "question_column": "frage", "answer_column": "Antwort"}
    with pytest.raises(InputError, match="--image_dir"):
        load_splits(DataArguments(str(path), **flags))
    assert load_splits(DataArguments(str(path), image_dir=str(folder), **flags)).rows["image"].nunique() == 5


def test_a_folder_of_splits_whose_test_table_has_no_answers(folder):
    write_csv(folder / "vqa_train.csv", [HEADER, *ROWS[:3]])
    write_csv(folder / "Val.tsv", [HEADER, ROWS[3]], delimiter="\t")
    (folder / "test.json").write_text(json.dumps([{"image": "4.png", "question": "Normal?"}]))
    table = load_splits(DataArguments(str(folder))).table
    assert table.num_rows == {"train": 3, "validation": 1, "test": 1}
    assert table["test"][0]["answers"] == []

    write_csv(folder / "train_old.csv", [HEADER, *ROWS])
    with pytest.raises(InputError, match=r"train_old\.csv and vqa_train\.csv could each be the train split"):
        load_splits(DataArguments(str(folder)))


@pytest.mark.parametrize("name", ["t.csv", "training_data.csv"])
def test_a_split_column_is_followed(folder, name):
    splits = ["Train", "training", "val", "TEST", "test"]
    path = write_csv(folder / name, [["split", *HEADER], *([s, *row] for s, row in zip(splits, ROWS, strict=True))])
    for dataset in (path, folder):
        assert load_splits(DataArguments(str(dataset))).table.num_rows == {"train": 2, "validation": 1, "test": 2}


def test_a_row_that_its_file_or_its_column_holds_out_is_never_trained_on(folder, caplog):
    write_csv(folder / "train.csv", [["split", *HEADER], ["train", *ROWS[0]], ["val", *ROWS[1]], ["test", *ROWS[2]]])
    write_csv(folder / "test.csv", [["split", *HEADER], ["train", *ROWS[3]]])
    write_csv(folder / "holdout.csv", [HEADER, ROWS[4]])
    assert load_splits(DataArguments(str(folder))).table.num_rows == {"train": 1, "validation": 1, "test": 2}
    assert "holdout.csv" in caplog.text


def test_an_unknown_split_in_the_training_file_is_refused_and_an_empty_one_is_training(folder):
    write_csv(folder / "train.csv", [["split", *HEADER], ["", *ROWS[0]], ["holdout", *ROWS[1]], ["val", *ROWS[2]]])
    write_csv(folder / "test.csv", [["split", *HEADER], ["holdout", *ROWS[3]]])
    with pytest.raises(InputError, match=r'(?s)1 of 4 rows.*train.csv, row 3: the split is "holdout"'):
        load_splits(DataArguments(str(folder)))
    table = load_splits(DataArguments(str(folder), skip_bad_rows=True)).table
    assert table.num_rows == {"train": 1, "validation": 1, "test": 1}


def test_all_bad_rows_are_reported_at_once_or_skipped_and_counted(folder):
    (folder / "broken.png").write_bytes((folder / "0.png").read_bytes()[:60])
    bad = {
        "gone.png: no such file": ["gone.png", "?", "a"],
        "broken.png: is cut short": ["broken.png", "?", "a"],
        "no image is named": ["", "?", "a"],
        "the question is empty": ["0.png", " ", "a"],
        "the answer is empty": ["0.png", "?", ""],
        "the limit is 1,000": ["0.png", "?" * 1001, "a"],
        "more cells than headings": ["0.png", "Left", "or right?", "left"],
        "which datasets never fetch": ["http://127.0.0.1/0.png", "?", "a"],
    }
    path = write_csv(folder / "t.csv", [HEADER, *ROWS, *bad.values()])
    with pytest.raises(InputError, match="--skip_bad_rows") as caught:
        load_splits(DataArguments(str(path)))
    for number, (reason, line) in enumerate(zip(bad, str(caught.value).splitlines()[1:-1], strict=True), 7):
        assert f"t.csv, row {number}: " in line
        assert reason in line

    splits = load_splits(DataArguments(str(path), skip_bad_rows=True))
    assert (splits.skipped, sum(splits.table.num_rows.values())) == (len(bad), len(ROWS))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'image,question,answer\n0.png,"open,a\n1.png,?,b\n', "row 2: a quote mark"),
        ("image,question,answer\n0.png,Größe?,a\n".encode("cp1252"), "row 2: not UTF-8"),
        (b"image,question,answer,Answer\n0.png,?,a,b\n", 'two columns are headed "answer"'),
        (b"image,question,answer,split\n0.png,?,a,holdout\n", 'row 2: the split is "holdout"'),
        (b"image,question,answer,patient\n0.png,?,a,\n", "row 2: the patient, video or group is empty"),
        (b"image,question,answer\n", "has no questions"),
        (b"image,question,answer\n0.png,?,a\n", "too few"),
    ],
)
def test_doubtful_tables_are_refused(folder, content, message):
    (folder / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_splits(DataArguments(str(folder / "t.csv")))


def test_for_evaluation_a_table_is_all_test_and_needs_no_answers(folder):
    path = write_csv(folder / "t.csv", [row[:2] for row in (HEADER, *ROWS)])
    assert load_splits(DataArguments(str(path)), for_training=False).table.num_rows == {"test": 5}


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (2.5, '0.0 "cm"', "2.5 cm"),
        (2.5, r"0.0\ \m\m", "2.5 mm"),
        (2.5, 'General" mm"', "2.5 mm"),
        (2.45, '0.0" cm"', "2.5 cm"),
        (3, '0.##"°"', "3°"),
        (3, '"grade "0', "grade 3"),
        (-40, '0" HU";[Red]-0" HU"', "-40 HU"),
        (0, '"yes";;"no"', "no"),
        (2, '[=1]"left";[=2]"right";General', "right"),
        (1500, '0.0," l"', "1.5 l"),
        ("3-4", '@" mm"', "3-4 mm"),
        (-2.55, "#,##0.0_);(#,##0.0)", "-2.55"),
        (0.75, "# ?/?", "0.75"),
        (0.125, "0.00E+00", "0.125"),
    ],
)
def test_what_a_number_format_says_is_part_of_the_answer(folder, value, number_format, text):
    book = openpyxl.Workbook()
    for row in (HEADER, ["0.png", "?", value]):
        book.active.append(row)
    book.active["C2"].number_format = number_format
    book.save(folder / "t.xlsx")
    assert rows_of(folder / "t.xlsx") == [["0.png", "?", text]]


@given(st.text('0#?.,%;"\\[]=<1@E+-$_ mG', max_size=12), st.floats(allow_nan=False, allow_infinity=False) | st.text())
def test_no_number_format_stops_the_reading(number_format, value):
    assert isinstance(shown(value, number_format), str | float)


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
def test_a_spreadsheets_error_is_a_bad_row_unless_its_column_is_unused(folder, suffix):
    rows = [["0.png", "?", "#N/A", "a", ""], ["1.png", "?", "no", "#REF!", ""], ["2.png", "?", "N/A", "b", "#DIV/0!"]]
    frame, path = pd.DataFrame(rows, columns=[*HEADER, "patient", "ratio"]), folder / f"t{suffix}"
    (frame.to_csv if suffix == ".csv" else frame.to_excel)(path, index=False)
    assert [row.fault for row in read_corpus(DataArguments(str(path))).rows] == [
        "the answer is the spreadsheet error #N/A",
        "the group is the spreadsheet error #REF!",
        "",
    ]


def test_formatted_empty_cells_cost_nothing(folder):
    book = openpyxl.Workbook()
    for row in (HEADER, *ROWS * 60):
        book.active.append(row)
    for cell in (*(f"XFD{number}" for number in range(1, 300)), "A1048576"):
        book.active[cell].number_format = "0.0"
    book.save(folder / "t.xlsx")
    assert {len(row) for _, row in read_sheets(folder / "t.xlsx")["Sheet"]} == {3}
    assert rows_of(folder / "t.xlsx") == ROWS * 60


def test_a_huge_cell_is_refused_only_where_it_is_used(folder):
    rows = [[*HEADER, "report"], [*ROWS[0], "word " * 40_000], ["1.png", "?", "x" * 5_000_000, ""]]
    first, second = read_corpus(DataArguments(str(write_csv(folder / "t.csv", rows)))).rows
    assert (first.fault, len(first.others["report"])) == ("", 200)
    assert (second.fault, second.answers) == ("the answer has 5,000,000 characters; the limit is 1,000", [])
