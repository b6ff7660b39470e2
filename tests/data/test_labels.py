import pandas as pd
import pytest

from clinvqa import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import load_splits

FACTS = """
dx:
  question: What is the diagnosis?
  values: {mel: [melanoma], nv: [naevus, mole]}
  groups: {"malignant, cancer": [mel, bcc]}
"""


@pytest.fixture
def read(folder):
    def run(facts=None, label_columns=None, **columns):
        columns = {name: (cells * 12)[:12] for name, cells in columns.items()}
        pd.DataFrame({"Image": [f"{index}.png" for index in range(12)], **columns}).to_csv(
            folder / "t.csv", index=False
        )
        if facts:
            (folder / "facts.yaml").write_text(facts)
        path = str(folder / "facts.yaml") if facts else None
        return load_splits(DataArguments(str(folder / "t.csv"), label_columns=label_columns, facts=path))

    return run


def counts(splits):
    rows = splits.rows
    return rows.groupby(["question", rows["answers"].str[0]]).size().to_dict()


def test_an_empty_label_is_left_out_for_its_fact_only(read):
    splits = read(
        label_columns=["dx", "body_site"], dx=["mel", "nv", "nv", ""], Body_Site=["Back", "back ", "face", "NA"]
    )
    assert counts(splits) == {
        ("What is the dx?", "mel"): 3,
        ("What is the dx?", "nv"): 6,
        ("What is the body site?", "Back"): 6,
        ("What is the body site?", "face"): 3,
    }
    assert splits.rows.groupby("image")["split"].nunique().max() == 1


def test_a_facts_file_names_the_columns_values_and_groups(read):
    splits = read(FACTS, dx=["mel", "NV", "bcc", "Melanoma"], age=["50"])
    question = "What is the diagnosis?"
    assert counts(splits) == {(question, "melanoma"): 6, (question, "naevus"): 3, (question, "bcc"): 3}
    assert splits.facts[0].groups == {"malignant": ["melanoma", "bcc"]}


@pytest.mark.parametrize(
    "labels", [["1", "0"], ["1.0", "0.0"], ["TRUE", "false"], ["Yes", "N"], ["positive", "negative"]]
)
def test_a_column_of_ones_and_zeros_says_whether_its_heading_is_there(read, labels):
    question = "Does this show effusion?"
    assert counts(read(label_columns=["has_effusion"], has_effusion=labels)) == {
        (question, "yes"): 6,
        (question, "no"): 6,
    }


def test_numbered_classes_stay_numbers_and_a_label_can_count_as_empty(read):
    assert read(label_columns=["label"], label=["0", "1"]).facts[0].values == ["0", "1"]
    assert read(label_columns=["dx"], dx=["COVID-19", "2.0"]).facts[0].values == ["2", "COVID-19"]
    splits = read("edema: {values: {-1: []}}", edema=["1", "0", "-1.0"])
    assert (splits.facts[0].is_yes_no, len(splits.rows)) == (True, 8)


