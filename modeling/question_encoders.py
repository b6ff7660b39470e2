"""Question encoders. Each gives [questions, words, width], and nothing but padding depends on padding."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedConfig

from .backbones import build_backbone, set_mode
from .layers import attend

GROUP_SIZE = 32


class TransformerEncoder(nn.Module):
    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        self.backbone = build_backbone(config)
        self.width = config.hidden_size

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        set_mode(self.backbone, self.training)
        if not input_ids.is_cpu or len(input_ids) <= GROUP_SIZE:
            return self.backbone(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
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

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        with torch.autocast(input_ids.device.type, enabled=False):  # not every CPU has a bf16 LSTM
            return self.lstm(self.word_vectors(input_ids))[0]  # padding comes last, so no word sees it


class GroundedEncoder(TransformerEncoder):
    """BLIP's text encoder, whose every layer looks at the image.

    It runs BLIP's own layers, but projects an image's keys and values once for all of its questions.
    """

    def ground(
        self, input_ids: Tensor, attention_mask: Tensor, images: Tensor, image_index: Tensor, maps: list[Tensor] | None
    ) -> Tensor:
        set_mode(self.backbone, self.training)
        words, mask = self.backbone.embeddings(input_ids=input_ids), attention_mask.bool()
        for layer in self.backbone.encoder.layer:
            own, cross = layer.attention.self, layer.crossattention.self
            heads = own.num_attention_heads
            words = layer.attention.output(
                attend(own.query(words), own.key(words), own.value(words), heads, mask), words
            )
            keys, values = cross.key(images), cross.value(images)
            if len(images) > 1:
                keys, values = keys.index_select(0, image_index), values.index_select(0, image_index)
            words = layer.crossattention.output(attend(cross.query(words), keys, values, heads, maps=maps), words)
            words = layer.output(layer.intermediate(words), words)
        return words
