from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from datasets import ClassLabel, Dataset, DatasetDict
from PIL import Image

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import load_splits
from clinvqa.data.readers.corpus import read_corpus
from clinvqa.processing.images import read_image


def rows_of(table, **flags):
    return read_corpus(DataArguments(table, **flags)).rows


def test_images_of_every_kind_give_the_pixels_that_the_pipeline_sees(folder):
    deep = np.random.default_rng(0).integers(0, 4096, (9, 8))
    colour = Image.open(folder / "0.png")
    images = [folder / "0.png", str(folder / "1.png"), (folder / "2.png").read_bytes(), np.asarray(colour), deep / 7]
    images += [colour.convert(mode) for mode in ("1", "L", "LA", "P", "RGBA", "CMYK", "HSV")]
    images += [deep - 1024, *(Image.fromarray(deep.astype(kind)) for kind in (np.uint16, np.int32, np.float32))]
    frame = pd.DataFrame([{"image": image, "question": "Normal?", "answer": "yes"} for image in images])
    for row, image in zip(rows_of(frame), images, strict=True):
        assert read_image(row.image).tobytes() == read_image(image).tobytes()


def test_cells_of_every_type_become_text(folder):
    frame = pd.DataFrame(
        {
            "image": ["0.png", "1.png", "2.png"],
            "question": pd.Categorical(["How many?", "Normal?", None]),
            "answer": [2, np.True_, np.array(["CT", "ct scan"])],
            "Patient ID": [17, 18, np.nan],
            "age": pd.array([61, None, 7], dtype="Int64"),
            "dose": np.float32([0.1, 2, np.nan]),
            "seen": pd.to_datetime(["2020-03-01", None, None]),
            3: ["x" * 5000, [1, 2], None],
        },
        index=[7, 7, "z"],
    ).set_index("image", append=True)
    corpus = read_corpus(DataArguments(frame, image_dir=str(folder)))
    assert [(row.number, Path(row.image).name, row.question, row.answers, row.group) for row in corpus.rows] == [
        (1, "0.png", "How many?", ["2"], "17"),
        (2, "1.png", "Normal?", ["true"], "18"),
        (3, "2.png", "", ["CT", "ct scan"], ""),
    ]
    assert [row.others for row in corpus.rows[:2]] == [
        {"Patient ID": "17", "age": "61", "dose": "0.1", "seen": "2020-03-01", "3": "x" * 199 + "…"},
        {"Patient ID": "18", "age": "", "dose": "2", "seen": ""},
    ]
    assert corpus.headings == {"image": "image", "question": "question", "answer": "answer", "group": "Patient ID"}


def test_a_filtered_and_shuffled_dataset_keeps_each_image_with_its_answer(folder):
    images = [str(folder / f"{index}.png") for index in range(12)]
    columns = {"image": images, "mask": images, "question": ["Which?"] * 12, "answer": list(range(12))}
    dataset = Dataset.from_dict(columns).cast_column("image", datasets.Image()).cast_column("mask", datasets.Image())
    dataset = dataset.cast_column("answer", ClassLabel(names=[f"{index}.png" for index in range(12)]))
    dataset = dataset.filter(lambda answer: answer % 2, input_columns="answer").shuffle(0)
    rows = rows_of(dataset.with_transform(lambda batch: {}))
    assert [row.answers for row in rows] == [[f"{index}.png"] for index in dataset["answer"]]
    assert all(Path(row.image).name == row.answers[0] and not row.others for row in rows)

    parts = DatasetDict(train=dataset.select(range(4)), test=dataset.select([4, 5]))
    assert [row.split for row in rows_of(parts)] == ["train"] * 4 + ["test"] * 2


def test_parts_that_are_no_splits_are_cut_anew_as_advised(folder):
    rows = [
        {"image": str(folder / f"{at}.png"), "question": "?", "answer": "no", "patient": at // 2} for at in range(12)
    ]
    parts = DatasetDict(north=Dataset.from_list(rows[:6]), south=Dataset.from_list(rows[6:]))
    with pytest.raises(InputError, match="pass --split_by group"):
        load_splits(DataArguments(parts))
    assert (
        load_splits(DataArguments(parts, split_by="group")).rows.groupby("other:patient")["split"].nunique().max() == 1
    )


def test_arrays_in_a_dataset_are_images(folder):
    pixels = np.asarray(Image.open(folder / "0.png")) // 2
    [row] = rows_of(Dataset.from_dict({"image": [pixels.tolist()], "question": ["Normal?"], "answer": ["yes"]}))
    assert read_image(row.image).tobytes() == pixels.tobytes()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame[:0], "in-memory table: has no questions"),
        (lambda frame: frame.drop(columns="answer"), 'in-memory table: no column "answer"'),
        (lambda frame: frame.assign(image=[np.zeros((5, 6, 7))]), r"in-memory table, row 1: .* has 5 slices"),
        (lambda frame: frame.assign(split="test"), "in-memory table: has no training split"),
        (lambda frame: frame.to_dict(), "a DataFrame, a Dataset or a DatasetDict, not dict"),
    ],
)
def test_no_message_shows_the_table(folder, change, message):
    frame = pd.DataFrame({"image": [folder / "0.png"], "question": "Normal?", "answer": "yes", "name": "Ada Lovelace"})
    with pytest.raises(InputError, match=message) as caught:
        load_splits(DataArguments(change(frame)))
    assert "Lovelace" not in str(caught.value)
