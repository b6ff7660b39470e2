"""Q2ATransformer: Improving Medical VQA via an Answer Querying Decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..configuration.q2atransformer import Q2ATransformerConfig
from .answer_heads import DecoderHead, LinearHead, ShortlistHead
from .base import Questions, VQAModel, VQAOutput
from .fusion import BAN, CMAN, SAN
from .layers import projection
from .question_encoders import TransformerEncoder


class Q2ATransformerForVQA(VQAModel):
    config: Q2ATransformerConfig

    def __init__(self, config: Q2ATransformerConfig) -> None:
        super().__init__(config)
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
            self.head: nn.Module = DecoderHead(config)
        else:
            pooled_width = width + self.image_encoder.width * config.image_shortcut
            self.head = (LinearHead if config.head == "linear" else ShortlistHead)(config, pooled_width)
        self.post_init()

    def classify(self, words: Tensor, questions: Questions, labels: Tensor | None) -> VQAOutput:
        image = self.image_projection(questions.images)  # [images, 1 + regions, width]
        image = image[:, 1:] if self.positions is None else image + self.positions.weight
        words = self.question_projection(words)  # [questions, words, width]
        fused = self.fusion(image.index_select(0, questions.image_index), words, questions.mask, questions.maps)
        if self.config.image_shortcut:  # the fusion forgets what sets apart the one or two images of a rare answer
            whole = F.layer_norm(questions.images[:, 0] + questions.images[:, 1:].mean(1), [self.image_encoder.width])
            fused = fused._replace(
                pooled=torch.cat([fused.pooled, whole.index_select(0, questions.image_index)], dim=1)
            )
        logits, training_logits, attention = self.head(fused, labels, questions.maps is not None)
        attention = None if attention is None else attention[..., : image.shape[1]]
        return self.output(logits, questions, labels, training_logits, attention)
