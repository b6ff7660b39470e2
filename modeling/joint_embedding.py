"""The joint-embedding framework: encode the image and the question apart, fuse them, classify."""

from typing import Any

import torch
from torch import Tensor, nn

from ..configuration.joint_embedding import JointEmbeddingConfig
from .base import VQAModel
from .batch import Prediction, Questions
from .fusion import SAN
from .layers import masked_mean
from .question_encoders import LSTMEncoder, TransformerEncoder


class Concatenation(nn.Module):
    def __init__(self, image_width: int, question_width: int, config: JointEmbeddingConfig) -> None:
        super().__init__()
        # Pretrained features come at any scale, and the larger would drown the other.
        self.image_norm, self.question_norm = nn.LayerNorm(image_width), nn.LayerNorm(question_width)
        self.width = image_width + question_width

    def forward(self, question: Tensor, questions: Questions) -> Tensor:
        image = questions.for_each(self.image_norm(questions.images.pooled))
        return torch.cat([image, self.question_norm(question)], dim=1)


class StackedAttention(nn.Module):
    def __init__(self, image_width: int, question_width: int, config: JointEmbeddingConfig) -> None:
        super().__init__()
        self.width = config.hidden_size
        self.image_projection, self.question_projection = (
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, self.width), nn.Tanh())
            for width in (image_width, question_width)
        )
        self.san = SAN(self.width, config.num_fusion_layers, config.dropout)

    def forward(self, question: Tensor, questions: Questions) -> Tensor:
        regions = questions.for_each(self.image_projection(questions.images.regions))
        return self.san(
            regions, self.question_projection(question)[:, None], questions.mask[:, :1], questions.maps
        ).pooled


class JointEmbeddingForVQA(VQAModel):
    config: JointEmbeddingConfig

    def __init__(self, config: JointEmbeddingConfig) -> None:
        super().__init__(config)
        if config.question_encoder == "lstm":
            self.question_encoder = LSTMEncoder(config.vocab_size, config.word_vector_size, config.hidden_size)
        else:
            self.question_encoder = TransformerEncoder(config.text_config)
        fusion = Concatenation if config.fusion == "concat" else StackedAttention
        self.fusion = fusion(self.image_encoder.width, self.question_encoder.width, config)
        self.dense = nn.Sequential(
            nn.Linear(self.fusion.width, config.hidden_size), nn.ReLU(), nn.Dropout(config.dropout)
        )
        self.scorer = nn.Linear(config.hidden_size, config.num_labels)
        self.post_init()

    def answer_scorer(self) -> nn.Linear:
        return self.scorer

    def compute_logits(self, words: Tensor, questions: Questions, labels: Tensor | None) -> Prediction:
        if self.config.question_encoder == "lstm":
            question = words[torch.arange(words.shape[0]), questions.mask.sum(1) - 1]  # the state after the last word
        else:
            question = masked_mean(words, questions.mask)
        joint = self.dense(self.fusion(question, questions))
        return Prediction(self.scorer(joint), joint[:, None])

    def resize_token_embeddings(self, *args: Any, **kwargs: Any) -> nn.Embedding:
        embeddings = super().resize_token_embeddings(*args, **kwargs)
        if self.config.question_encoder == "lstm":  # transformers records the new size in `text_config` only
            self.config.vocab_size = embeddings.num_embeddings
        return embeddings
