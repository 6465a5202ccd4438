"""Residuals summed by unit: all that a design effect needs to know of the rows."""

from typing import NamedTuple

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints, ratio
from bqcp.inputs.codes import stable_order, sum_by


class Sums(NamedTuple):
    """Residuals r = v - (mean of v), for m rows of weights w, L kinds of value v and K units."""

    residuals: Floats
    """(m, L, K): the sum of w r in each unit."""
    variance: Floats
    """(m, L): the weighted mean of r**2."""
    independent: Floats
    """(m, L): the sum of (w r)**2, which is the variance of their sum if rows are independent."""
    weights: Floats
    """(m, K): the sum of w in each unit."""
    squares: Floats
    """(m, K): the sum of w**2 in each unit."""

    def relative(self, variance: Floats) -> Floats:
        """Variances (m, L, ...) over those of independent rows; NaN where no value varies."""
        known = np.where(self.independent > 0, self.independent, np.nan)
        return variance / known.reshape(known.shape + (1,) * (variance.ndim - 2))

    @property
    def rows(self) -> Floats:
        """(m, 1): Kish's number of rows."""
        return ratio(self.weights.sum(axis=1) ** 2, self.squares.sum(axis=1))[:, None]

    @property
    def copies(self) -> Floats:
        """(m, 1): the design effect if the rows of each unit were copies."""
        return ratio(np.vecdot(self.weights, self.weights), self.squares.sum(axis=1))[:, None]


def sums_of_values(codes: Ints, count: int, values: Floats, weights: Floats) -> Sums:
    """The sums for `values` (m, L, n) under `weights` (m, n)."""
    total = weights.sum(axis=1)[:, None]
    # Measured from a value that has weight, values that never vary leave exact zeros.
    residuals = values - np.take_along_axis(values, weights.argmax(axis=1)[:, None, None], axis=2)
    residuals -= ratio(np.vecdot(residuals, weights[:, None]), total)[..., None]
    weighted = residuals * weights[:, None]
    return Sums(
        sum_by(codes, count, weighted),
        ratio(np.vecdot(weighted, residuals), total),
        np.vecdot(weighted, weighted),
        sum_by(codes, count, weights),
        sum_by(codes, count, weights**2),
    )


def sums_of_tails(
    codes: Ints, count: int, scores: Floats, cuts: Floats, weights: Floats | None
) -> Sums:
    """The sums for whether each score is above each of the rising `cuts` (m, L).

    The tails nest, so one count by unit and by the number of cuts passed serves them all.
    """
    rows, layers = len(cuts), cuts.shape[1] + 1
    passed = np.zeros((rows, scores.shape[-1]), np.min_scalar_type(layers))
    for cut in cuts.T:
        passed += (scores > cut[:, None]).view(np.uint8)
    cells = np.multiply(passed, count, dtype=np.intp)
    cells += codes
    if rows > 1:
        cells += layers * count * np.arange(rows)[:, None]

    def above_each_cut(terms: Floats | None) -> Floats:
        flat = None if terms is None else terms.reshape(-1)
        table = np.bincount(cells.reshape(-1), flat, rows * layers * count)
        layered = table.astype(np.float64, copy=False).reshape(rows, layers, count)
        for layer in range(layers - 1, 0, -1):
            layered[:, layer - 1] += layered[:, layer]
        return layered

    sums = above_each_cut(weights)
    squares = sums if weights is None else above_each_cut(weights**2)
    totals = sums.sum(axis=2)
    squared = totals if weights is None else squares.sum(axis=2)
    share = ratio(totals[:, 1:], totals[:, :1])
    independent = squared[:, 1:] * (1 - share) ** 2 + (squared[:, :1] - squared[:, 1:]) * share**2
    for layer in range(1, layers):
        sums[:, layer] -= share[:, layer - 1, None] * sums[:, 0]
    return Sums(sums[:, 1:], share * (1 - share), independent, sums[:, 0], squares[:, 0])


def packed(codes: Ints, kept: Bools) -> tuple[Ints, Bools, Ints]:
    """For each row of `kept` (m, n): its columns, which of those are no padding, and their codes.

    Each row's codes count from 0 and keep their order, so sums over a few columns stay small.
    """
    order, counts = stable_order(codes), np.count_nonzero(kept, axis=1)
    filled = np.arange(max(counts.max(), 1)) < counts[:, None]
    columns = np.full(filled.shape, order[0])
    columns[filled] = np.broadcast_to(order, kept.shape)[kept.take(order, axis=1)]
    rising, own = codes[columns], np.zeros(filled.shape, np.intp)
    np.cumsum(rising[:, 1:] > rising[:, :-1], axis=1, out=own[:, 1:])
    return columns, filled, own
