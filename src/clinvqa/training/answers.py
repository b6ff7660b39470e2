"""Which answers a model knows, and how it spells them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd

from clinvqa.configuration.errors import InputError
from clinvqa.features.batches import Example
from clinvqa.processing.answers import normalize_answer


def answer_list(answers: Iterable[str], min_count: int, known: Iterable[str] = ()) -> list[str]:
    """The answers that are not `known` yet, each in lower case if it occurs so, else in its commonest spelling."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for answer, count in Counter(answers).items():
        spellings[normalize_answer(answer)][answer] = count
    frequent = {key for key, counts in spellings.items() if counts.total() >= min_count}
    known_keys = set(map(normalize_answer, known))
    if len(frequent | known_keys) < 2:
        raise InputError(
            f"Training needs two or more answers that occur at least --min_answer_count={min_count} times."
        )
    return [
        key if key in spellings[key] else spellings[key].most_common(1)[0][0] for key in sorted(frequent - known_keys)
    ]


def labelled(rows: pd.DataFrame, id2label: Mapping[int, str]) -> list[Example]:
    """Each row with the id of its first accepted answer that the model knows, or else of its first.

    Unknown answers have negative ids, which the loss leaves out and the figures count as classes of their own.
    """
    ids = {normalize_answer(answer): index for index, answer in id2label.items()}
    id_of = cache(lambda answer: ids.setdefault(normalize_answer(answer), -len(ids)))
    return [
        Example(image, digest, question, *sorted(map(id_of, answers), key=lambda label: label < 0)[:1])
        for image, digest, question, answers in rows[["image", "digest", "question", "answers"]].to_numpy()
    ]


def class_weights(examples: Sequence[Example], num_labels: int, power: float) -> list[float]:
    """Weights whose mean over the examples is 1, so that the learning rate keeps its meaning."""
    labels = [example.label for example in examples]
    weights = np.bincount(labels, minlength=num_labels).clip(min=1) ** -float(power)
    return (weights / weights[labels].mean()).tolist()
