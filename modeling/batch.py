"""What `VQAModel` hands to an architecture, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..configuration.errors import InputError
from .image_encoder import ImageFeatures
from .layers import is_traced

NEUTRAL_VALUES = {"token_type_ids": 0, "pixel_mask": 1}


@dataclass
class Questions:
    """A batch of questions, with their images encoded."""

    tokens: Tensor  # ids, [questions, words], or their embeddings
    mask: Tensor  # [questions, words], false on padding
    images: ImageFeatures
    image_index: Tensor  # [questions]
    maps: list[Tensor] | None = None  # collects each layer's attention over the image's tokens, when asked for

    def for_each(self, of_images: Tensor) -> Tensor:
        """[images, …] as [questions, …], so that work on an image is done once for all of its questions."""
        return of_images.index_select(0, self.image_index)


class Prediction(NamedTuple):
    logits: Tensor  # [questions, answers]
    joint_states: Tensor  # [questions, tokens, width], the last features in which image and question have met
    training_logits: Tensor | None = None  # what the loss takes, where that is not `logits`
    answer_attention: Tensor | None = None  # [questions, answers, image tokens]


def refuse_keywords(keywords: Mapping[str, Any]) -> None:
    """PEFT passes other tasks' keywords as None, and code for ViLT passes two tensors that say nothing here."""
    for name, value in keywords.items():
        if value is None:
            continue
        if name not in NEUTRAL_VALUES:
            raise InputError(f"The model takes no {name}.")
        if not is_traced() and (value != NEUTRAL_VALUES[name]).any():
            raise InputError(
                f"{name} must be all {NEUTRAL_VALUES[name]}: the model reads one question and a whole image."
            )


def question_tokens(input_ids: Tensor | None, inputs_embeds: Tensor | None) -> Tensor:
    if inputs_embeds is not None and input_ids is None:
        return inputs_embeds
    if input_ids is None or inputs_embeds is not None:
        raise InputError("Give either input_ids or inputs_embeds.")
    if input_ids.ndim != 2:
        raise InputError(
            f"input_ids must be [questions, words], not {list(input_ids.shape)}. "
            "Before stacking rows that were encoded one by one, take [0] of each of their tensors."
        )
    return input_ids


def word_mask(tokens: Tensor, attention_mask: Tensor | None) -> Tensor:
    return tokens.new_ones(tokens.shape[:2], dtype=torch.bool) if attention_mask is None else attention_mask.bool()


def index_of_images(images: Tensor, tokens: Tensor, image_index: Tensor | None) -> Tensor:
    """Each question's image. By default there is one for all, or one for each."""
    if image_index is not None:
        return image_index
    if images.shape[0] not in (1, tokens.shape[0]):  # `len` would fix an export's batch size
        raise InputError(f"{len(images)} images and {len(tokens)} questions need an image_index.")
    return torch.arange(images.shape[0], device=images.device).expand(tokens.shape[0])


def require_every_image(pixel_values: Tensor, image_index: Tensor) -> None:
    """Each batch counts its images from 0, so in batches that were joined, questions would get another's image."""
    if set(image_index.tolist()) != set(range(len(pixel_values))):
        raise InputError(
            f"image_index must name each of the {len(pixel_values)} images in pixel_values, and no other. To stack or "
            'join rows that were encoded apart, encode them with padding="max_length", which gives each its own image.'
        )
