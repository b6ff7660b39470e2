"""The weight of each word: how much evidence for the answer goes when the word is left out of the question."""

import re
from collections.abc import Callable

import torch
from captum.attr import FeatureAblation
from torch import Tensor

BATCH_SIZE = 16


def word_weights(question: str, evidence: Callable[[list[str]], Tensor]) -> list[tuple[str, float]]:
    """Whole words, not tokens, so that the result reads the same under every tokenizer."""
    words = question.split()
    # Each word's closing punctuation stays, or the last word would be credited with the question mark.
    remains = [re.sub(r".*\w", "", word) for word in words]

    def forward(kept: Tensor) -> Tensor:
        texts = (
            " ".join(w if keep else rest for w, rest, keep in zip(words, remains, row, strict=True)) for row in kept
        )
        return evidence([text.strip() or "?" for text in texts]).cpu()

    weights = FeatureAblation(forward).attribute(torch.ones(1, len(words)), perturbations_per_eval=BATCH_SIZE)
    return list(zip(words, weights[0].tolist(), strict=True))
