import json
import shutil

import pytest

from clinvqa.cli import main
from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import load_splits, read_dataset
from clinvqa.processing.answers import normalize_answer

TABLE = """split,patient,image,question,answer
train,a,0.png,Normal?,Yes
train,a,0.png,normal?,yes.
train,b,1.png,Normal?,yes
train,b,1.png,Normal?,no
train,c,gone.png,Organ?,lung
test,d,copy.png,Normal?,YES
test,b,2.png,Organ?,liver
test,e,3.png,Organ?,
"""


@pytest.fixture
def audit(capsys):
    def audit(*argv):
        main(["audit", *map(str, argv), "--json"])
        return json.loads(capsys.readouterr().out)

    return audit


@pytest.fixture
def table(folder):
    shutil.copy(folder / "0.png", folder / "copy.png")
    (folder / "t.csv").write_text(TABLE)
    return folder / "t.csv"


def sizes(report):
    return {name: (split["questions"], split["images"]) for name, split in report["splits"].items()}


def test_answers_under_another_heading_are_not_called_empty(audit, folder, caplog):
    (folder / "t.csv").write_text("image,question,Diagnosis\n0.png,What is it?,cyst\n")
    assert audit(folder / "t.csv")["bad_rows"] == []
    assert "--answer_column" in caplog.text


def test_planted_faults_are_found(audit, table):
    report = audit(table)
    train = report["splits"]["train"]
    assert sizes(report) == {"train": (5, 3), "test": (3, 3)}
    assert train["answer_counts"] == {"yes": 3, "no": 1, "lung": 1}
    assert (train["repeated"], train["contradictory"], report["splits"]["test"]["unanswered"]) == (1, 1, 1)
    assert report["unseen"] == {"test": {"questions": 1, "open": 1, "closed": 0, "ceiling": 0.5}}
    assert report["shared"] == [{"splits": ["train", "test"], "images": 1, "groups": 1, "questions": 1}]
    assert ["gone.png" in message for message in report["unreadable"]] == [True]
    assert ["t.csv, row 6" in message for message in report["bad_rows"]] == [True]


def test_the_text_form_names_leaks_and_rows(table, capsys):
    main(["audit", str(table)])
    text = capsys.readouterr().out
    for fact in ("train: 5 questions", "cannot pass 50.0%", "train and test share images: 1", "row 6"):
        assert fact in text


def test_a_mistake_ends_with_status_2(folder, capsys):
    (folder / "t.csv").write_text("image,answer\n0.png,yes\n")
    with pytest.raises(SystemExit, match="2"):
        main(["audit", str(folder / "t.csv")])
    assert 't.csv: no column "question"' in capsys.readouterr().err


def test_vqa_rad(audit, real_data):
    report = audit(real_data / "vqa-rad")
    assert sizes(report) == {"train": (1797, 313), "test": (451, 203)}
    assert (report["splits"]["test"]["open"], report["splits"]["test"]["closed"]) == (179, 272)
    assert report["unseen"]["test"]["open"] == 109
    assert len(report["splits"]["train"]["categories"]) == 11
    assert report["splits"]["train"]["repeated"] == 3
    assert not report["bad_rows"]


def test_vqa_rad_mmq(audit, real_data):
    report = audit(real_data / "vqa-rad-mmq")
    assert sizes(report) == {"train": (3064, 314), "test": (451, 203)}
    assert (report["unseen"]["test"]["open"], report["unseen"]["test"]["closed"]) == (41, 6)
    assert report["shared"][0]["images"] == 203
    assert not any(overlap["images"] for overlap in audit(real_data / "vqa-rad-mmq", "--split_by", "image")["shared"])


@pytest.mark.parametrize("layout", ["vqa-rad", "vqa-rad-mmq"])
def test_vqa_rad_validation_relates_to_training_as_the_test_set_does(real_data, layout):
    gaps = []
    for seed in range(3):  # one draw of 200 questions is too noisy
        table = load_splits(DataArguments(str(real_data / layout), split_seed=seed)).table
        facts = {name: [(row["image"], normalize_answer(row["answers"][0])) for row in table[name]] for name in table}
        trained = set(facts["train"])
        known = {name: sum(fact in trained for fact in facts[name]) / len(facts[name]) for name in table}
        gaps.append(known["validation"] - known["test"])
        assert 0.10 <= len(table["validation"]) / 1797 <= 0.12
    assert abs(sum(gaps) / 3) < 0.1


def test_vqa_med(audit, real_data):
    report = audit(real_data / "vqa-med-2019")
    assert sizes(report) == {"train": (12792, 3200), "validation": (2000, 500), "test": (500, 500)}
    assert report["splits"]["train"]["answers"] == 1544
    for split in report["splits"].values():
        assert set(split["categories"]) == {"modality", "plane", "organ", "abnormality"}
        assert sum(split["categories"].values()) == split["questions"]
    assert report["unseen"]["test"]["questions"] == 46  # 49 by their literal spellings alone


def test_vqa_med_and_vqa_rad_share_images(real_data):
    med, rad = (
        {
            image.rpartition("/")[2]
            for split in read_dataset(DataArguments(str(path))).values()
            for image in split["image"][:]
        }
        for path in (real_data / "vqa-med-2019", real_data / "vqa-rad")
    )
    assert len(med & rad) == 42
