"""The ways in which tables hold their questions, answers and images."""

import base64
import json
from pathlib import Path

import pandas as pd
import pytest
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import load_splits
from clinvqa.data.readers.corpus import read_corpus


def read(path, content=None, **flags):
    if content is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return read_corpus(DataArguments(str(path), **flags), answers_required=True)


def answers(corpus):
    return [row.fault or "|".join(row.answers) for row in corpus.rows]


def choices(folder, header, *lines, **flags):
    text = "".join(f"0.png,Which?,{line}\n" for line in lines)
    return read(folder / "t.csv", f"image,question,{header}\n{text}", **flags)


@pytest.mark.parametrize(
    ("header", "lines"),
    [
        ("A,B,correct", ["ct,mri,B", "mri,ct,b"]),
        ("A,B,C,answer", ["ct,mri,,(B)", "mri,us,ct,Option C"]),
        ("Choice A,Choice B,Answer", ["A:ct,B:mri,B", " A: ct,B: mri,A. ct"]),
        ("Choice A,Choice B,Answer,Answer_label", ["A:ct,B:mri,mri,B", "A:ct,B:mri,ct,A"]),
        ("option_A,option_B,gt_answer", ["ct,mri,mri", ",,ct"]),
        ("opa,opb,cop", ["ct,mri,1", "ct,mri,0"]),
        ("opa,opb,cop", ["ct,mri,2", "ct,mri,1"]),
        ("option 1,option 2,option 3,label", ["ct,mri,us,2", "ct,mri,us,1"]),
        ("options,answer", ["\"['ct', 'mri']\",B", "['ct' 'mri'],A"]),
        ("choices,answer", ["A) ct B) mri,B", "ct | mri,A"]),
        ("options,answer", ["\"{'B': 'mri', 'A': 'ct'}\",B", '"A. ct, B. mri",A']),
    ],
)
def test_the_chosen_option_is_the_answer(folder, header, lines):
    assert answers(choices(folder, header, *lines)) == ["mri", "ct"]


def test_options_that_look_like_keys(folder):
    assert answers(choices(folder, "A,B,C,answer", "B,A,O,A", "B,A,O,C")) == ["B", "O"]
    assert answers(choices(folder, "A,B,C,answer", "B,A,O,A", "B,A,O,O")) == ["A", "O"]
    assert answers(choices(folder, "A,B,C,answer", "3,1,2,1", "5,7,9,9")) == ["1", "9"]
    assert answers(choices(folder, "A,B,answer", "A. fumigatus,E. coli,A")) == ["A. fumigatus"]
    assert answers(choices(folder, "A,B", "ct,mri", answer_column="A")) == ["ct"]
    assert answers(choices(folder, "a,correct", "B,true")) == ["B"]


@pytest.mark.parametrize(
    ("header", "line", "fault", "mended"),
    [
        ("A,B,answer", "ct,mri,C", "none of the row's options", "ct,mri,B"),
        ("A,B,answer", 'ct,mri,"A, B"', "give one", "ct,mri,B"),
        ("A,B,answer", "ct,mri,A. mri", "the letter of one option and the text of another", "ct,mri,B. mri"),
        ("A,B,C,answer", "ct,mri,us,1", "give their letters or text", "ct,mri,us,mri"),
        ("options,answer", "ct or mri,B", 'write them as "A. first B. second"', "A. ct B. mri,B"),
    ],
)
def test_a_doubtful_choice_is_a_bad_row(folder, header, line, fault, mended):
    assert fault in choices(folder, header, line).rows[0].fault
    assert answers(choices(folder, header, mended)) == ["mri"]


@pytest.mark.parametrize("question", ["Is (A) larger than (B) here?", "Which panel: (A) or (B)?", "Type A. or B.?"])
def test_a_letter_that_names_no_option_is_the_answer(question):
    frame = pd.DataFrame([{"image": "0.png", "question": question, "answer": "A"}])
    assert answers(read_corpus(DataArguments(frame))) == ["A"]


