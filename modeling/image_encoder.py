from copy import deepcopy
from inspect import signature
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedConfig

from ..configuration.errors import InputError
from .backbones import build_backbone, layers_of, set_mode


class ImageFeatures(NamedTuple):
    """The parts of the one tensor that `ImageEncoder` gives, and that caches store."""

    tokens: Tensor  # [images, 1 + side², width]: the pooled vector, then the regions
    inner: Tensor  # [images, inner layers, width]
    untuned: Tensor  # [images, width]: the pooled vector that the backbone gave before it was tuned

    @property
    def pooled(self) -> Tensor:
        return self.tokens[:, 0]

    @property
    def regions(self) -> Tensor:
        return self.tokens[:, 1:]


class ImageEncoder(nn.Module):
    """Gives every backbone one output, [images, 1 + side², width]: a pooled vector, then the map row by row.

    `grid_size` averages the map down to that side. At 0, only the pooled vector is left. With `inner_layers`,
    the mean of each of that many evenly spaced layers follows the map. A `reference` adds its pooled vector last.
    """

    def __init__(self, config: PreTrainedConfig, grid_size: int | None, inner_layers: int = 0) -> None:
        super().__init__()
        self.grid_size, self.inner_layers = grid_size, inner_layers
        self.backbone = build_backbone(config)
        self.options = {"output_hidden_states": True} if inner_layers else {}
        self.reference: ImageEncoder | None = None  # the backbone before tuning, which still knows what is no scan
        self.width: int
        if config.model_type == "timm_wrapper":
            if inner_layers:
                raise InputError("num_inner_layers needs an image backbone from transformers, not from timm.")
            network = self.backbone.timm_model
            if grid_size != 0 and hasattr(network, "pre_logits"):
                network.pre_logits = nn.Identity()  # VGG's dense layers, which have no map
            self.width = network.head_hidden_size if grid_size == 0 else network.num_features
        else:
            self.width = config.hidden_sizes[-1] if hasattr(config, "hidden_sizes") else config.hidden_size
            if "interpolate_pos_encoding" in signature(self.backbone.forward).parameters:
                self.options["interpolate_pos_encoding"] = True

    def forward(self, pixel_values: Tensor) -> Tensor:
        patch = getattr(self.backbone.config, "patch_size", 1)
        if isinstance(patch, int) and pixel_values.shape[-1] % patch:
            raise InputError(f"image_size must be a multiple of {patch} for this backbone, or the images lose an edge.")
        set_mode(self.backbone, self.training and len(pixel_values) > 1)  # batch norm cannot train on one image
        options = self.options if self.reference is None else self.options | {"output_hidden_states": True}
        output = self.backbone(pixel_values=pixel_values.to(self.backbone.dtype), **options)
        leading, grid = self.split(output.last_hidden_state)
        pooled = getattr(output, "pooler_output", None)
        if pooled is None or self.backbone.config.model_type == "blip_vision_model":  # BLIP's text half reads it raw
            pooled = leading[:, 0] if leading.shape[1] else grid.mean((2, 3))
        parts = [pooled.flatten(1)[:, None]]
        if self.grid_size != 0:
            parts.append((average_down(grid, self.grid_size) if self.grid_size else grid).flatten(2).mT)
        if self.inner_layers:
            depths = np.linspace(0, len(output.hidden_states) - 1, self.inner_layers + 2)[1:-1]
            parts += [self.layer_mean(output.hidden_states[round(depth)]) for depth in depths]
        if self.reference is not None:
            with torch.no_grad():
                parts.append(self.untuned_vector(self.reference.eval(), pixel_values, output)[:, None])
        return torch.cat(parts, dim=1)

    def untuned_vector(self, reference: "ImageEncoder", pixel_values: Tensor, output: Any) -> Tensor:
        layers = layers_of(reference.backbone)
        if len(layers) == len(layers_of(self.backbone)):
            return reference(pixel_values)[:, 0]
        # It has only the tuned layers. They start from the frozen ones' output, where every fourth patch is enough.
        leading, grid = self.split(output.hidden_states[-len(layers) - 1])
        hidden = torch.cat([leading, grid[..., ::2, ::2].flatten(2).mT], dim=1)
        for layer in layers:
            hidden = layer(hidden)
        return reference.backbone.layernorm(hidden[:, 0])

    def new_reference(self, layers: int) -> "ImageEncoder":
        """An encoder with random weights for this one's top `layers`, or for all of them at -1."""
        config = deepcopy(self.backbone.config)
        if layers > 0:
            config.num_hidden_layers = layers
        return ImageEncoder(config, self.grid_size)

    def unpack(self, features: Tensor) -> ImageFeatures:
        own, untuned = (features, features[:, 0]) if self.reference is None else (features[:, :-1], features[:, -1])
        first_inner = own.shape[1] - self.inner_layers
        return ImageFeatures(own[:, :first_inner], own[:, first_inner:], untuned)

    def layer_mean(self, hidden: Tensor) -> Tensor:
        """[images, 1, width]. The early stages of Swin and ResNet are narrower, and are padded with zeros."""
        cells = self.split(hidden)[1].flatten(2).mT
        return F.pad(F.layer_norm(cells, cells.shape[2:]).mean(1, keepdim=True), (0, self.width - cells.shape[2]))

    def split(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """A layer's output as its class and register tokens [images, n, width] and its map [images, width, h, w]."""
        if hidden.ndim == 4:
            channels_last = getattr(getattr(self.backbone, "timm_model", None), "output_fmt", None) == "NHWC"
            grid = hidden.permute(0, 3, 1, 2) if channels_last else hidden
            return grid.flatten(2).mT[:, :0], grid
        side = isqrt(hidden.shape[1])
        return hidden[:, : -(side**2)], hidden[:, -(side**2) :].mT.unflatten(2, (side, side))


def average_down(grid: Tensor, side: int) -> Tensor:
    """Adaptive average pooling, which Apple's MPS has only for sizes that divide."""
    height, width = grid.shape[2:]
    if height % side == 0 and width % side == 0:
        return F.adaptive_avg_pool2d(grid, side)
    rows, columns = (F.adaptive_avg_pool1d(torch.eye(size, device="cpu"), side).to(grid) for size in (height, width))
    return rows.T @ grid @ columns
