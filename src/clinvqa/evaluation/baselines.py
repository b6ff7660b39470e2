"""What can be scored without looking at the right image."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import polynomial_kernel

from clinvqa.processing.answers import normalize_answer

MAX_WORDINGS = 4000  # the commonest; the regression's cost is their cube
RIDGE = 0.3
QUESTIONS_AT_ONCE = 256


def question_only_answers(train: pd.DataFrame, questions: Sequence[str]) -> list[str]:
    """A question's commonest answer in training. For a new wording, what the wordings in training suggest."""
    asked, known = pd.factorize(train["question"].map(normalize_answer))
    given, answers = pd.factorize(train["answers"].str[0].map(normalize_answer))
    counts = sparse.csr_array((np.ones(len(train)), (asked, given)))
    places, distinct = pd.factorize(pd.Series(questions).map(normalize_answer))
    seen = known.get_indexer(distinct)
    best = counts.argmax(1)[seen]
    if (new := seen < 0).any():
        common = np.argsort(-counts.sum(1), kind="stable")[:MAX_WORDINGS]
        best[new] = regress(known[common], counts[common], distinct[new])
    return list(answers[best[places]])


def regress(wordings: pd.Index, counts: sparse.csr_array, questions: pd.Index) -> np.ndarray:
    """Each question's likeliest answer, by kernel ridge regression from character n-grams to the answers' shares."""
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True)
    features = vectorizer.fit_transform(wordings)
    answers = np.unique(counts.indices)
    shares = counts[:, answers] / counts.sum(1)[:, None]
    # Solving for each question's weights on the wordings keeps the shares sparse, however many answers there are.
    kernel = _kernel(features, features)
    kernel[np.diag_indices_from(kernel)] += RIDGE
    factor = cho_factor(kernel, overwrite_a=True)
    best = []
    for start in range(0, len(questions), QUESTIONS_AT_ONCE):
        asked = vectorizer.transform(questions[start : start + QUESTIONS_AT_ONCE])
        weights = cho_solve(factor, _kernel(features, asked), check_finite=False)
        best.append((shares.T @ weights).argmax(0))
    return answers[np.concatenate(best)]


def _kernel(one: sparse.csr_matrix, other: sparse.csr_matrix) -> np.ndarray:
    return polynomial_kernel(one, other, degree=2, gamma=1, coef0=0)


def shuffled_images(images: Sequence[str]) -> list[str]:
    """Swaps each image for another of the same list. The questions on one image stay together."""
    order = np.random.default_rng(0).permutation(list(dict.fromkeys(images))).tolist()
    other = dict(zip(order, [*order[1:], order[0]], strict=True))
    return [other[image] for image in images]
