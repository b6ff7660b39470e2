"""What can be scored without looking at the right image."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors

from clinvqa.processing.answers import normalize_answer

NEIGHBOURS = 10
SHARPNESS = 6  # a neighbour's vote is its similarity to this power


def question_only_answers(train: pd.DataFrame, questions: Sequence[str]) -> list[str]:
    """A question's commonest answer in training. For a new question, the most similar training questions vote."""
    asked, known = pd.factorize(train["question"].map(normalize_answer))
    given, answers = pd.factorize(train["answers"].str[0].map(normalize_answer))
    counts = sparse.csr_array((np.ones(len(train)), (asked, given)))
    places, distinct = pd.factorize(pd.Series(questions).map(normalize_answer))

    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True)
    index = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(known)), metric="cosine").fit(
        vectorizer.fit_transform(known)
    )
    weights = index.kneighbors_graph(vectorizer.transform(distinct), mode="distance")
    weights.data = (1 - weights.data) ** SHARPNESS
    votes = sparse.csr_array(weights @ (counts / counts.sum(1)[:, None]))
    seen = known.get_indexer(distinct)
    best = np.where(seen >= 0, counts.argmax(1)[seen], votes.argmax(1))
    return list(answers[best[places]])


def shuffled_images(images: Sequence[str]) -> list[str]:
    """Swaps each image for another of the same list. The questions on one image stay together."""
    order = np.random.default_rng(0).permutation(list(dict.fromkeys(images))).tolist()
    other = dict(zip(order, [*order[1:], order[0]], strict=True))
    return [other[image] for image in images]