def test_one_slip_does_not_turn_counts_into_places(folder):
    *counts, fault = answers(choices(folder, "A,B,C,answer", "3,1,2,1", "2,3,1,3", "4,5,6,2"))
    assert counts == ["1", "3"]
    assert "none of the row's options" in fault


def test_the_columns_that_were_taken_are_named(folder):
    headings = choices(folder, "A,B,correct", "ct,mri,B").headings
    assert headings == {"image": "image", "question": "question", "answer": "correct", "options": "A, B"}
    with pytest.raises(InputError, match=r'no column "answer" \(name it with --answer_column\)'):
        choices(folder, "A,B,richtig", "ct,mri,B")
    assert answers(choices(folder, "A,B,richtig", "ct,mri,B", answer_column="richtig")) == ["mri"]


@given(st.lists(st.text("xyz é1", min_size=1).map(str.strip).filter(bool), min_size=2, max_size=6), st.data())
def test_any_option_is_found_in_a_list_or_in_the_question(options, data):
    place = data.draw(st.integers(0, len(options) - 1))
    lines = "".join(f"\n{letter}. {text}" for letter, text in zip("ABCDEF", options, strict=False))
    for row in ({"question": "Which?", "options": options}, {"question": f"Vitamin A. Which?{lines}\nGive a letter."}):
        frame = pd.DataFrame([{"image": "0.png", "answer": "ABCDEF"[place], **row}])
        assert answers(read_corpus(DataArguments(frame))) == [options[place]]


def test_each_turn_of_a_conversation_is_a_question(folder):
    def turns(*texts):
        return [{"from": ("human", "gpt")[at % 2], "value": text} for at, text in enumerate(texts)]

    parts = [{"type": "image"}, {"type": "text", "text": "Plane?"}]
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": parts}]
    talks = [
        {"id": 7, "image": "0.png", "conversations": turns("<image>\nOrgan?", "liver", "Which? A. ct B. mri", "B")},
        {"image": ["1.png"], "conversations": [*chat, {"role": "assistant", "content": "axial"}]},
        {"image": "2.png", "conversations": turns("Hello", "Hello")[1:]},
        {"image": ["2.png", "3.png"], "conversations": turns("Same?", "no")},
    ]
    rows = read(folder / "talks.json", talks).rows
    assert [(Path(row.image).name, row.question, *row.answers, row.others["id"]) for row in rows[:3]] == [
        ("0.png", "Organ?", "liver", "7"),
        ("0.png", "Which? A. ct B. mri", "mri", "7"),
        ("1.png", "Plane?", "axial", ""),
    ]
    assert [(row.number, row.fault[:14]) for row in rows[3:]] == [(3, "expected turns"), (4, "2 images are g")]


def votes(*texts):
    return [{"answer": text, "answer_id": at} for at, text in enumerate(texts)]


def test_of_several_peoples_answers_the_commonest_is_trained_on(folder):
    given = [votes("rib fracture", "broken rib"), votes("yes", *["no"] * 9), votes("x", *["CT"] * 3, *["ct scan"] * 6)]
    rows = [{"image_id": 0, "question": "?", "answers": answer} for answer in (*given, [{"text": "no"}])]
    *read_rightly, fault = answers(read(folder / "t.json", {"annotations": rows}))
    assert read_rightly == ["rib fracture|broken rib", "no", "ct scan|CT"]
    assert fault.startswith("the answer is a list, an object")


def test_vqa_v2_joins_questions_and_annotations_by_id(tmp_path, draw):
    for seed, part in enumerate(("train2014", "val2014", "test2015")):
        draw(tmp_path / part / f"COCO_{part}_000000000009.jpg", seed)
        questions = [{"image_id": 9, "question": f"{part} {key}?", "question_id": key} for key in (1, 2)]
        (tmp_path / f"v2_OpenEnded_mscoco_{part}_questions.json").write_text(json.dumps({"questions": questions}))
        if part != "test2015":
            rows = [{"question_id": key, "image_id": 9, "answers": votes(f"{part} {key}")} for key in (2, 1)]
            (tmp_path / f"v2_mscoco_{part}_annotations.json").write_text(json.dumps({"annotations": rows}))
    rows = read(tmp_path).rows
    assert [(row.split, Path(row.image).parent.name, row.question, *row.answers) for row in rows[::2]] == [
        ("test", "test2015", "test2015 1?"),
        ("train", "train2014", "train2014 1?", "train2014 1"),
        ("validation", "val2014", "val2014 1?", "val2014 1"),
    ]
    assert answers(read(tmp_path / "v2_mscoco_val2014_annotations.json")) == ["val2014 1", "val2014 2"]