def test_questions_stand_beside_labels(read):
    splits = read(label_columns=["dx"], dx=["mel", "nv"], question=["Is it raised?", ""], answer=["yes", ""])
    assert splits.rows["fact"].value_counts().to_dict() == {"dx": 12, "": 6}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"dx": ["a", "b"]}, "--label_columns"),
        ({"label_columns": ["dxx"], "dx": ["a", "b"]}, 'no column "dxx"'),
        ({"label_columns": ["dx"], "dx": ["a"]}, "two or more values"),
        ({"label_columns": ["dx"], "dx": ["mass", "edema", "mass|edema"]}, "several values at once"),
        ({"label_columns": ["dx"], "dx": ["['mass']", "['edema']", "['mass', 'edema']"]}, "several values at once"),
        ({"label_columns": ["mass"], "mass": ["1", ""]}, "write 0 where it means no"),
        ({"label_columns": ["dx"], "dx": ["x-ray", "x ray"]}, "cannot tell apart"),
        ({"label_columns": ["dx"], "dx": ["a", "b", "#N/A"]}, "spreadsheet error"),
        ({"facts": FACTS, "dx": ["mel", "nv"]}, '"bcc" is no label'),
        ({"facts": FACTS, "dx": ["mell", "nv", "bcc"]}, 'no row has the label "mel"'),
        ({"facts": FACTS, "label_columns": ["site"], "site": ["a", "b"]}, 'describes "dx"'),
        ({"facts": "dx: {value: {}}", "dx": ["a", "b"]}, "keys must be among"),
        ({"facts": "dx: {when: {site: [a]}}", "dx": ["a", "b"]}, "no other label"),
        ({"facts": "dx: [", "dx": ["a", "b"]}, "not valid YAML"),
    ],
)
def test_mistakes_are_named(read, arguments, cause):
    with pytest.raises(InputError, match=cause):
        read(**arguments)


@pytest.mark.parametrize("splits", [[""], ["Train", "test"]])
def test_class_folders_are_one_fact_without_masks_or_stray_files(tmp_path, draw, splits):
    for seed in range(16):
        place = tmp_path / splits[seed // 2 % len(splits)] / ["benign", "basal_cell"][seed % 2]
        draw(place / f"{seed}.png", seed)
        draw(place / f"{seed}_mask.png", 99)
        (place / "Thumbs.db").write_bytes(b"junk")
    read = load_splits(DataArguments(str(tmp_path)))
    assert counts(read) == {("What is the finding?", "basal cell"): 8, ("What is the finding?", "benign"): 8}
    assert len(splits) == 1 or len(read["test"]) == 8


def test_folders_inside_a_class_stay_on_one_side(tmp_path, draw):
    for seed in range(24):
        draw(tmp_path / ["benign", "malignant"][seed % 2] / f"patient {seed % 8}" / f"{seed}.png", seed)
    rows = load_splits(DataArguments(str(tmp_path), label_columns=["dx"])).rows
    assert set(rows["question"]) == {"What is the dx?"}
    assert rows.groupby(rows["image"].str.extract(r"(patient \d)")[0])["split"].nunique().max() == 1


@pytest.mark.parametrize(
    ("values", "labels"), [("{1: [no], 2: [yes]}", ["2", "1", "1"]), ("{-1: []}", ["1", "0", "0", "-1"])]
)
def test_a_models_facts_read_coded_labels_as_its_facts_file_did(read, folder, values, labels):
    trained = read(f"edema: {{values: {values}}}", edema=labels)
    again = load_splits(DataArguments(str(folder / "t.csv")), known=trained.facts)
    each, question = 12 // len(labels), "Does this show edema?"
    assert counts(again) == counts(trained) == {(question, "yes"): each, (question, "no"): 2 * each}


@pytest.mark.parametrize(
    ("places", "stray"), [([""], "masks"), (["train", "test"], "copy/train/benign"), (["seg_train", "test_set"], "new")]
)
def test_neither_masks_nor_splits_become_classes(tmp_path, draw, places, stray):
    for seed in range(16):
        draw(tmp_path / places[seed // 2 % len(places)] / ["benign", "malignant"][seed % 2] / f"{seed}.png", seed)
    draw(tmp_path / stray / "0.png", 99)
    read = load_splits(DataArguments(str(tmp_path)))
    assert (read.facts[0].values, len(read.rows)) == (["benign", "malignant"], 16)


def test_the_only_patient_of_a_class_stays_on_one_side(tmp_path, draw):
    for seed in range(24):
        draw(tmp_path / ["benign/images", "malignant/P07"][seed % 2] / f"{seed}.png", seed)
    rows = load_splits(DataArguments(str(tmp_path))).rows
    assert rows.groupby(rows["answers"].str[0])["group"].nunique().to_dict() == {"benign": 12, "malignant": 1}
