"""Notes what a model was trained on, so that it can decline the rest. Nothing noted identifies a patient."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import KMeans
from sklearn.model_selection import GroupKFold
from torch import Tensor
from torch.nn import functional as F

from clinvqa.configuration.errors import InputError
from clinvqa.configuration.facts import YES_NO, Fact, Wordings
from clinvqa.features.batches import Collator, Example
from clinvqa.modeling.familiarity import distances
from clinvqa.processing.answers import normalize_answer
from clinvqa.processing.questions.free_form import EMPTY_WORDS, GENERAL_WORDS, Gist, gist_of, stem, word_key
from clinvqa.processing.questions.words import words_of

ACCEPTED_IMAGES = 0.99  # of new images like the training ones
ACCEPTED_QUESTIONS = 0.97  # the same for questions, as far as MAX_TOLERANCE allows
MAX_TOLERANCE = 0.5
MAX_CENTRES = 48
MAX_CACHED_IMAGES, MAX_ENCODED_IMAGES = 4000, 800  # how many of the training images the centres are made from
IMAGES_PER_CENTRE = 25  # on average
MIN_IMAGES_PER_CENTRE = 5
FOLDS = 5
FITTING_SHARE = 0.02  # an answer fits a form of question if it was right at least this often


def trained_facts(facts: Sequence[Fact], train: pd.DataFrame, answers: Collection[str]) -> list[Fact]:
    """The facts with only those values that the model was trained on."""
    known = set(map(normalize_answer, answers))
    labels = train["answers"].str[0].groupby(train["fact"]).unique()
    kept = []
    for fact in facts:
        values = [
            value for value in fact.values if value in labels.get(fact.name, ()) and normalize_answer(value) in known
        ]
        if len(values) < 2:
            raise InputError(
                f'The training split has too few examples of "{fact.name}": it needs two or more values, but has '
                f"{', '.join(values) or 'none'}. Add images, or leave that label out."
            )
        groups = {name: [value for value in members if value in values] for name, members in fact.groups.items()}
        fact = replace(fact, values=values, groups={name: members for name, members in groups.items() if members})
        kept.append(replace(fact, synonyms={name: fact.synonyms.get(name, []) for name in fact.classes}))
    return kept


def units_of(rows: pd.DataFrame) -> pd.Series:
    """What counts as another case: a patient or video, or an image where there are too few of those."""
    return rows["group"] if rows["group"].nunique() >= FOLDS else rows["digest"]


def note_wordings(rows: pd.DataFrame, answers: Collection[str]) -> Wordings:
    """From free-form rows. How new a question may be follows from how new each patient's are to the others'."""
    asked = pd.DataFrame({"question": rows["question"], "unit": units_of(rows)}).drop_duplicates()
    gists = {question: gist_of(question) for question in asked["question"].unique()}
    gist_units: dict[int, set[str]] = defaultdict(set)
    word_units: dict[int, set[str]] = defaultdict(set)
    for question, units in asked.groupby("question")["unit"].agg(set).items():
        gist_units[gists[question].key] |= units
        for word in gists[question].topical_words:
            word_units[word_key(word)] |= units

    def novelty(gist: Gist) -> float:
        """Below zero for a gist that would be known without this patient."""
        if len(gist_units[gist.key]) > 2:
            return -1
        return float(np.mean([len(word_units[word_key(word)]) == 1 for word in gist.topical_words] or [False]))

    novelties = asked["question"].map({question: novelty(gist) for question, gist in gists.items()})
    usual = float(np.quantile(novelties, ACCEPTED_QUESTIONS, method="higher"))
    private = private_words(rows)
    kept_gists = {
        gist.key
        for gist in gists.values()
        if (len(gist_units[gist.key]) > 1 or not gist.topical_words) and private.isdisjoint(map(stem, gist.words))
    }
    kept_words = {word_key(word) for gist in gists.values() for word in gist.topical_words if stem(word) not in private}
    forms = rows["question"].map({question: gist.form for question, gist in gists.items()})
    given = rows["answers"].str[0].map(normalize_answer)
    known = set(map(normalize_answer, answers))
    closed = given[forms == "closed"].value_counts(normalize=True)
    closed = closed[(closed >= FITTING_SHARE) | closed.index.isin(YES_NO)]
    return Wordings(
        gists=sorted(kept_gists),
        tolerance=None if usual < 0 else min(usual, MAX_TOLERANCE),
        words=[] if usual < 0 else sorted(kept_words),
        closed_answers=sorted(known & set(closed.index)) if closed.sum() > 0.9 else [],
        open_yes_no=bool(given[forms == "open"].isin(YES_NO).mean() >= FITTING_SHARE),
    )


def private_words(rows: pd.DataFrame) -> set[str]:
    """The stems of what may be a name, a date or a number: words with a capital or a digit, asked of one patient."""
    groups: dict[str, set[str]] = defaultdict(set)
    suspects = set()
    for question, asked_about in rows.groupby("question")["group"].agg(set).items():
        capitalised = words_of(" ".join(text for text in re.findall(r"\w+", question) if text != text.lower()))
        for word in words_of(question):
            groups[stem(word)] |= asked_about
            if word in capitalised or re.search(r"\d", word):
                suspects.add(word)
    return {stem(word) for word in suspects - EMPTY_WORDS - GENERAL_WORDS if len(groups[stem(word)]) == 1}


def without_private_words(rows: pd.DataFrame) -> list[str]:
    """Each distinct question, for a vocabulary that a checkpoint will hold in plain text."""
    private = private_words(rows)
    return [
        " ".join(text for text in question.split() if private.isdisjoint(map(stem, words_of(text))))
        for question in rows["question"].unique()
    ]


def note_images(
    collator: Collator, examples: Sequence[Example], rows: pd.DataFrame
) -> tuple[Tensor | None, float | None]:
    """The centres of the images' features, and the distance within which other patients' images lie."""
    images = list({example.digest: example for example in examples}.values())
    images = random.Random(0).sample(
        images, min(len(images), MAX_CACHED_IMAGES if collator.holds_untuned_vectors else MAX_ENCODED_IMAGES)
    )
    if len(images) < MIN_IMAGES_PER_CENTRE:
        return None, None
    sampled = rows.drop_duplicates("digest").set_index("digest", drop=False).loc[[image.digest for image in images]]
    features, groups = F.normalize(collator.untuned_vectors(images), dim=1), units_of(sampled).to_numpy()
    folds = GroupKFold(FOLDS).split(features, groups=groups)
    apart = torch.cat([distances(features[new], centres_of(features[old], groups[old])) for old, new in folds])
    margin = 1 + len(images) ** -0.5  # a few images show less of how far the next may lie
    return centres_of(features, groups), margin * float(apart.quantile(ACCEPTED_IMAGES, interpolation="higher")) + 1e-4


def centres_of(features: Tensor, groups: np.ndarray) -> Tensor:
    """Each is the mean of several images, of several patients or videos."""
    count = min(MAX_CENTRES, len(features) // IMAGES_PER_CENTRE, len(features.unique(dim=0)))
    if count < 2:
        return features.mean(0, keepdim=True)
    clusters = KMeans(count, n_init=1, random_state=0).fit_predict(features.numpy())
    large = [cluster for cluster, size in Counter(clusters).items() if size >= MIN_IMAGES_PER_CENTRE]
    centres = [features[clusters == cluster].mean(0) for cluster in large if len(set(groups[clusters == cluster])) > 1]
    return torch.stack([features.mean(0), *centres])
