"""95% intervals that count patients, since the questions on one patient tend to be right or wrong together.

There is one method. For a lower bound, one more patient joins the sample, with every answer wrong. The spread between
patients then says how many independent answers the sample is worth, and a beta distribution of that size gives the
bound. The upper bound mirrors it. With one answer a patient, this is Clopper and Pearson's exact interval.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import betainc, betaincinv
from scipy.stats import rankdata

TAIL = 0.025
NOTHING = 1e-12
QUANTILES = (np.arange(220) + 0.5) / 220  # TAIL falls on one of them, and not on a step between two


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def keyed(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def proportion(hits: np.ndarray, groups: ArrayLike) -> Estimate:
    """The share of the rows that are hits. `groups` names each row's patient."""
    right, sizes = totals(groups, hits, np.ones(len(hits)))
    return estimate(hits.mean(), right, sizes)


def auroc(truth: np.ndarray, scores: np.ndarray, groups: ArrayLike) -> Estimate:
    """The chance that a case outscores a control. The spread between patients is that of DeLong's placements."""
    ranks, cases, controls = rankdata(scores), truth.sum(), (~truth).sum()
    placements = np.empty(len(truth))  # the share of the other class that a row is on the right side of
    placements[truth] = (ranks[truth] - rankdata(scores[truth])) / controls
    placements[~truth] = 1 - (ranks[~truth] - rankdata(scores[~truth])) / cases
    area = placements[truth].mean()
    deviations = (placements - area) / np.where(truth, cases, controls)
    deviations, *shares = totals(groups, deviations, truth / cases, ~truth / controls)
    sizes = max(shares, key=lambda share: share @ share)  # one more patient matters most to the class that has fewer
    # A case that the model cannot tell from the controls still outscores half of them, so it costs half a patient.
    return estimate(area, area * sizes + deviations, sizes, doubt=0.5)


def paired_difference(changes: np.ndarray, weights: np.ndarray, groups: ArrayLike) -> Estimate:
    """The weighted mean of `changes`, which lie between -1 and 1. It leaves out zero just when p is below 0.05."""
    changes, sizes = totals(groups, changes * weights, weights)
    return Estimate(float(changes.sum() / sizes.sum()), least_change(changes, sizes), -least_change(-changes, sizes))


def paired_p_value(changes: np.ndarray, weights: np.ndarray, groups: ArrayLike) -> float:
    """Tests whether gains are half of what patients gained and lost. With a row a patient, McNemar's exact test."""
    (changes,) = totals(groups, changes * weights)
    return 2 * min(chance_of_no_gain(changes), chance_of_no_gain(-changes), 0.5)


def totals(groups: ArrayLike, *columns: np.ndarray) -> list[np.ndarray]:
    members = pd.factorize(np.asarray(groups))[0]
    return [np.bincount(members, column) for column in columns]


def estimate(value: float, hits: np.ndarray, sizes: np.ndarray, doubt: float = 1) -> Estimate:
    low, short = (betaincinv(*doubting_beta(part, sizes, doubt), TAIL).round(12) for part in (hits, sizes - hits))
    return Estimate(float(value), float(low), float(1 - short))


def doubting_beta(hits: np.ndarray, sizes: np.ndarray, doubt: float = 1) -> tuple[float, float]:
    """The beta distribution of the share of hits, given one more patient who has none, of weight `doubt`."""
    if hits.sum() < NOTHING:
        return NOTHING, 1
    typical = sizes @ sizes / sizes.sum()  # the size of the patient whom a random row belongs to
    hits, sizes = np.append(hits, 0), np.append(sizes, doubt * typical)
    share = hits.sum() / sizes.sum()
    worth = share * (1 - share) * sizes.sum() ** 2 / np.square(hits - share * sizes).sum()
    return worth * share, worth * (1 - share)


def chance_of_no_gain(changes: np.ndarray) -> float:
    return float(betainc(*doubting_beta(changes.clip(min=0), np.abs(changes)), 0.5))


def least_change(changes: np.ndarray, sizes: np.ndarray) -> float:
    """The lower bound of a difference, which is the share that changed times (2 * the gains' part of it - 1)."""
    moved = np.abs(changes)
    if chance_of_no_gain(changes) < TAIL:  # a gain is least if little changed, and a loss worst if much did
        changed = betaincinv(*doubting_beta(moved, sizes), QUANTILES)
    else:
        changed = 1 - betaincinv(*doubting_beta(sizes - moved, sizes), QUANTILES)
    gains = doubting_beta(changes.clip(min=0), moved)

    def chance_below(bound: float) -> float:
        return betainc(*gains, ((bound / changed.clip(min=NOTHING) + 1) / 2).clip(0, 1)).mean()

    return brentq(lambda bound: chance_below(bound) - TAIL, -1, 1, xtol=1e-7)
