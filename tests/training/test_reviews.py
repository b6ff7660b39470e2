"""A reviewed sheet adds to the training split, and moves nothing else."""

import logging
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pydicom import examples

from clinvqa import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import load_splits
from clinvqa.runs.provenance import dataset_key

DIAGNOSES = ["melanoma", "naevus", "carcinoma"]
FACTS = {"dx": {"question": "What is the diagnosis?", "groups": {"malignant": ["melanoma", "carcinoma"]}}}
OPEN = "What is the diagnosis?"
LABELLED = 30


def picture(seed):
    return Image.fromarray(np.random.default_rng(seed).integers(256, size=(12, 12, 3), dtype=np.uint8)).resize((96, 96))


def save_dicom(path, seed, patient):
    scan = examples.ct
    scan.PatientID = patient
    scan.set_pixel_data(np.asarray(picture(seed).convert("L")), "MONOCHROME2", 8)
    scan.save_as(path)
    return str(path)


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Two labelled images of each of 15 patients, and ten images more."""
    folder = tmp_path_factory.mktemp("clinic")
    for number in range(LABELLED + 10):
        picture(number).save(folder / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def table(clinic):
    rows = [(str(clinic / f"{n}.png"), f"{n // 2:03}", f"L{n}", DIAGNOSES[n % 3]) for n in range(LABELLED)]
    return pd.DataFrame(rows, columns=["image", "patient_id", "lesion_id", "dx"])


@pytest.fixture(scope="module")
def first(table):
    return load_splits(DataArguments(table, facts=FACTS))


@pytest.fixture
def new(clinic):
    return [str(clinic / f"{number}.png") for number in range(LABELLED, LABELLED + 10)]


def sheet_of(*rows, **others):
    sheet = pd.DataFrame(rows, columns=["image", "question", "reviewed_answer"])
    return sheet.assign(prediction="naevus", score=0.5, **others)


def labels(rows):
    return sorted(zip(rows["image"], rows["answers"].str[0], strict=True))


@pytest.fixture
def changes(table, first):
    """The training labels that reviews add, and those that they remove."""

    def run(reviews, dataset=table, before=first, **flags):
        splits = load_splits(DataArguments(dataset, reviews=reviews, **{"facts": FACTS} | flags))
        for split in ("validation", "test"):
            pd.testing.assert_frame_equal(splits[split][before.rows.columns], before[split])
        assert dataset_key(splits) == dataset_key(before)
        now, earlier = labels(splits["train"]), labels(before["train"])
        assert len(now) == len(set(now))
        return sorted(set(now) - set(earlier)), sorted(set(earlier) - set(now))

    return run


def test_only_reviewed_rows_count(changes, new):
    sheet = sheet_of((new[0], OPEN, " Melanoma "), (new[1], OPEN, ""), (new[2], OPEN, None), ("gone.png", OPEN, ""))
    other = sheet_of((new[3], OPEN, "carcinoma"), (new[4], OPEN, "cannot answer"), dx="naevus")
    assert changes([sheet, other]) == ([(new[0], "melanoma"), (new[3], "carcinoma")], [])


@pytest.mark.parametrize(
    ("reviews", "label"),
    [
        ({"Is this a melanoma?": "yes"}, "melanoma"),
        ({"Is this a melanoma?": "no"}, None),
        ({"Is this a melanoma?": "naevus"}, "naevus"),
        ({"Is this not a melanoma?": "No"}, "melanoma"),
        ({"Is it malignant?": "TRUE"}, None),
        ({"Is it malignant?": "n"}, "naevus"),
        ({"Is it malignant?": "yes", "Is this a melanoma?": "no"}, "carcinoma"),
        ({"Melanoma or naevus?": "naevus"}, "naevus"),
        ({"Is it malignant or a naevus?": "malignant"}, None),
        ({"Is the patient pregnant?": "no"}, None),
    ],
    ids=str,
)
def test_a_review_is_a_label_only_where_it_settles_the_value(changes, new, reviews, label, caplog):
    added, _ = changes(sheet_of(*[(new[0], *review) for review in reviews.items()], patient_id="new"))
    assert added == ([(new[0], label)] if label else [])
    assert ("1 are not trained on" in caplog.text) == (label is None)


def test_a_review_corrects_confirms_or_rules_out_a_training_label(changes, first, tmp_path, caplog):
    caplog.set_level(logging.INFO, "clinvqa")
    one, two, three = [image for image, label in labels(first["train"]) if label == "melanoma"][:3]
    copy = str(shutil.copy(one, tmp_path / "copy.png"))
    sheet = sheet_of((copy, OPEN, "naevus"), (two, OPEN, "melanoma"), (three, "Is this a melanoma?", "no"))
    assert changes(sheet) == ([(copy, "naevus")], [(one, "melanoma"), (three, "melanoma")])
    assert all(f"1 {words}" in caplog.text for words in ("correct a", "confirm a", "are not trained on, as they rule"))


@pytest.mark.parametrize("split", ["validation", "test"])
def test_nothing_of_a_held_out_patient_is_trained_on(changes, first, new, tmp_path, split, caplog):
    held_out, trained = first[split].iloc[0], first["train"].iloc[0]
    shutil.copy(held_out["image"], tmp_path / "copy.png")
    Image.open(held_out["image"]).save(tmp_path / "near.jpg", quality=80)
    ties = [
        (held_out["image"], "", ""),
        (tmp_path / "copy.png", "x", ""),
        (tmp_path / "near.jpg", "", ""),
        (new[0], held_out["other:patient_id"], ""),
        (new[1], int(held_out["other:patient_id"]), ""),
        (new[2], "", held_out["other:lesion_id"].lower()),
        (new[3], "x", ""),
        (new[4], trained["other:patient_id"], ""),
        (new[5], "y", ""),
    ]
    images, patients, lesions = zip(*ties, strict=True)
    sheet = sheet_of(*[(image, OPEN, "naevus") for image in images], Patient=patients, LesionID=lesions)
    assert changes(sheet) == ([(new[4], "naevus"), (new[5], "naevus")], [])
    assert "7 are not trained on, as they are of an image or a patient of the validation or test" in caplog.text


def test_the_dataset_names_the_patient_of_an_image_that_it_has_no_label_for(changes, table, first, new, caplog):
    patients = [first[split]["other:patient_id"][0] for split in ("test", "train")]
    listed = pd.concat([table, pd.DataFrame({"image": new[:2], "patient_id": patients})])
    added, _ = changes(sheet_of(*[(image, OPEN, "naevus") for image in new[:3]]), listed)
    assert added == [(new[1], "naevus"), (new[2], "naevus")]
    assert 'Reviews without a "patient_id": 1.' in caplog.text


@pytest.mark.parametrize("tie", ["header", "folder"])
def test_patients_are_known_by_their_dicom_header_or_their_folder(changes, tmp_path, tie):
    def save(number, patient, folder):
        path = tmp_path / folder / (f"p{patient}" if tie == "folder" else "") / f"{number}.dcm"
        path.parent.mkdir(parents=True, exist_ok=True)
        return save_dicom(path, number, f"p{patient}" if tie == "header" else "anonymous")

    patients = {save(number, number // 2, f"old/{DIAGNOSES[number % 2]}"): number // 2 for number in range(16)}
    before = load_splits(DataArguments(str(tmp_path / "old")))
    leaking, safe = (
        save(20 + n, patients[before[split]["image"][0]], "new") for n, split in enumerate(["test", "train"])
    )
    sheet = sheet_of(*[(image, "What is the finding?", "naevus") for image in (leaking, safe)])
    assert changes(sheet, str(tmp_path / "old"), before, facts=None) == ([(safe, "naevus")], [])


def test_a_header_names_a_patient_of_the_datasets_column(changes, first, tmp_path, caplog):
    patients = [first["test"]["other:patient_id"][0], first["train"]["other:patient_id"][0], "another"]
    scans = [save_dicom(tmp_path / f"{number}.dcm", 50 + number, patient) for number, patient in enumerate(patients)]
    added, _ = changes(sheet_of(*[(scan, OPEN, "naevus") for scan in scans]))
    assert added == [(scan, "naevus") for scan in scans[1:]]
    assert 'Reviews without a "patient_id": 1.' in caplog.text


def test_reviews_of_free_form_questions(changes, table, new):
    asked = table.assign(question="Which colour?").rename(columns={"dx": "answer"})
    before = load_splits(DataArguments(asked))
    image, old = labels(before["train"])[0]
    sheet = sheet_of((image, "which colour", "007"), (new[0], "Which size?", "'-5 mm"))
    assert changes(sheet, asked, before, facts=None) == (sorted([(image, "007"), (new[0], "-5 mm")]), [(image, old)])


def test_bad_reviews_stop_the_run_or_are_skipped(changes, new):
    sheet = sheet_of(
        (new[0], OPEN, "melanom"),
        (new[1], OPEN, "melanoma"),
        (new[1], "Is it malignant?", "no"),
        ("gone.png", OPEN, "naevus"),
        (new[2], OPEN, "#N/A"),
        (new[3], OPEN, "naevus"),
        (new[4], OPEN, "naevus"),
        patient_id=[*"abbcd", "1.23457E+15", "e"],
    )
    with pytest.raises(InputError, match="6 of 7 reviews cannot be used") as error:
        changes(sheet)
    reasons = ['"melanom" is no answer', "contradict", "contradict", "gone.png", "#N/A", "rounded its patient_id"]
    for number, (line, reason) in enumerate(zip(str(error.value).splitlines()[1:7], reasons, strict=True), 1):
        assert f"row {number}: " in line
        assert reason in line
    assert changes(sheet, skip_bad_rows=True) == ([(new[4], "naevus")], [])


def test_a_facts_file_admits_a_new_value(changes, new):
    values = {value: [value] for value in [*DIAGNOSES, "wart"]}
    added, _ = changes(sheet_of((new[0], OPEN, "Wart")), facts={"dx": FACTS["dx"] | {"values": values}})
    assert added == [(new[0], "wart")]


def test_what_is_no_reviewed_sheet_is_refused(changes, table, new):
    for wrong, reason in [(sheet_of((new[0], OPEN, "")), "no row is reviewed"), (table, 'no column "question"')]:
        with pytest.raises(InputError, match=reason):
            changes(wrong)
    with pytest.raises(InputError, match=r"gone\.xlsx is not a file"):
        changes(["gone.xlsx"])


def test_a_sheet_as_the_dataset_gives_its_reviews_alone(table, tmp_path):
    reviewed = table["dx"].where(table.index < 20, "")
    sheet = table.assign(question=OPEN, prediction="a guess", reviewed_answer=reviewed, label="another")
    sheet.to_csv(tmp_path / "sheet.csv")
    for dataset in (sheet, str(tmp_path / "sheet.csv")):
        rows = load_splits(DataArguments(dataset, facts=FACTS)).rows
        assert labels(rows) == sorted(zip(table["image"][:20], reviewed[:20], strict=True))
        assert set(rows["fact"]) == {"dx"}
        assert rows.groupby("other:patient_id")["split"].nunique().max() == 1
    for flags in ({"answer_column": "prediction"}, {"label_columns": ["prediction"]}):
        with pytest.raises(InputError, match="only reviewed_answer counts"):
            load_splits(DataArguments(sheet, **flags))
