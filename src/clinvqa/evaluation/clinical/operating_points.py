"""Chooses, on the validation split, the probability above which a model calls a value or a group."""

import logging
from collections.abc import Mapping, Sequence
from math import ceil, floor

import numpy as np
import pandas as pd

from clinvqa.configuration.errors import InputError
from clinvqa.configuration.facts import Fact, OperatingPoint
from clinvqa.data.facts.naming import label_key
from clinvqa.evaluation.assessing import Examiner
from clinvqa.processing.questions.beliefs import Belief
from clinvqa.settings.aims import Aim

logger = logging.getLogger(__name__)
NAMES_SHOWN = 30


def aims_by_fact(aims: Sequence[Aim], facts: Sequence[Fact]) -> dict[str, Aim]:
    """Each aim under its fact, with the name that the fact has for the value or group."""
    found: dict[str, Aim] = {}
    for aim in aims:
        fact, name = find_class(aim.name, facts)
        if fact.name in found:
            raise InputError(
                f'--operating_point: "{fact.name}" has one answer for each image, so it can have only one point. '
                "To catch several values, make them a group in a facts file, and name the group."
            )
        found[fact.name] = aim._replace(name=name)
    return found


def find_class(text: str, facts: Sequence[Fact]) -> tuple[Fact, str]:
    if not facts:
        raise InputError("--operating_point needs labels: class folders, or a table with --label_columns.")
    found = [(fact, name) for fact in facts for name in fact.classes if label_key(text) in spellings(fact, name)]
    if not found:
        known = "; ".join(f"{fact.name}: {', '.join(list(fact.classes)[:NAMES_SHOWN])}" for fact in facts)
        raise InputError(f'--operating_point: "{text}" is no value or group. These are: {known}')
    if len(found) > 1:
        choices = " or ".join(f'"{fact.name} {name}"' for fact, name in found)
        raise InputError(f'--operating_point: several labels have the value "{text}". Write {choices}.')
    return found[0]


def spellings(fact: Fact, name: str) -> set[str]:
    names = [name, *fact.synonyms.get(name, [])]
    names += [f"{fact.name} {own}" for own in names]
    if fact.is_yes_no and name == "yes":
        names.append(fact.name)
    return set(map(label_key, names))


def require_cases(aim: Aim, fact: Fact, train: pd.DataFrame, validation: pd.DataFrame, min_count: int) -> None:
    """Refuses before training what could not be chosen after it."""
    counts, tried = (rows["answers"][rows["fact"] == fact.name].str[0].dropna() for rows in (train, validation))
    counts, wanted = counts.value_counts(), fact.classes[aim.name]
    for split, values in (("training", counts.index[counts >= min_count]), ("validation", tried)):
        if not (is_case := values.isin(wanted)).any() or is_case.all():
            raise InputError(
                f'--operating_point: the {split} split needs images with and without {fact.name} "{aim.name}", and has '
                f"none {'without' if is_case.any() else 'with'} it. Add some, or cut again with another --split_seed."
            )
    counted = int((tried.isin(wanted) == (aim.figure == "sensitivity")).sum())
    if counted < (needed := ceil(aim.target / (1 - aim.target) - 1e-9)):
        logger.warning(
            "Validation has %s images to set the %s for %s by, and %s needs %s. Expect less than that on new images.",
            *(counted, aim.figure, aim.name, f"{100 * aim.target:g}%", needed),
        )


def choose_points(
    examiner: Examiner, validation: pd.DataFrame, aims: Mapping[str, Aim], facts: Sequence[Fact]
) -> dict[str, OperatingPoint]:
    """A threshold holds for one temperature, so the model must be calibrated already.

    `facts` are the dataset's, in which a group may have values that the model never saw.
    """
    reader, classes, points = examiner.vqa.reader, {fact.name: fact.classes for fact in facts}, {}
    for name, aim in aims.items():
        fact, rows = reader.facts[name], validation[(validation["fact"] == name) & validation["answers"].map(bool)]
        logits = examiner.logits(rows)[:, reader.value_ids[name]].numpy()
        scores = np.array([Belief.from_logits(fact, row).total(fact.classes[aim.name]) for row in logits])
        truth = rows["answers"].str[0].isin(classes[name][aim.name]).to_numpy()
        threshold = threshold_for(aim.figure, aim.target, truth, scores)
        points[name] = OperatingPoint(name=aim.name, figure=aim.figure, target=aim.target, threshold=threshold)
    return points


def threshold_for(figure: str, target: float, truth: np.ndarray, scores: np.ndarray) -> float:
    """Scores above it are called. These rows reach the target, and new ones do on average, if these are enough."""
    if figure == "specificity":
        return 1 - threshold_for("sensitivity", target, ~truth, 1 - scores)
    cases = np.sort(scores[truth])
    # A new case falls below the k-th lowest of n with a chance of k / (n + 1).
    weakest = cases[max(floor((1 - target) * (len(cases) + 1) + 1e-9), 1) - 1]
    # Halfway to the next score, so that another machine's rounding moves no image across it.
    return float((weakest + scores[scores < weakest].max(initial=0)) / 2)