def test_pipes_without_a_header(folder):
    (folder / "README.txt").write_text("Our questions")
    assert answers(read(folder / "train_pairs.txt", '0|"what?|fracture\n1|image|yes\n2|a|b|c\n')) == [
        "fracture",
        "yes",
        "expected image|question|answer",
    ]
    assert [row.image for row in read(folder).rows[:2]] == [str(folder / "0.png"), str(folder / "1.png")]
    assert answers(read(folder / "train_pairs.txt", "answer|image|question\nyes|0|healthy?\n")) == ["yes"]

    with pytest.raises(InputError, match="add a first row that names the columns"):
        read(folder / "t.csv", "0.png,healthy?,yes\n")
    assert answers(read(folder / "t.csv", "image,question,answer\n0.png,healthy?,yes\n")) == ["yes"]


def test_json_is_read_whichever_way_it_was_written(folder):
    frame = pd.DataFrame({"image": ["0.png", "1.png"], "question": "?", "answer": ["007", "no"]}, index=["x", "y"])
    Dataset.from_pandas(frame).to_json(folder / "lines.json")
    frame.to_json(folder / "columns.json")
    frame.to_json(folder / "index.json", orient="index")
    frame.to_json(folder / "list.jsonl", orient="records", indent=2)
    for name in ("lines.json", "columns.json", "index.json", "list.jsonl"):
        assert answers(read(folder / name)) == ["007", "no"]
    assert answers(read(folder / "wrapped.json", {"path": "v1", "data": frame.to_dict("records")})) == ["007", "no"]
    assert answers(read(folder / "one.json", {"image": "0.png", "question": "?", "answers": votes("no")})) == ["no"]


@pytest.mark.parametrize(("depth", "message"), [(500, "the answer is a list"), (100_000, "nested too deeply")])
def test_deeply_nested_json_is_refused_in_a_line(folder, depth, message):
    (folder / "t.json").write_text('[{"image": "0.png", "question": "?", "answer": ' + "[" * depth + "]" * depth + "}]")
    with pytest.raises(InputError, match=message):
        load_splits(DataArguments(str(folder / "t.json")))


def test_an_image_may_stand_in_its_cell_as_base64(folder, draw):
    content = (folder / "0.png").read_bytes()
    row = {"image": f"data:image/png;base64,{base64.b64encode(content).decode()}", "question": "?", "answer": "no"}
    assert Path(read(folder / "t.json", [row]).rows[0].image).read_bytes() == content


def test_categories_as_the_hub_has_them(folder):
    rows = [
        {"image": "0.png", "question": "?", "answer": ["ct"], "question_categories": c} for c in ("organ", ["plane"])
    ]
    assert [row.category for row in read(folder / "t.json", rows).rows] == ["organ", "plane"]


