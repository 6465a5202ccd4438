"""Confidence bounds on a share of outcomes, which need not be independent."""

from typing import Any

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Bools, Floats, Ints
from bqcp.posterior.dependence.design_effect import as_units, effect_of
from bqcp.posterior.levels import as_fraction
from bqcp.posterior.numerics.beta import beta_ppf

PAIRS_LEVEL = 0.001


def clopper_pearson(successes: Any, trials: Any, confidence: float = 0.95) -> tuple[Any, Any]:
    """The exact two-sided interval for a binomial share.

    For dependent outcomes, divide both counts by the design effect (Korn and Graubard).
    """
    tail, failures = (1 - as_fraction(confidence, "confidence")) / 2, trials - successes
    lower = beta_ppf(successes, failures + 1, tail)
    return lower[()], beta_ppf(successes + 1, failures, 1 - tail)[()]


def design_effects(hits: Bools, groups: Ints, units: Any) -> Floats:
    """The `design_effect` within each group. With ``units=None``, one test serves them all."""
    outcomes, sizes = hits.astype(np.float64), np.bincount(groups)
    found = as_units(units, outcomes, groups)
    if found is None or (units is None and not _bunched(hits, groups, getattr(found, "period", 1))):
        return np.ones(len(sizes))
    by_group = np.split(np.argsort(groups, kind="stable"), sizes.cumsum()[:-1])
    return np.array([effect_of(found.take(rows), outcomes[rows]) for rows in by_group])


def _bunched(hits: Bools, groups: Ints, period: int) -> bool:
    """Whether a group's rarer outcomes stand close together, or a `period` apart, beyond chance.

    The test of row order is made for ranks, and by itself fires too often on a few misses, or on
    groups of unequal coverage. Counts of close pairs are nearly Poisson even then.
    """
    sizes = np.bincount(groups)
    order = np.argsort(groups, kind="stable")
    rare = (hits == (2 * np.bincount(groups, hits) < sizes)[groups])[order]
    owners = groups[order][rare]
    places = np.flatnonzero(rare) + owners * (len(hits) + period)  # no pair spans two groups
    counts = np.bincount(owners, minlength=len(sizes))
    both_rare = counts * (counts - 1.0) / np.maximum(sizes * (sizes - 1.0), 1)

    def pairs_within(distance: int) -> Floats:
        """How many pairs there are, and how many chance would give."""
        found = np.searchsorted(places, places + distance, "right") - np.arange(1, len(places) + 1)
        lags = np.minimum(distance, sizes)
        return np.array([found.sum(), both_rare @ (lags * (sizes - (lags + 1) / 2))])

    pairs = [pairs_within(4**power) for power in range(int(sizes.max()).bit_length() // 2)]
    found, expected = np.array([*pairs, pairs_within(period) - pairs_within(period - 1)]).T
    return bool(((found > 0) & (special.gammainc(found, expected) < PAIRS_LEVEL)).any())
