"""A wide, shallow path beside Q2ATransformer's fusion, on the pooled vectors of the image and the question."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..configuration.q2atransformer import Q2ATransformerConfig
from .backbones import learns_statistics


class Standardize(nn.BatchNorm1d):
    """Scales each feature by its mean and variance over all batches so far, in training too: no batch is special."""

    def __init__(self, width: int, norm: float) -> None:
        super().__init__(width, momentum=None, affine=False)
        self.scale = norm / width**0.5

    def forward(self, features: Tensor, learn: bool = False) -> Tensor:
        if learn and len(features) > 1:
            super().forward(features.detach().to(self.running_mean))
        return F.batch_norm(features, self.running_mean, self.running_var, eps=self.eps) * self.scale


class ProductOutput(NamedTuple):
    correction: Tensor  # [questions, hidden_size], for the fusion's pooled vector
    product: Tensor  # [questions, 2 × product_size]
    image: Tensor  # [questions, image width], standardised


class Product(nn.Module):
    """Low-rank bilinear pooling (Kim et al., 2017), beside a layer that reads the question alone."""

    def __init__(self, config: Q2ATransformerConfig, question_width: int, image_width: int, size: int) -> None:
        super().__init__()
        self.standardize, self.offset = Standardize(image_width, config.product_image_norm), config.product_image_offset
        self.question, self.image = nn.Linear(question_width, 2 * size), nn.Linear(image_width, size)
        self.question_dropout, self.dropout = nn.Dropout(config.dropout), nn.Dropout(config.product_dropout)
        self.output = nn.Linear(2 * size, config.hidden_size)  # starts at random, as the recipes were measured

    def forward(self, question: Tensor, image: Tensor) -> ProductOutput:
        image = self.standardize(image, learn=self.training and learns_statistics(self))
        factor, alone = self.question(self.question_dropout(F.layer_norm(question, question.shape[1:]))).chunk(2, 1)
        product = self.dropout(torch.cat([factor * (self.image(image) + self.offset), F.gelu(alone)], dim=1))
        return ProductOutput(self.output(product), product, image)
