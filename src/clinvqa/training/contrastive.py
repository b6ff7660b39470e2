"""SimCLR (Chen et al., 2020): two views of one image should be nearer to each other than to any other image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn import functional as F
from transformers import PreTrainedConfig, ViTImageProcessor

from clinvqa.features.augmentation import contrastive_augmentation, seeded
from clinvqa.features.batches import Example
from clinvqa.modeling.image_encoder import ImageEncoder
from clinvqa.processing.images import read_image

PROJECTION_SIZE = 128


class SimCLR(nn.Module):
    def __init__(self, config: PreTrainedConfig, temperature: float) -> None:
        super().__init__()
        self.encoder, self.temperature = ImageEncoder(config, grid_size=0), temperature
        width = self.encoder.width
        self.projection = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, PROJECTION_SIZE))

    def backbones(self) -> dict[str, nn.Module]:
        return {"vision_config": self.encoder.backbone}

    def forward(self, pixel_values: Tensor) -> dict[str, Tensor]:
        """`pixel_values` holds the two views of each image next to each other."""
        return {"loss": nt_xent(self.projection(self.encoder(pixel_values)[:, 0]), self.temperature)}


class Gather(torch.autograd.Function):
    """All processes' rows in order, with a gradient that finds its way back, on every backend."""

    @staticmethod
    def forward(context: Any, rows: Tensor) -> Tensor:
        parts = [torch.empty_like(rows) for _ in range(distributed.get_world_size())]
        distributed.all_gather(parts, rows.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        distributed.all_reduce(total := gradient.clone(memory_format=torch.contiguous_format))
        return total.chunk(distributed.get_world_size())[distributed.get_rank()]


def nt_xent(embeddings: Tensor, temperature: float) -> Tensor:
    """The loss of this process's views, against the views of all processes."""
    with torch.autocast(embeddings.device.type, enabled=False):
        own = every = F.normalize(embeddings.float(), dim=1)
        places = torch.arange(len(own), device=own.device)
        if distributed.is_available() and distributed.is_initialized():
            every, places = Gather.apply(own), places + distributed.get_rank() * len(own)
        similarity = (own @ every.T / temperature).scatter(1, places[:, None], -torch.inf)
        return F.cross_entropy(similarity, places ^ 1)


@dataclass
class ViewPairs:
    """Collates examples into two random views of each one's image."""

    image_processor: ViTImageProcessor

    def __call__(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        size, views = self.image_processor.size["height"], []
        augmentation = contrastive_augmentation(size)
        for example in examples:
            image = read_image(example.image).resize((2 * size, 2 * size), reducing_gap=2)
            views += [seeded(augmentation, image, f"{example.label}/{example.view}/{side}") for side in "ab"]
        return dict(self.image_processor([view.convert("RGB") for view in views], return_tensors="pt"))
