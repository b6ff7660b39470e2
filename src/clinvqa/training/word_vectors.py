"""The LSTM question encoder's vocabulary and word vectors."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers
from torch import nn
from transformers import PreTrainedTokenizerFast

from clinvqa.configuration.errors import InputError


def word_tokenizer(questions: Iterable[str]) -> PreTrainedTokenizerFast:
    """One token for each word of the training questions, and one for all other words."""
    tokenizer = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.train_from_iterator(
        questions, trainers.WordLevelTrainer(vocab_size=10**6, special_tokens=["[PAD]", "[UNK]"])
    )
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]", unk_token="[UNK]")


def read_word_vectors(path: str) -> Any:
    try:
        from gensim.models import KeyedVectors
    except ImportError:
        raise InputError("--word_vectors needs gensim: pip install gensim") from None
    try:
        return KeyedVectors.load_word2vec_format(path, binary=".bin" in Path(path).suffixes)
    except (ValueError, EOFError) as error:
        raise InputError(
            f"{path} is not in word2vec's format (binary if it is named .bin, else text): {error}"
        ) from error


@torch.no_grad()
def fill_word_vectors(embedding: nn.Embedding, vocabulary: dict[str, int], vectors: Any) -> int:
    """Returns how many words the file had. The others keep their random vectors."""
    found = [word for word in vocabulary if word in vectors]
    if not found:
        raise InputError("--word_vectors has no word of the training questions.")
    embedding.weight[[vocabulary[word] for word in found]] = torch.tensor(vectors[found])
    return len(found)
