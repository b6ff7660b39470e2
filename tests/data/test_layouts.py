import stat
from pathlib import Path

import datasets
import numpy as np
import pytest
from datasets import ClassLabel, Dataset, DatasetDict

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import load_splits, read_dataset
from clinvqa.data.readers.image_sets import list_images
from clinvqa.data.readers.phantom import lesion_boxes
from clinvqa.processing.images import read_image


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def embedded(folder, indices):
    """Two questions on each image, whose bytes stand in every row as on the Hub."""
    images = [{"bytes": (folder / f"{index}.png").read_bytes(), "path": None} for index in indices] * 2
    rows = {"image": images, "question": ["Normal?"] * len(images), "answer": ["yes"] * len(images)}
    return Dataset.from_dict(rows).cast_column("image", datasets.Image())


@pytest.mark.parametrize(
    ("questions", "image", "held_out"),
    [
        ("QA/video_{0:02}/00001.txt", "images/video_{0:02}/00001.png", {"video_02", "video_06"}),
        ("qa-classification/video_{0:02}/00001.txt", "images/video_{0:02}/00001.png", {"video_02", "video_06"}),
        ("seq_{0}/vqa/Classification/frame000_QA.txt", "seq_{0}/left_frames/frame000.png", {"seq_1", "seq_5"}),
        ("seq_{0}/vqa/Classification/frame000_QA.txt", "seq_{0}/left_fr/frame000.png", {"seq_1", "seq_5"}),
    ],
)
def test_surgical_layouts_hold_out_the_published_videos(tmp_path, draw, questions, image, held_out):
    for video in range(1, 7):
        draw(tmp_path / image.format(video), video)
        write(tmp_path / questions.format(video), "What phase?|sellar\r\n\r\nWhich tool?|no_visible_instrument\r\n")
    table = load_splits(DataArguments(str(tmp_path))).table
    assert table.num_rows == {"train": 6, "validation": 2, "test": 4}
    assert set(table["test"]["group"]) == held_out
    assert table["test"]["answers"][:2] == [["sellar"], ["no_visible_instrument"]]

    write(tmp_path / questions.format(3), "What phase?|sellar\nWhich tool?\n")
    with pytest.raises(InputError, match=r"txt, row 2: expected question\|answer"):
        load_splits(DataArguments(str(tmp_path)))


def test_pitvqa_uses_the_authors_crops_once_they_are_made(tmp_path, draw):
    write(tmp_path / "QA" / "video_01" / "00001.txt", "What phase?|sellar")
    (tmp_path / "preprocessed_images").mkdir()
    for frames in ("images", "preprocessed_images"):
        frame = draw(tmp_path / frames / "video_01" / "00001.png", 0)
        assert read_dataset(DataArguments(str(tmp_path)))["train"][0]["image"] == str(frame)
    with pytest.raises(InputError, match="--answer_column: PitVQA has no columns to choose from"):
        read_dataset(DataArguments(str(tmp_path), answer_column="phase"))


def test_vqa_med_2020_joins_its_test_answers_by_image(tmp_path, draw):
    sets, test = tmp_path / "VQA-Med-2020-Task1-VQAnswering-TrainVal-Sets", tmp_path / "Task1-TestSet"
    for seed, (part, pairs) in enumerate({"Train": "pairs", "Val": "Pairs"}.items()):
        draw(sets / part / f"VQAnswering_2020_{part}_images" / f"s{seed}.jpg", seed)
        write(sets / part / f"VQAnswering_2020_{part}_QA_{pairs}.txt", f"s{seed}|what is abnormal?|cyst\n")
    for seed in (2, 3):
        draw(test / "Task1-2020-VQAnswering-Test-Images" / f"s{seed}.jpg", seed)
    write(test / "VQAMed2020-Task1-VQAnswering-Test-Questions.txt", "s2|what?\ns3|normal?\n")
    write(tmp_path / "VQAMed2020-Task1-VQAnswering-Test-ReferenceAnswers.txt", "s3|yes\ns2| mass#tumour (left)\n")
    splits = load_splits(DataArguments(str(tmp_path)))
    assert splits.table.num_rows == {"train": 1, "validation": 1, "test": 2}
    assert splits["test"]["answers"].tolist() == [["mass", "tumour (left)"], ["yes"]]