@pytest.mark.parametrize(
    ("here", "names", "found"),
    [
        (["k.png"], ["/data/upload/7/k.png"], ["k.png"]),
        (["k.png"], ["C:\\Scans\\K.PNG"], ["k.png"]),
        (["k.png"], ["../data/images/k"], ["k.png"]),
        (["k 1.png"], ["s3://bucket/7/k%201.png?v=2"], ["k 1.png"]),
        (["part/k.png"], ["/srv/images/k.png#0", "/srv/images/k.png#1"], ["part/k.png#0", "part/k.png#1"]),
        (["p1/k.png", "p2/k.png"], ["/srv/p2/k.png", "/srv/p1/k.png", "/srv/p3/k.png"], ["p2/k.png", "p1/k.png", None]),
        (["video_02/1.png"], ["/srv/video_01/1.png"], [None]),
        (["ada/k.png"], ["/srv/ada/k.png", "/srv/bob/k.png"], ["ada/k.png", None]),
        (["ada/9.png", "bob/1.png"], ["/srv/bob/9.png"], [None]),
        (["k.png"], ["k.png", "/srv/bob/k.png"], ["k.png", None]),
        (["k.png"], ["/srv/ada/k.png", "/srv/bob/k.png"], [None, None]),
        (["old/k.png", "new/k.png"], ["/srv/k.png"], [None]),
    ],
)
def test_a_path_from_elsewhere_is_found_if_only_one_file_fits(tmp_path, draw, here, names, found):
    root = tmp_path / "here"
    for name in here:
        draw(root / name, 0)
    table = [{"image": name, "question": "?", "answer": "no"} for name in names]
    for row, name in zip(read(tmp_path / "t.json", table, image_dir=str(root)).rows, found, strict=True):
        if name:
            assert (row.image, row.fault) == (str(root / name), "")
        else:
            assert not Path(row.image).exists()


ROW = "image,question,answer\n{},?,no\n"


@pytest.mark.parametrize(
    ("table", "advice", "flags"),
    [
        (ROW.format("/srv/export/0.png"), "--image_dir", {"image_dir": "."}),
        (ROW.format("https://pacs.invalid/0.png"), "--image_dir", {"image_dir": "."}),
        ("image,question,finding\n0.png,?,no\n", "--answer_column", {"answer_column": "finding"}),
        ("image,text,answer\n0.png,?,no\n", "--question_column", {"question_column": "text"}),
        ("scan,question,answer\n0.png,?,no\n", "--image_column", {"image_column": "scan"}),
        ("image,question,answer,split\n0.png,?,no,fold 1\n", "--split_by image", {"split_by": "image"}),
        ("image,question,answer,set,video\n0.png,?,no,x,a\n", "--split_by group", {"split_by": "group"}),
        ("image,question,answer,patient\n0.png,?,no,\n", "--split_by image", {"split_by": "image"}),
        ("image,question,answer,split\n0.png,?,no,test\n", "--split_by image", {"split_by": "image"}),
    ],
)
def test_the_advice_in_an_error_works(folder, monkeypatch, table, advice, flags):
    monkeypatch.chdir(folder)
    header, line = table.splitlines()
    lines = [line.replace("0.png", f"{at}.png").replace(",x,a", f",x,{at}") for at in range(12)]
    (folder / "t.csv").write_text("\n".join([header, *lines]))
    with pytest.raises(InputError, match=advice):
        load_splits(DataArguments("t.csv"))
    assert len(load_splits(DataArguments("t.csv", **flags)).rows) == 12


@pytest.mark.parametrize("headings", ["A_text,B_text", "candidate_a,candidate_b", "option 1 text,option 2 text"])
def test_options_are_found_under_other_headings(folder, headings):
    (folder / "t.csv").write_text(f"image,question,{headings},answer\n0.png,Which?,CT,MRI,B\n1.png,Which?,MRI,CT,A")
    assert [row.answers for row in read_corpus(DataArguments(str(folder / "t.csv"))).rows] == [["MRI"], ["MRI"]]


def test_a_spreadsheets_error_is_known_in_other_languages(folder):
    errors, answers = ["#DIV/0!", "#NAME?", "#BEZUG!", "#NV", "#¡VALOR!", "Err:502", "#####"], ["#", "#2", "#NOF"]
    frame = pd.DataFrame({"image": str(folder / "0.png"), "question": "Which?", "answer": errors + answers})
    assert [row.answers[0] for row in read_corpus(DataArguments(frame)).rows if not row.fault] == answers


def test_a_table_takes_no_configuration_of_the_hub(folder):
    (folder / "t.csv").write_text("image,question,answer\n0.png,Which?,CT")
    with pytest.raises(InputError, match="--dataset_config_name"):
        read_corpus(DataArguments(str(folder / "t.csv"), dataset_config_name="english"))
