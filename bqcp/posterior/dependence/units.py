"""Rows that are independent only between units, and how many of them count as one.

That number is the design effect: the variance of a weighted mean, over what it would be if every
row were independent. It is estimated from each unit's sum of residuals.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Floats, Ints, ratio
from bqcp.inputs.codes import dense_ranks, sum_by
from bqcp.posterior.dependence.sums import Sums

Basis: TypeAlias = Literal["independent", "units", "series", "row order"]

UPPER_BOUND = 0.8
"""A design effect is taken at this upper confidence bound, since its estimate is noisy."""
BEYOND_CHANCE = 0.99
"""An estimate counts in full once it is past this quantile of what independent rows give."""
ENOUGH_UNITS = 30
"""Fewer units could be alike inside without showing it, so their estimate counts sooner."""


@dataclass(frozen=True, eq=False)
class Units:
    """Each row's unit, as a code from 0 to ``count - 1``. As text, it says why rows are alike."""

    codes: Ints
    count: int
    period: int = 1
    """For a series: the number of steps after which values are alike again, or 1."""

    @property
    def basis(self) -> Basis:
        return "units"

    @property
    def independent(self) -> bool:
        """Whether each unit is independent of all others, as the steps of a series are not."""
        return True

    def __str__(self) -> str:
        return f"they come from {self.count:,} unit{'s' * (self.count > 1)}"

    def take(self, rows: Ints) -> Self:
        """The units of these rows, without those that none of them is in."""
        codes, kept = dense_ranks(self.codes[rows])
        return replace(self, codes=codes, count=len(kept))

    def coarse(self) -> Self:
        """Fewer units, if those give the same design effect when all weights are equal."""
        return self

    def sum(self, values: Floats) -> Floats:
        """The sums by unit of `values` (..., n), as (..., count)."""
        return sum_by(self.codes, self.count, values)

    def effects(self, summed: Callable[["Units"], Sums], weighted: bool) -> Floats:
        """(m, L): the largest design effect of each kind of value and those before it."""
        units = self if weighted else self.coarse()
        effects = units.design_effect(summed(units))
        # Values that never vary show nothing, so the rows of a unit may be copies.
        if (constant := np.isnan(effects[:, 0])).any():
            effects[constant, 0] = np.maximum(summed(self).copies[constant, 0], 1)
        return np.asarray(np.fmax.accumulate(effects, axis=1))

    def design_effect(self, sums: Sums) -> Floats:
        """(m, L), from 1 to what it would be if the rows of each unit were copies.

        It is the larger of two estimates. The sandwich assumes nothing, but rests on the few
        largest units, and is too low if those happen to be quiet. The other takes one correlation
        for all units, from an analysis of variance in which each has a say.
        """
        total, copies = sums.weights.sum(axis=1, keepdims=True), sums.copies
        shares, inverse = ratio(sums.weights, total), ratio(1, sums.weights)
        # A unit pulls the mean towards itself, which shrinks its residual by its share.
        factors = np.stack([ratio(1, 1 - shares), inverse], axis=1)
        restored, between = np.moveaxis(factors @ np.square(sums.residuals).mT, 1, 0)
        sandwich, heavy = sums.relative(restored), ratio(1, np.vecdot(shares, shares))[:, None]

        typical = sums.squares * inverse
        units = kish_count(typical)
        expected = typical.sum(axis=1, keepdims=True) - ratio(total, sums.rows)
        room = total * (1 - ratio(1, heavy)) - expected
        excess = ratio(between, sums.variance * expected)
        correlation = (upper_bound(excess, units - 1) - 1) * ratio(expected, room)

        upper = np.maximum(upper_bound(sandwich, units - 1), 1 + correlation * (copies - 1))
        shown = np.maximum(evidence(sandwich, heavy - 1), evidence(excess, units - 1))
        weight = np.maximum(shown, 1 - units / ENOUGH_UNITS)
        effect = np.where(units < 1.5, copies, np.minimum(1 + (upper - 1) * weight, copies))
        return np.asarray(np.maximum(effect, 1))


def upper_bound(estimate: Floats, freedom: Floats) -> Floats:
    """The upper confidence bound of a variance, from an `estimate` with this much `freedom`."""
    return estimate / chi_square_ratio(1 - UPPER_BOUND, freedom)


def evidence(estimate: Floats, freedom: Floats) -> Floats:
    """From 0 to 1, as a design effect's `estimate` rises beyond what independent rows give.

    The allowance is phased in by it, so that those rows pay little for a needless `units`.
    """
    shown = np.clip((estimate - 1) / (chi_square_ratio(BEYOND_CHANCE, freedom) - 1), 0, 1)
    return shown * shown * shown


def chi_square_ratio(probability: float, freedom: Floats) -> Floats:
    """A quantile of chi-square over its degrees of `freedom`, by Wilson and Hilferty's formula."""
    variance = 2 / (9 * np.maximum(freedom, 0.5))
    root: Floats = 1 - variance + special.ndtri(probability) * np.sqrt(variance)
    return root * root * root


def kish_count(weights: Floats) -> Floats:
    """(m, 1): how many equal weights each row of `weights` is worth."""
    return ratio(weights.sum(axis=1) ** 2, np.vecdot(weights, weights))[:, None]
