import errno
from unittest.mock import Mock

import pytest

from clinvqa.cli import main
from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import load_splits, read_dataset

ANNOTATIONS = """Image;Video;Phase;Instrument;Action;x;y;width;height
0.png;A;nasal_sphenoid;grasper;grasp;0,1;0,1;0,2;0,2
0.png;A;nasal_sphenoid;grasper;retract;0,1;0,1;0,2;0,2
0.png;A;nasal_sphenoid;hook;null_verb;0,7;0,7;0,2;0,2
1.png;B;closure;;;;;;
"""


def generate(folder, annotations, *flags):
    (folder / "labels.csv").write_text(annotations)
    main(["generate", str(folder / "labels.csv"), "--output_dir", str(folder / "out"), *map(str, flags)])
    table = read_dataset(DataArguments(str(folder / "out")))
    return [(row["group"], row["question"], *row["answers"]) for row in table["train"]]


def test_each_question_has_one_right_answer(folder, capsys):
    assert generate(folder, ANNOTATIONS) == [
        ("A", "What is the surgical phase of the image?", "nasal sphenoid"),
        ("A", "Which instrument is at the top left of the image?", "grasper"),
        ("A", "Which instrument is at the bottom right of the image?", "hook"),
        ("A", "How many instruments are in the image?", "2"),
        ("A", "Where is the grasper in the image?", "top left"),
        ("A", "Where is the hook in the image?", "bottom right"),
        ("A", "What is the hook doing?", "nothing"),
        ("B", "What is the surgical phase of the image?", "closure"),
        ("B", "How many instruments are in the image?", "0"),
    ]
    assert "Left out 2 questions that have several answers" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="2"):
        generate(folder, ANNOTATIONS)
    assert "--overwrite_output_dir" in capsys.readouterr().err


def test_frames_from_another_machine_are_found_under_the_image_folder(folder):
    rows = generate(folder, ANNOTATIONS.replace("\n0.png", "\n/srv/frames/0.png"), "--image_dir", folder)
    assert len(rows) == 9


def test_own_templates_use_any_column(folder):
    (folder / "t.yaml").write_text('questions: [{category: blood, question: "Is the {site} bleeding?", answer: yes}]')
    annotations = "image,video,site\n0.png,A,liver\n1.png,A,\n"
    assert generate(folder, annotations, "--templates", folder / "t.yaml") == [("A", "Is the liver bleeding?", "yes")]


@pytest.mark.parametrize(
    ("annotations", "templates", "message"),
    [
        (ANNOTATIONS.replace("0,7", "700"), None, "row 4: the box (700; 700; 0,2; 0,2) is not in fractions"),
        (ANNOTATIONS.replace("1.png", "gone.png"), None, "gone.png: no such file"),
        ("image,weather\n0.png,fine\n", None, "no template fits"),
        (ANNOTATIONS, "questions: [", "not valid YAML"),
        pytest.param(ANNOTATIONS, "questions: " + "[" * 600 + "]" * 600, "nested too deeply", id="nested"),
        (ANNOTATIONS.replace("closure", "#N/A"), None, "row 5: the phase is the spreadsheet error #N/A"),
        (ANNOTATIONS, "- question: a", "expected a list `questions`"),
        (ANNOTATIONS, "questions: [{category: a, question: b, answer: {phase}}]", "template 1: expected text"),
        (ANNOTATIONS, "questions: [{category: a, question: b}]", "template 1: the keys are"),
        (ANNOTATIONS, 'questions: [{category: a, question: b, answer: "{phase"}]', "template 1: braces"),
    ],
)
def test_mistakes_are_named(folder, capsys, annotations, templates, message):
    (folder / "t.yaml").write_text(templates or "")
    with pytest.raises(SystemExit, match="2"):
        generate(folder, annotations, *(["--templates", folder / "t.yaml"] if templates else []))
    assert message in capsys.readouterr().err


def test_cholect50_becomes_a_dataset_split_by_video(real_data, tmp_path):
    main(["generate", str(real_data / "cholect50" / "annotations.csv"), "--output_dir", str(tmp_path)])
    splits = load_splits(DataArguments(str(tmp_path)))
    assert splits.rows["image"].nunique() == 1128
    assert [len(split.unique("group")) for split in splits.table.values()] == [3, 1, 1]
    assert set(splits.table["train"]["category"][:]) == {
        "phase",
        "instrument",
        "quantity",
        "position",
        "operation note",
    }


def test_a_full_disk_keeps_the_earlier_table(folder, monkeypatch):
    generate(folder, ANNOTATIONS)
    earlier = (folder / "out" / "questions.jsonl").read_bytes()
    monkeypatch.setattr("os.fdopen", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
    with pytest.raises(SystemExit, match="2"):
        generate(folder, ANNOTATIONS.replace("hook", "clipper"), "--overwrite_output_dir")
    assert [file.read_bytes() for file in (folder / "out").iterdir()] == [earlier]
