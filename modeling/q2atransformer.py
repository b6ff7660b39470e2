"""Q2ATransformer: Improving Medical VQA via an Answer Querying Decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..configuration.q2atransformer import Q2ATransformerConfig
from .answer_heads import CorrectedHead, DecoderHead, LinearHead, ShortlistHead
from .base import VQAModel
from .batch import Prediction, Questions
from .fusion import BAN, CMAN, SAN
from .image_encoder import ImageFeatures
from .layers import masked_mean, projection
from .product import Product
from .question_encoders import TransformerEncoder


class Q2ATransformerForVQA(VQAModel):
    config: Q2ATransformerConfig
    head: nn.Module
    product: Product | None

    def __init__(self, config: Q2ATransformerConfig) -> None:
        super().__init__(config, config.num_inner_layers or 0)
        width, depth = config.hidden_size, config.num_fusion_layers
        self.question_encoder = TransformerEncoder(config.text_config)
        self.question_projection = projection(self.question_encoder.width, width)
        self.image_projection = nn.Linear(self.image_encoder.width, width)
        self.positions = None if config.grid_size is None else nn.Embedding(1 + config.grid_size**2, width)
        if config.fusion == "cman":
            heads, intermediate_size = config.num_fusion_heads, config.fusion_intermediate_size
            self.fusion: nn.Module = CMAN(width, depth, heads, intermediate_size, config.dropout)
        else:
            self.fusion = (SAN if config.fusion == "san" else BAN)(width, depth, config.dropout)
        image_width = self.image_encoder.width * (1 + self.image_encoder.inner_layers)
        self.product, pooled_width = None, width
        if config.product_size is not None:
            self.product = Product(config, self.question_encoder.width, image_width, config.product_size)
            if config.product_shortcut:
                pooled_width += 2 * config.product_size
        if config.image_shortcut:
            pooled_width += image_width
        self.head = build_head(config, pooled_width)
        self.post_init()

    def answer_scorer(self) -> nn.Linear | None:
        return getattr(self.head, "scorer", None)  # the paper's decoder has none

    def compute_logits(self, words: Tensor, questions: Questions, labels: Tensor | None) -> Prediction:
        if self.positions is None:
            image = self.image_projection(questions.images.tokens)[:, 1:]  # [images, regions, width]
        else:
            image = self.image_projection(questions.images.tokens) + self.positions.weight
        fused = self.fusion(questions.for_each(image), self.question_projection(words), questions.mask, questions.maps)
        if self.config.reads_pooled_image:
            fused = fused._replace(pooled=self.scorer_input(fused.pooled, words, questions))
        logits, training_logits, attention = self.head(fused, labels, questions.maps is not None)
        if attention is not None:
            attention = attention[..., : image.shape[1]]
        return Prediction(logits, fused.tokens, training_logits, attention)

    def scorer_input(self, pooled: Tensor, words: Tensor, questions: Questions) -> Tensor:
        """What the linear scorer reads: the fusion's vector alone forgets what sets one image apart from its like."""
        image, parts = questions.for_each(whole_image(questions.images)), [pooled]
        if self.product is not None:
            correction, product, image = self.product(masked_mean(words, questions.mask), image)
            parts = [pooled + correction]
            if self.config.product_shortcut:
                parts.append(product)
        if self.config.image_shortcut:
            parts.append(image)
        return torch.cat(parts, dim=1)


def build_head(config: Q2ATransformerConfig, pooled_width: int) -> nn.Module:
    if config.head == "linear":
        return LinearHead(config, pooled_width)
    if config.shortlist_size is not None:
        return ShortlistHead(config, pooled_width, config.shortlist_size)
    if config.reads_pooled_image:
        return CorrectedHead(config, pooled_width)
    return DecoderHead(config)


def whole_image(images: ImageFeatures) -> Tensor:
    """One vector for each image, [images, (1 + inner layers) × width]."""
    top = F.layer_norm(images.pooled + images.regions.mean(1), images.pooled.shape[1:])
    return torch.cat([top, images.inner.flatten(1)], dim=1)
