"""Fusion networks. Each takes image tokens, question tokens and the question's mask, all of one width."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .layers import Attention, feed_forward, masked_mean


class Fused(NamedTuple):
    tokens: Tensor  # [questions, tokens, width], the image's first
    mask: Tensor  # [questions, tokens]
    pooled: Tensor  # [questions, width]


def join(image: Tensor, words: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    return torch.cat([image, words], dim=1), F.pad(mask, (image.shape[1], 0), value=True)


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int, intermediate_size: int, dropout: float) -> None:
        super().__init__()
        self.attention_norm, self.attention = nn.LayerNorm(width), Attention(width, heads)
        self.feed_forward_norm, self.feed_forward = nn.LayerNorm(width), feed_forward(width, intermediate_size)
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor, mask: Tensor, maps: list[Tensor] | None) -> Tensor:
        normed = self.attention_norm(tokens)
        tokens = tokens + self.dropout(self.attention(normed, normed, mask, maps))
        return tokens + self.dropout(self.feed_forward(self.feed_forward_norm(tokens)))


class CMAN(nn.Module):
    """Q2ATransformer's cross-modality attention network: self-attention over the image's and the question's tokens."""

    def __init__(self, width: int, depth: int, heads: int, intermediate_size: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer(width, heads, intermediate_size, dropout) for _ in range(depth))
        self.norm = nn.LayerNorm(width)
        self.output = nn.Linear(width, width)

    def forward(self, image: Tensor, words: Tensor, mask: Tensor, maps: list[Tensor] | None = None) -> Fused:
        tokens, joint_mask = join(image, words, mask)
        weights: list[Tensor] | None = None if maps is None else []
        for layer in self.layers:
            tokens = layer(tokens, joint_mask, weights)
        tokens, regions = self.output(self.norm(tokens)), image.shape[1]
        if maps is not None and weights:
            maps += [masked_mean(layer[:, regions:, :regions], mask) for layer in weights]
        return Fused(tokens, joint_mask, masked_mean(tokens[:, regions:], mask))


class SAN(nn.Module):
    """The stacked attention network (Yang et al., 2016): each layer adds the attended regions to the query."""

    def __init__(self, width: int, depth: int, dropout: float) -> None:
        super().__init__()
        self.regions = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(depth))
        self.queries = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.scores = nn.ModuleList(nn.Linear(width, 1, bias=False) for _ in range(depth))
        self.dropout = nn.Dropout(dropout)

    def forward(self, image: Tensor, words: Tensor, mask: Tensor, maps: list[Tensor] | None = None) -> Fused:
        query = masked_mean(words, mask)[:, None]
        for region_layer, query_layer, score in zip(self.regions, self.queries, self.scores, strict=True):
            weights = score(self.dropout(torch.tanh(region_layer(image) + query_layer(query)))).softmax(1).mT
            query = query + weights @ image
            if maps is not None:
                maps.append(weights[:, 0])
        return Fused(*join(image, query, mask[:, :1]), query[:, 0])


class Glimpse(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.regions, self.words = (
            nn.Sequential(nn.Dropout(dropout), nn.Linear(width, 2 * width), nn.ReLU()) for _ in range(2)
        )
        self.score = nn.Linear(width, 1, bias=False)
        self.output = nn.Linear(width, width)

    def forward(self, image: Tensor, words: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        region_keys, region_values = self.regions(image).chunk(2, dim=-1)
        word_keys, word_values = self.words(words).chunk(2, dim=-1)
        scores = ((word_keys * self.score.weight) @ region_keys.mT).masked_fill(~mask[..., None], -torch.inf)
        weights = scores.flatten(1).softmax(1).view_as(scores)  # over all pairs of a word and a region
        return self.output((word_values * (weights @ region_values)).sum(1, keepdim=True)), weights.sum(1)


class BAN(nn.Module):
    """The bilinear attention network (Kim et al., 2018): each glimpse adds a bilinear pooling to every word."""

    def __init__(self, width: int, depth: int, dropout: float) -> None:
        super().__init__()
        self.glimpses = nn.ModuleList(Glimpse(width, dropout) for _ in range(depth))

    def forward(self, image: Tensor, words: Tensor, mask: Tensor, maps: list[Tensor] | None = None) -> Fused:
        for glimpse in self.glimpses:
            joint, weights = glimpse(image, words, mask)
            words = words + joint
            if maps is not None:
                maps.append(weights)
        return Fused(*join(image, words, mask), masked_mean(words, mask))
