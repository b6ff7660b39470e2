"""Question encoders. Each gives [questions, words, width], and nothing but padding depends on padding.

Their `tokens` are ids, [questions, words], or the embeddings of those, [questions, words, size].
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedConfig

from ..configuration.errors import InputError
from .backbones import build_backbone, set_mode
from .layers import attend, is_eager_on_cpu

GROUP_SIZE = 32


def by_keyword(tokens: Tensor) -> dict[str, Tensor]:
    return {"inputs_embeds" if tokens.is_floating_point() else "input_ids": tokens}


class TransformerEncoder(nn.Module):
    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        self.backbone = build_backbone(config)
        self.width = config.hidden_size

    def get_input_embeddings(self) -> nn.Module:
        return self.backbone.get_input_embeddings()

    def set_input_embeddings(self, embeddings: nn.Module) -> None:
        self.backbone.set_input_embeddings(embeddings)

    def forward(self, tokens: Tensor, attention_mask: Tensor) -> Tensor:
        set_mode(self.backbone, self.training)
        if tokens.is_floating_point() and self.backbone.config.model_type == "clip_text_model":
            raise InputError("CLIP's text encoder takes input_ids only, not inputs_embeds.")
        if is_eager_on_cpu(tokens) and not tokens.is_floating_point() and len(tokens) > GROUP_SIZE:
            return self.encode_in_groups(tokens, attention_mask)
        return self.backbone(**by_keyword(tokens), attention_mask=attention_mask).last_hidden_state

    def encode_in_groups(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        # Questions from templates repeat. Where that spares a quarter of the work, they share a pass and its dropout.
        distinct, places = torch.stack([input_ids, attention_mask], dim=1).unique(dim=0, return_inverse=True)
        if len(distinct) <= 0.75 * len(input_ids):
            return self(distinct[:, 0], distinct[:, 1]).index_select(0, places)
        # Half of a large batch is padding, which a CPU pays for in full: questions of like length go together.
        lengths, order = attention_mask.sum(1).sort(stable=True)
        groups = []
        for rows, longest in zip(order.split(GROUP_SIZE), map(max, lengths.split(GROUP_SIZE)), strict=True):
            words = self(input_ids[rows, :longest], attention_mask[rows, :longest])
            groups.append(F.pad(words, (0, 0, 0, input_ids.shape[1] - words.shape[1])))
        return torch.cat(groups).index_select(0, order.argsort())


class LSTMEncoder(nn.Module):
    def __init__(self, vocab_size: int, word_vector_size: int, width: int) -> None:
        super().__init__()
        self.word_vectors = nn.Embedding(vocab_size, word_vector_size)
        self.lstm = nn.LSTM(word_vector_size, width, batch_first=True)
        self.width = width

    def get_input_embeddings(self) -> nn.Module:
        return self.word_vectors

    def set_input_embeddings(self, embeddings: nn.Embedding) -> None:
        self.word_vectors = embeddings

    def forward(self, tokens: Tensor, attention_mask: Tensor) -> Tensor:
        vectors = tokens if tokens.is_floating_point() else self.word_vectors(tokens)
        with torch.autocast(tokens.device.type, enabled=False):  # not every CPU has a bf16 LSTM
            return self.lstm(vectors)[0]  # padding comes last, so no word sees it


class GroundedEncoder(TransformerEncoder):
    """BLIP's text encoder, whose every layer looks at the image.

    It runs BLIP's own layers, but projects an image's keys and values once for all of its questions.
    """

    def ground(
        self, tokens: Tensor, attention_mask: Tensor, images: Tensor, image_index: Tensor, maps: list[Tensor] | None
    ) -> Tensor:
        set_mode(self.backbone, self.training)
        words = self.backbone.embeddings(**by_keyword(tokens.clone()))  # BLIP adds to `inputs_embeds` in place
        context = (attention_mask.bool(), images, image_index)
        for layer in self.backbone.encoder.layer:
            if layer.gradient_checkpointing and layer.training:
                words = checkpoint(grounded_layer, layer, words, *context, maps, use_reentrant=False)
            else:
                words = grounded_layer(layer, words, *context, maps)
        return words


def grounded_layer(
    layer: Any, words: Tensor, mask: Tensor, images: Tensor, image_index: Tensor, maps: list[Tensor] | None
) -> Tensor:
    own, cross = layer.attention.self, layer.crossattention.self
    heads = own.num_attention_heads
    words = layer.attention.output(attend(own.query(words), own.key(words), own.value(words), heads, mask), words)
    keys, values = cross.key(images), cross.value(images)
    if images.shape[0] > 1:
        keys, values = keys.index_select(0, image_index), values.index_select(0, image_index)
    words = layer.crossattention.output(attend(cross.query(words), keys, values, heads, maps=maps), words)
    return layer.output(layer.intermediate(words), words)
