"""Rows in time: a series, or a panel whose rows of one time go together.

The variance of a series' mean is its power at the lowest frequencies. The coefficients of the
slowest cosines are nearly independent, so they play the part of units.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints, as_vector, ratio, require
from bqcp.inputs.codes import dense_ranks, sum_by
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import as_labels, factorize
from bqcp.posterior.dependence.sums import Sums
from bqcp.posterior.dependence.units import (
    Basis,
    Units,
    chi_square_ratio,
    evidence,
    kish_count,
    upper_bound,
)

STRETCHES = 128
"""A series is summed over this many stretches of equal weight; half as many cosines are tried."""
FEWEST_COSINES = 8
FLAT = 0.9
"""More cosines are used until fewer of them show more power, at this confidence."""
FEWEST_DETECTED_ROWS = 50
"""An order that was detected, not stated, never leaves fewer effective rows than this."""


@dataclass(frozen=True, eq=False)
class Serial:
    """Pass as `units` when rows that are close in time, or a season apart, may be alike.

    `times` holds each row's time, as numbers or dates, in any order. Only their order counts, and
    rows of one time go together, as in a panel. Without `times`, the rows are in time order.

    >>> from bqcp import design_effect
    >>> errors = np.convolve(np.random.default_rng(0).normal(size=2000), np.ones(24), "valid")
    >>> design_effect(abs(errors) < 8, units=Serial()) > 5
    True
    """

    times: Any = None

    def series(self, rows: int) -> "Series":
        if self.times is None:
            return Series(np.arange(rows), rows)
        codes, distinct = dense_ranks(_sortable(self.times))
        return Series(codes, len(distinct))


@dataclass(frozen=True, eq=False)
class Series(Units):
    """Units that are the steps of a series. Their codes rise with time."""

    times: Ints | None = None
    """If these rows are part of a longer series: each step's position in that."""
    detected: bool = False
    """Whether the order was found by a test. A period may then be the length of a panel's series,
    laid end to end, so that rows at the same phase share a shock."""
    least: float = 1.0
    """A design effect that the rows are known to have at least."""

    @property
    def basis(self) -> Basis:
        return "row order" if self.detected else "series"

    @property
    def independent(self) -> bool:
        return False

    def __str__(self) -> str:
        if self.detected:
            apart = f"{self.period:,} apart" if self.period > 1 else "that stand near each other"
            return f"rows {apart} have similar errors"
        period = f", with a period of {self.period:,}" if self.period > 1 else ""
        return f"they form a series of {self.count:,} step{'s' * (self.count > 1)}{period}"

    def take(self, rows: Ints) -> Self:
        codes, kept = dense_ranks(self.codes[rows])
        times = kept if self.times is None else self.times[kept]
        return replace(self, codes=codes, count=len(kept), times=times)

    def coarse(self) -> Self:
        run = self.count // (8 * STRETCHES * self.period) * self.period
        if run < 2 * self.period:
            return self
        codes, count = self.codes // run, -(-self.count // run) * self.period
        if self.period > 1:
            codes = codes * self.period + self._phases()[self.codes]
        return replace(self, codes=codes, count=count, times=None)

    def design_effect(self, sums: Sums) -> Floats:
        """(m, L), from 1 to what it would be if all rows were copies."""
        effect = self._slow_power(sums)
        if self.period > 1:
            phases = Units(self._phases(), self.period)
            pooled = sums._replace(
                residuals=phases.sum(sums.residuals),
                weights=phases.sum(sums.weights),
                squares=phases.sum(sums.squares),
            )
            effect = np.maximum(effect, self._seasonal_power(sums, phases, pooled))
            if self.detected:
                effect = np.maximum(effect, phases.design_effect(pooled))
        most = sums.rows / (FEWEST_DETECTED_ROWS if self.detected else 1)
        return np.asarray(np.maximum(np.minimum(np.maximum(effect, self.least), most), 1))

    def _phases(self) -> Ints:
        return (np.arange(self.count) if self.times is None else self.times) % self.period

    def _slow_power(self, sums: Sums) -> Floats:
        stretches = _stretches(sums.weights, STRETCHES)[:, None]
        summed = sum_by(stretches, STRETCHES, sums.residuals)
        return _low_frequency_effect(sums, summed[:, :, None], np.ones((len(summed), 1)))

    def _seasonal_power(self, sums: Sums, phases: Units, pooled: Sums) -> Floats:
        """Each phase is a series of its own. A profile that never changes costs nothing."""
        profile = ratio(pooled.residuals, pooled.weights[:, None])[..., phases.codes]
        count = max(4, STRETCHES >> (self.period - 1).bit_length())
        cells = phases.codes * count + _stretches(sums.weights, count)[:, None]
        changes = sums.residuals - profile * sums.weights[:, None]
        summed = sum_by(cells, self.period * count, changes)
        by_phase = summed.reshape(*summed.shape[:2], self.period, count)
        return _low_frequency_effect(sums, by_phase, kish_count(pooled.weights))


