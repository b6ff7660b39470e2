import shutil
from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import load_splits
from clinvqa.data.splits import folds, random_splits


def assert_apart(table, key):
    assert list(table) == ["train", "validation", "test"]
    for one, other in combinations(table.values(), 2):
        assert not {key(row) for row in one} & {key(row) for row in other}


def number_of(row):
    return int(Path(row["image"]).stem.removeprefix("copy"))


def grouped(sizes):
    groups = [f"video {index}" for index, size in enumerate(sizes) for _ in range(size)]
    return pd.DataFrame({"group": groups, "id": range(len(groups))})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("split_by", "per_group"), [(None, 2), ("Site", 4)])
def test_splits_keep_patients_or_a_named_column_together(folder, split_by, per_group, seed):
    lines = [f"{index}.png,?,a,{index // 2},{index // 4}" for index in range(12)]
    (folder / "t.csv").write_text("\n".join(["image,question,answer,PatientID,site", *lines]))
    table = load_splits(DataArguments(str(folder / "t.csv"), split_by=split_by, split_seed=seed)).table
    assert_apart(table, lambda row: number_of(row) // per_group)


def test_cutting_by_image_goes_by_content_and_seed(folder):
    lines = ["image,question,answer,split"]
    for index in range(12):
        shutil.copy(folder / f"{index}.png", folder / f"copy{index}.png")
        lines += [f"{index}.png,?,a,train", f"copy{index}.png,?,a,test"]
    (folder / "t.csv").write_text("\n".join(lines))

    def cut(seed, **options):
        table = load_splits(DataArguments(str(folder / "t.csv"), split_by="image", split_seed=seed), **options).table
        assert_apart(table, number_of)
        return table["test"].to_list()

    assert cut(0) == cut(0, for_training=False) != cut(1)


def test_split_by_names_what_the_dataset_has():
    with pytest.raises(InputError, match='--split_by: phantom has no column "patient"'):
        load_splits(DataArguments("phantom", split_by="patient"))


@given(st.lists(st.integers(1, 30), min_size=5, max_size=12), st.integers(3, 5), st.integers(0, 9))
def test_folds_test_each_row_once_and_cut_no_group(sizes, n, seed):
    tested = []
    for fold in folds(grouped(sizes), n, seed):
        assert set(fold["split"]) == {"train", "validation", "test"}
        assert fold.groupby("group")["split"].nunique().max() == 1
        tested += fold.query("split == 'test'")["id"].tolist()
    assert sorted(tested) == list(range(sum(sizes)))


def test_five_videos_are_held_out_in_turn():
    held_out = [list(set(fold.query("split == 'test'")["group"])) for fold in folds(grouped([3, 50, 4, 5, 6]), 5, 0)]
    assert sorted(held_out) == [[f"video {index}"] for index in range(5)]
    with pytest.raises(InputError, match="6 folds from 5"):
        folds(grouped([1] * 5), 6, 0)


def test_random_splits_are_80_20_by_question():
    first, second = random_splits(grouped([100]), 2, 0)
    assert first["split"].value_counts().to_dict() == {"train": 71, "validation": 9, "test": 20}
    assert not first.equals(second)
