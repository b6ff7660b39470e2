from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch.utils.data import Dataset, Sampler

from clinvqa.features.batches import Example


@dataclass
class TrainingSet(Dataset):
    """Examples by (row, view). Each epoch's order and views follow from the seed alone, so a run can be resumed."""

    examples: Sequence[Example]
    views: int | None = 0  # how many augmented views an image has; None for a fresh one in every epoch
    run_length: int = 1  # up to this many questions on one image follow each other, and so share its encoding

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, key: tuple[int, int]) -> Example:
        return self.examples[key[0]]._replace(view=key[1])

    def in_every_view(self) -> Iterator[Example]:
        return (example._replace(view=view) for view in range(1 + (self.views or 0)) for example in self.examples)


class EpochSampler(Sampler):
    def __init__(self, dataset: TrainingSet, seed: int) -> None:
        self.dataset, self.seed, self.epoch = dataset, seed, 0
        self.images = pd.factorize(pd.Series([example.image for example in dataset.examples]))[0]

    def __len__(self) -> int:
        return len(self.dataset)

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[tuple[int, int]]:
        random = np.random.default_rng([self.seed, self.epoch])
        rows = random.permutation(len(self))
        images = self.images[rows]
        turn = pd.Series(images).groupby(images).cumcount().to_numpy() // self.dataset.run_length
        runs = pd.factorize(images * len(self) + turn)[0]
        order = np.argsort(random.permutation(len(self))[runs], kind="stable")
        if self.dataset.views is None:
            views = np.full(len(self), 1 + random.integers(2**31))
        else:
            views = random.integers(1 + self.dataset.views, size=len(self))[runs]
        return zip(rows[order].tolist(), views[order].tolist(), strict=True)
