"""Tells an image that is unlike the training images, by its distance from the centres of their clusters."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Familiarity(nn.Module):
    centres: Tensor

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(count, width))

    def forward(self, pooled: Tensor) -> Tensor:
        return distances(pooled, self.centres)


def distances(pooled: Tensor, centres: Tensor) -> Tensor:
    """The cosine distance from each image's pooled vector to the nearest centre."""
    with torch.autocast(pooled.device.type, enabled=False):
        return 1 - (F.normalize(pooled.float(), dim=1) @ F.normalize(centres.float(), dim=1).T).amax(1)
