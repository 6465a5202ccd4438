"""Rows that are independent only between units, and how many of them count as one.

That number is the design effect: the variance of a weighted mean, over what it would be if every
row were independent. It is estimated from each unit's sum of residuals.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bqcp.inputs.arrays import Floats, Ints

Basis: TypeAlias = Literal["independent", "units", "series", "row order"]

UPPER_BOUND = 0.8
"""A design effect is taken at this upper confidence bound, since its estimate is noisy."""
BEYOND_CHANCE = 0.99
"""An estimate counts in full once it is past this quantile of what independent rows give."""


class Sums(NamedTuple):
    """Residuals z = w (v - mean of v), for m rows of weights and L kinds of value, by unit."""

    residuals: Floats
    """(m, L, K): the sum of z in each unit."""
    independent: Floats
    """(m, L): the sum of z**2, which is the variance if rows are independent."""
    weights: Floats
    """(m, K): the sum of w in each unit."""
    squares: Floats
    """(m,): the sum of w**2."""

    def relative(self, variance: Floats) -> Floats:
        """Variances (m, L, ...) over those of independent rows; NaN where no value varies."""
        known = np.where(self.independent > 0, self.independent, np.nan)
        return variance / known.reshape(known.shape + (1,) * (variance.ndim - 2))

    @property
    def rows(self) -> Floats:
        """(m, 1): Kish's number of rows."""
        return np.asarray(ratio(self.weights.sum(axis=1) ** 2, self.squares)[:, None])


@dataclass(frozen=True, eq=False)
class Units:
    """Each row's unit, as a code from 0 to ``count - 1``."""

    codes: Ints
    count: int

    @property
    def basis(self) -> Basis:
        return "units"

    @property
    def independent(self) -> bool:
        """Whether each unit is independent of all others, as the steps of a series are not."""
        return True

    def take(self, rows: Ints) -> Self:
        """The units of these rows, without those that none of them is in."""
        return self.recoded(self.codes[rows])

    def recoded(self, codes: Ints) -> Self:
        dense, kept = dense_ranks(codes)
        return replace(self, codes=dense, count=len(kept))

    def coarse(self) -> Self:
        """Fewer units, if those give the same design effect when all weights are equal."""
        return self

    def sum(self, values: Floats) -> Floats:
        """The sums by unit of `values` (..., n), as (..., count)."""
        return sum_by(self.codes, self.count, values)

    def design_effect(self, sums: Sums) -> Floats:
        """(m, L), from 1 to what it would be if the rows of each unit were copies."""
        shares = ratio(sums.weights, sums.weights.sum(axis=1, keepdims=True))
        # A unit pulls the mean towards itself, which shrinks its residual by its share.
        restored = ratio(np.ones(1), 1 - shares)
        variance = np.einsum("mlk,mlk,mk->ml", sums.residuals, sums.residuals, restored)
        # Unequal units are worth as many equal ones as would give their sum the same skewness.
        second, third = np.vecdot(shares, shares), np.vecdot(shares * shares, shares)
        freedom = ratio(second**3, third**2)[:, None] - 1
        copies = ratio(np.vecdot(sums.weights, sums.weights), sums.squares)[:, None]
        effect = cautious(sums.relative(variance), freedom, chance=ratio(1, second)[:, None] - 1)
        # Values that never vary show nothing, and units may then be copies for all one knows.
        return np.asarray(np.maximum(np.fmin(effect, copies), 1))

    def state(self) -> dict[str, Any]:
        return {"codes": self.codes}


def cautious(estimate: Floats, freedom: Floats, chance: Floats) -> Floats:
    """The design effect to use, from an `estimate` with these degrees of `freedom`.

    It is the estimate's upper bound, phased in as the estimate rises beyond what independent rows
    give with the degrees of freedom `chance`. So those rows pay little for a needless `units`.
    """
    upper = estimate / chi_square_ratio(1 - UPPER_BOUND, freedom)
    evidence = np.clip((estimate - 1) / (chi_square_ratio(BEYOND_CHANCE, chance) - 1), 0, 1)
    return np.where(chance < 0.5, np.inf, 1 + (upper - 1) * evidence**2)


def chi_square_ratio(probability: float, freedom: Floats) -> Floats:
    """A quantile of chi-square over its degrees of `freedom`, by Wilson and Hilferty's formula."""
    variance = 2 / (9 * np.maximum(freedom, 0.5))
    return np.asarray((1 - variance + special.ndtri(probability) * np.sqrt(variance)) ** 3)


def sum_by(codes: Ints, count: int, values: Floats) -> Floats:
    """The sums of `values` (..., n) by `codes`, which broadcast against them: (..., count)."""
    leading = values.shape[:-1]
    rows = int(np.prod(leading))
    cells = codes if rows == 1 else codes + count * np.arange(rows).reshape(*leading, 1)
    sums = np.bincount(cells.reshape(-1), values.reshape(-1), rows * count)
    return sums.astype(np.float64, copy=False).reshape(*leading, count)


def dense_ranks(values: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """Each value's position among the distinct values, and those in rising order."""
    if values.dtype.kind == "i" and len(values):
        lowest, highest = int(values.min()), int(values.max())
        if highest - lowest < 4 * len(values):  # counting is several times faster than sorting
            shifted = np.subtract(values, lowest, dtype=np.intp)
            present = np.zeros(highest - lowest + 1, dtype=bool)
            present[shifted] = True
            ranks = shifted if present.all() else (np.cumsum(present) - 1)[shifted]
            return ranks, np.flatnonzero(present) + lowest
    distinct, ranks = np.unique(values, return_inverse=True)
    return ranks, distinct


def ratio(numerator: Floats | float, denominator: Floats) -> Floats:
    """0 where there is no weight to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.inf)
