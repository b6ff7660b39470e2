"""Cutting splits that keep each group (a patient, video or image) on one side."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from clinvqa.configuration.errors import InputError

TEST_SHARE = 0.15
VALIDATION_SHARE = 0.11
SHARES = {"test": TEST_SHARE, "validation": VALIDATION_SHARE}  # in the order in which they are cut


def hold_out(groups: Sequence[str], share: float, seed: int, keep: int = 1) -> np.ndarray:
    """A mask of whole groups that hold about `share` of the rows. It takes at least one group, and leaves `keep`."""
    sizes = Counter(groups)
    if len(sizes) <= keep:
        raise InputError(
            "too few patients, videos or images to cut training, validation and test splits without a leak; add data"
        )
    order, wanted = _shuffled(sizes, seed), share * len(groups)
    chosen: set[str] = set()
    for group in order[:-1]:
        closer = sizes[group] < 2 * wanted  # to the share, so that one long video cannot swallow the data
        if closer and len(chosen) < len(sizes) - keep:
            chosen.add(group)
            wanted -= sizes[group]
    chosen = chosen or {min(order, key=sizes.__getitem__)}
    return np.array([group in chosen for group in groups])


def move_groups(rows: pd.DataFrame, split: str, seed: int, keep: int = 1) -> pd.DataFrame:
    """The rows, with the usual share of the training groups moved to `split`."""
    training = rows["split"] == "train"
    moved = training.copy()
    moved[training] = hold_out(rows["group"][training].tolist(), SHARES[split], seed, keep)
    return rows.assign(split=rows["split"].mask(moved, split))


def folds(table: pd.DataFrame, n: int, seed: int) -> Iterator[pd.DataFrame]:
    """Grouped k-fold: each group is tested once, and each fold cuts its validation split from its training rows."""
    groups = table["group"].tolist()
    sizes = Counter(groups)
    if not 2 <= n <= len(sizes):
        raise InputError(f"cannot cut {n} folds from {len(sizes)} patients, videos or images; choose 2 to that many")
    fold_of, fold_sizes = {}, np.zeros(n, dtype=int)
    for group in _shuffled(sizes, seed):
        fold_of[group] = smallest = fold_sizes.argmin()
        fold_sizes[smallest] += sizes[group]
    row_folds = np.array([fold_of[group] for group in groups])
    return (_cut(table, groups, row_folds == fold, seed + fold) for fold in range(n))


def random_splits(table: pd.DataFrame, n: int, seed: int) -> Iterator[pd.DataFrame]:
    """`n` random 80/20 splits by question, as in the joint-embedding paper. Images are shared between the sides."""
    questions = [str(index) for index in range(len(table))]
    for repeat in range(seed, seed + n):
        yield _cut(table, questions, hold_out(questions, 0.2, repeat), repeat)


def _cut(table: pd.DataFrame, groups: Sequence[str], test: np.ndarray, seed: int) -> pd.DataFrame:
    rest = np.flatnonzero(~test).tolist()
    validation = np.zeros_like(test)
    validation[rest] = hold_out([groups[index] for index in rest], VALIDATION_SHARE, seed)
    return table.assign(split=np.select([test, validation], ["test", "validation"], "train"))


def _shuffled(sizes: Counter[str], seed: int) -> list[str]:
    order = sorted(sizes)  # so that the order of the rows does not matter
    random.Random(seed).shuffle(order)
    return order
