"""Q2ATransformer's answer heads: a linear classifier, the answer-querying decoder, and the two together.

A head's `labels` are each question's best answer id, or None outside training.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..configuration.q2atransformer import Q2ATransformerConfig
from .fusion import Fused
from .layers import Attention, feed_forward


class Scored(NamedTuple):
    logits: Tensor  # [questions, answers]
    training_logits: Tensor | None = None  # what the loss takes, where that is not `logits`
    attention: Tensor | None = None  # [questions, answers, fused tokens], of the decoder's last layer


class LinearHead(nn.Module):
    def __init__(self, config: Q2ATransformerConfig, pooled_width: int) -> None:
        super().__init__()
        self.scorer = nn.Linear(pooled_width, config.num_labels)

    def forward(self, fused: Fused, labels: Tensor | None, with_attention: bool) -> Scored:
        return Scored(self.scorer(fused.pooled))


class DecoderLayer(nn.Module):
    def __init__(self, config: Q2ATransformerConfig) -> None:
        super().__init__()
        width, heads = config.answer_size, config.num_decoder_heads
        self.self_attention, self.self_norm = Attention(width, heads), nn.LayerNorm(width)
        self.cross_attention, self.cross_norm = Attention(width, heads), nn.LayerNorm(width)
        self.feed_forward = feed_forward(width, config.decoder_intermediate_size)
        self.feed_forward_norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, answers: Tensor, seen: int | None, memory: Tensor, mask: Tensor, maps: list[Tensor] | None
    ) -> Tensor:
        answers = self.self_norm(answers + self.dropout(self.self_attention(answers, answers[:, :seen])))
        answers = self.cross_norm(answers + self.dropout(self.cross_attention(answers, memory, mask, maps)))
        return self.feed_forward_norm(answers + self.dropout(self.feed_forward(answers)))


class DecoderHead(nn.Module):
    """The paper's decoder: every answer's embedding asks the fused features whether it is the right one."""

    def __init__(self, config: Q2ATransformerConfig) -> None:
        super().__init__()
        self.projection = nn.Linear(config.hidden_size, config.answer_size)
        self.embeddings = nn.Embedding(config.num_labels, config.answer_size)
        self.layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.num_decoder_layers))
        self.classifier = nn.Linear(config.answer_size, config.num_labels)  # each answer reads only its own row

    def forward(self, fused: Fused, labels: Tensor | None, with_attention: bool) -> Scored:
        # One row for all questions, so that what the answers compute before they meet a question is computed once.
        every_answer = torch.arange(self.embeddings.num_embeddings, device=fused.tokens.device)[None]
        return self.query(every_answer, None, fused, with_attention)

    def query(self, ids: Tensor, seen: int | None, fused: Fused, with_attention: bool) -> Scored:
        """Scores the answers `ids` [questions, n], which attend to the first `seen` among them."""
        maps: list[Tensor] | None = [] if with_attention else None
        answers, memory = self.embeddings(ids), self.projection(fused.tokens)
        for layer in self.layers:
            answers = layer(answers, seen, memory, fused.mask, maps)
        weight, bias = (F.embedding(ids, rows) for rows in (self.classifier.weight, self.classifier.bias[:, None]))
        return Scored((answers * weight).sum(-1) + bias[..., 0], attention=maps[-1] if maps else None)


class CorrectedHead(DecoderHead):
    """A linear scorer ranks all answers, and the decoder corrects each of them."""

    def __init__(self, config: Q2ATransformerConfig, pooled_width: int) -> None:
        super().__init__(config)
        self.scorer = nn.Linear(pooled_width, config.num_labels)

    def forward(self, fused: Fused, labels: Tensor | None, with_attention: bool) -> Scored:
        corrections = super().forward(fused, labels, with_attention)
        return Scored(self.scorer(fused.pooled) + corrections.logits, attention=corrections.attention)


class ShortlistHead(CorrectedHead):
    """The decoder corrects only the linear scorer's best few answers, at a cost that no longer grows."""

    def __init__(self, config: Q2ATransformerConfig, pooled_width: int, size: int) -> None:
        super().__init__(config, pooled_width)
        self.size = min(size, config.num_labels)

    def forward(self, fused: Fused, labels: Tensor | None, with_attention: bool) -> Scored:
        linear = self.scorer(fused.pooled).float()
        shortlist = linear.topk(self.size).indices
        # The right answer rides along in a last place that no other answer sees, so `logits` never depends on it.
        ids = shortlist if labels is None else torch.cat([shortlist, labels[:, None]], dim=1)
        corrections, _, attention = self.query(ids, self.size, fused, with_attention)
        logits = linear.scatter_add(1, shortlist, corrections[:, : self.size].float())
        if attention is not None:
            rows = torch.arange(len(ids))[:, None]
            attention = attention.new_zeros(*logits.shape, attention.shape[2]).index_put(
                (rows, shortlist), attention[:, : self.size]
            )
        if labels is None:
            return Scored(logits, attention=attention)
        missed = (shortlist != ids[:, -1:]).all(1, keepdim=True)
        return Scored(logits, logits.scatter_add(1, ids[:, -1:], corrections[:, -1:].float() * missed), attention)
