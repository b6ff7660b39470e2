"""Q2ATransformer: Improving Medical VQA via an Answer Querying Decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import initialization as init

from ..configuration.q2atransformer import Q2ATransformerConfig
from .answer_heads import DecoderHead, LinearHead, ShortlistHead
from .base import Questions, VQAModel, VQAOutput
from .fusion import BAN, CMAN, SAN, Fused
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
        if config.head == "decoder" and config.shortlist_size is None:
            self.product, self.head = None, DecoderHead(config)
        else:
            image_width = self.image_encoder.width * (1 + self.image_encoder.inner_layers)
            size = config.product_size or 0
            self.product = Product(config, self.question_encoder.width, image_width, size) if size else None
            pooled_width = width + image_width * config.image_shortcut + 2 * size * config.product_shortcut
            self.head = (LinearHead if config.head == "linear" else ShortlistHead)(config, pooled_width)
        self.post_init()

    def answer_scorer(self) -> nn.Linear | None:
        return self.head.scorer if isinstance(self.head, LinearHead | ShortlistHead) else None

    def classify(self, words: Tensor, questions: Questions, labels: Tensor | None) -> VQAOutput:
        tokens, inner = questions.images.tensor_split([questions.images.shape[1] - self.image_encoder.inner_layers], 1)
        image = self.image_projection(tokens)  # [images, 1 + regions, width]
        image = image[:, 1:] if self.positions is None else image + self.positions.weight
        fused = self.fusion(
            image.index_select(0, questions.image_index),
            self.question_projection(words),
            questions.mask,
            questions.maps,
        )
        whole = torch.cat([F.layer_norm(tokens[:, 0] + tokens[:, 1:].mean(1), tokens.shape[2:]), inner.flatten(1)], 1)
        fused = self.widen(fused, masked_mean(words, questions.mask), whole.index_select(0, questions.image_index))
        logits, training_logits, attention = self.head(fused, labels, questions.maps is not None)
        attention = None if attention is None else attention[..., : image.shape[1]]
        return self.output(logits, questions, labels, training_logits, attention)

    def widen(self, fused: Fused, question: Tensor, image: Tensor) -> Fused:
        """Adds to what the linear scorer reads, since the fusion forgets what sets one image apart from its like."""
        parts = [fused.pooled]
        if self.product is not None:
            correction, product, image = self.product(question, image)
            parts = [fused.pooled + correction] + [product] * self.config.product_shortcut
        return fused._replace(pooled=torch.cat(parts + [image] * self.config.image_shortcut, dim=1))

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, Product):  # or every new image would get noise of its own
            init.zeros_(module.output.weight)