def test_vqa_med_test_answers_accept_alternatives_and_optional_parts(tmp_path, draw):
    draw(tmp_path / "Test" / "VQAMed2019_Test_Images" / "a.jpg", 0)
    write(tmp_path / "Test" / "VQAMed2019_Test_Questions_w_Ref_Answers.txt", 'a|organ|"what?|(left) hip#pelvis\n')
    [row] = load_splits(DataArguments(str(tmp_path)), for_training=False).table["test"]
    assert row["answers"] == ["(left) hip", "left hip", "hip", "pelvis"]
    assert (row["question"], row["category"]) == ('"what?', "organ")


@pytest.mark.parametrize("form", ["save_to_disk", "parquet", "hub"])
def test_embedded_images_are_stored_once_and_privately(folder, monkeypatch, form):
    parts = DatasetDict(train=embedded(folder, range(9)), test=embedded(folder, [0, 11]))
    name = str(folder / "saved")
    if form == "save_to_disk":
        parts.save_to_disk(name)
    else:
        for split, part in parts.items():
            part.to_parquet(f"{name}/data/{split}-00000-of-00001.parquet")
    if form == "hub":  # the real loader, on a local copy of a repository
        repositories, load = {"flaviagiammarino/path-vqa": name}, datasets.load_dataset
        monkeypatch.setattr(datasets, "load_dataset", lambda id, *rest, **kw: load(repositories[id], *rest, **kw))
        monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
        name = "path-vqa"

    splits = load_splits(DataArguments(name, cache_dir=str(folder / "cache")))
    assert splits.table.num_rows == {"train": 16, "validation": 2, "test": 4}
    assert splits.source.hub_id == ("flaviagiammarino/path-vqa" if form == "hub" else None)
    assert "/" not in splits.source.name
    assert read_image(splits.table["test"][1]["image"]) == read_image(folder / "11.png")
    assert len(list((folder / "cache" / "images").iterdir())) == 10
    assert stat.S_IMODE((folder / "cache" / "images").stat().st_mode) == 0o700


def test_a_subset_column_beside_named_splits_is_no_split(folder):
    parts = DatasetDict({name: embedded(folder, [at]) for at, name in enumerate(("train", "validation", "test"))})
    parts.map(lambda _: {"subset": "chest"}).save_to_disk(folder / "saved")
    assert load_splits(DataArguments(str(folder / "saved"))).table.num_rows == parts.num_rows


def test_a_subset_column_that_names_splits_holds_its_rows_out(folder):
    train = embedded(folder, [0, 1]).add_column("subset", ["train", "Test"] * 2)
    DatasetDict(train=train, validation=embedded(folder, [2])).save_to_disk(folder / "saved")
    assert read_dataset(DataArguments(str(folder / "saved"))).num_rows == {"train": 2, "validation": 2, "test": 2}


def test_class_labels_are_read_by_name(folder):
    embedded(folder, [0]).cast_column("answer", ClassLabel(names=["no", "yes"])).save_to_disk(folder / "saved")
    assert read_dataset(DataArguments(str(folder / "saved")))["train"][0]["answers"] == ["yes"]


@pytest.mark.parametrize("name", ["vqa-radd", "data/gone.csv", "/no/such/folder"])
def test_a_mistyped_dataset_is_named(name):
    with pytest.raises(InputError, match=f"{name}: no such file or folder"):
        read_dataset(DataArguments(name))


def test_phantom_answers_are_in_the_pixels():
    splits, boxes = load_splits(DataArguments()), lesion_boxes()
    assert splits.rows["digest"].nunique() == 400
    rows = splits.table["test"].to_list()
    assert {row["image"] for row in rows if row["category"] == "lesion"} == {row["image"] for row in rows} & set(boxes)
    for row in rows:
        if row["category"] == "lesion":
            left, top, right, bottom = (round(edge * 224) for edge in boxes[row["image"]])
            level = np.asarray(read_image(row["image"]))[top + 8 : bottom - 8, left + 8 : right - 8].mean()
            facts = {"yes": True, "left": right < 112, "right": left > 112, "bright": level > 220, "dark": level < 30}
            assert facts[row["answers"][0]]


def test_list_images_finds_each_distinct_image(folder, draw):
    draw(folder / "deep" / "er" / "new.TIF", 50)
    draw(folder / "deep" / "copy.bmp", 3)
    write(folder / "notes.txt", "no image")
    images = list_images(str(folder))
    assert len(images) == 13
    assert "new.TIF" in {Path(image).name for image in images}

    write(folder / "broken.jpg", "no image")
    with pytest.raises(InputError, match=r"broken\.jpg"):
        list_images(str(folder))
    assert list_images(str(folder), skip_bad_images=True) == images

    embedded(folder, range(3)).save_to_disk(folder / "saved")
    assert len(list_images(str(folder / "saved"))) == 3
