"""A wide, shallow path beside Q2ATransformer's fusion, on the pooled vectors of the image and the question."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..configuration.q2atransformer import Q2ATransformerConfig

# Both were chosen on the validation splits of VQA-RAD and VQA-Med 2019.
IMAGE_NORM = 16  # a longer vector is memorised before the questions are understood
IMAGE_OFFSET = 0.5  # what an average image multiplies the question by


class Standardize(nn.BatchNorm1d):
    """Scales each feature by its mean and variance over all batches so far, in training too: no batch is special."""

    def __init__(self, width: int) -> None:
        super().__init__(width, momentum=None, affine=False)

    def forward(self, features: Tensor) -> Tensor:
        if self.training and len(features) > 1:
            super().forward(features.detach().to(self.running_mean))
        standard = F.batch_norm(features, self.running_mean, self.running_var, eps=self.eps)
        return standard * (IMAGE_NORM / self.num_features**0.5)


class Product(nn.Module):
    """Low-rank bilinear pooling (Kim et al., 2017), beside a layer that reads the question alone."""

    def __init__(self, config: Q2ATransformerConfig, question_width: int, image_width: int, size: int) -> None:
        super().__init__()
        self.standardize = Standardize(image_width)
        self.question, self.image = nn.Linear(question_width, 2 * size), nn.Linear(image_width, size)
        self.question_dropout, self.dropout = nn.Dropout(config.dropout), nn.Dropout(config.product_dropout)
        self.output = nn.Linear(2 * size, config.hidden_size)

    def forward(self, question: Tensor, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The product at the fusion's width, the product itself, [questions, 2 × size], and the standardised image."""
        image = self.standardize(image)
        factor, alone = self.question(self.question_dropout(F.layer_norm(question, question.shape[1:]))).chunk(2, 1)
        product = self.dropout(torch.cat([factor * (self.image(image) + IMAGE_OFFSET), F.gelu(alone)], dim=1))
        return self.output(product), product, image