def _low_frequency_effect(sums: Sums, summed: Floats, series: Floats) -> Floats:
    """The design effect, from residuals `summed` by series and stretch: (m, L, series, stretch).

    Few cosines are noisy, and many reach frequencies with less power. So their number doubles for
    as long as the power stays level and the rows are worth twice that many. The estimate is
    then taken at its upper bound.
    """
    stretches = summed.shape[-1]
    counts = 2 ** np.arange((stretches // 2).bit_length())
    angles = np.outer(np.arange(stretches) + 0.5, np.arange(1, counts[-1] + 1)) * np.pi / stretches
    coefficients = (summed.reshape(-1, stretches) @ np.cos(angles)).reshape(*summed.shape[:-1], -1)
    power = 2 * np.einsum("mlsj,mlsj->mlj", coefficients, coefficients)
    estimates = sums.relative(np.cumsum(power, axis=-1)[..., counts - 1] / counts)

    freedom, steps = (series * counts)[:, None], kish_count(sums.weights)
    at_least = np.where(
        2 * freedom > FEWEST_COSINES, estimates / chi_square_ratio(FLAT, freedom), 0
    )
    level = np.maximum.accumulate(at_least, axis=-1)[..., :-1] <= estimates[..., 1:]
    more = freedom[..., 1:]
    supported = (more <= FEWEST_COSINES) | (
        level & (2 * more * estimates[..., 1:] <= sums.rows[:, None])
    )
    doublings = np.logical_and.accumulate(supported & (2 * more <= steps[:, None]), axis=-1).sum(
        axis=-1
    )
    all_used = np.minimum(freedom, np.maximum(steps - series, series - 1)[:, None])
    uppers = upper_bound(estimates, all_used)
    # A second, slower dependence may show in half as many cosines, yet not stop the doubling.
    halved = np.where(freedom[..., :-1] > FEWEST_COSINES, uppers[..., :-1], 0)
    uppers[..., 1:] = np.maximum(uppers[..., 1:], halved)
    chosen, upper, used = (
        np.take_along_axis(one, doublings[..., None], axis=-1)[..., 0]
        for one in (estimates, uppers, all_used)
    )
    effect = 1 + (upper - 1) * evidence(chosen, used)
    return np.where(used < 0.5, np.inf, effect)


def _stretches(weights: Floats, count: int) -> Ints:
    """Which of `count` stretches of equal weight each step lies in."""
    running = np.cumsum(weights, axis=1)
    middles = (running - weights / 2) * ratio(count, running[:, -1:])
    return np.asarray(np.minimum(middles.astype(np.intp), count - 1))


def _sortable(times: Any) -> NDArray[Any]:
    """Numbers in the order of these times."""
    values = as_labels(times, "times")
    if values.dtype.kind in "iu":
        return values
    if values.dtype.kind in "fb":
        return as_vector(values, "times")
    if values.dtype.kind in "mM":
        require(~np.isnat(values), values, "times", "is missing", "Fill it in or remove the row.")
        return values.view(np.int64)
    codes, distinct = factorize(values, "times")
    if any(isinstance(one, str) for one in distinct):
        import pandas as pd

        dates = pd.to_datetime(distinct, utc=True, format="ISO8601", errors="coerce")
        remedy = "Pass numbers, or dates written as 2025-01-31."
        require(dates.notna()[codes], values, "times", "has no date", remedy)
        distinct = dates.tolist()
    try:
        return dense_ranks(np.fromiter(distinct, object, len(distinct)))[0][codes]
    except TypeError as error:
        problem = f"times cannot be put in order: {error}."
        raise InputError(problem, "Pass numbers or dates, of one type.", field="times") from None
