"""The distribution of the ideal threshold: the one whose true coverage is just 1 - alpha."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, row_blocks
from bqcp.posterior.distributions.coverage import Kind, as_points, as_probabilities
from bqcp.posterior.levels import is_confident
from bqcp.posterior.masses.base import Masses
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.masses.tails import weight_below
from bqcp.posterior.numerics.interpolation import interpolated
from bqcp.posterior.numerics.search import first_true

LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdDistribution:
    """A discrete distribution on the calibration scores and +inf, computed without sampling.

    The ideal threshold is at most a score exactly when coverage at that score reaches 1 - alpha.
    So ``ppf(confidence)`` is the confidence rule's threshold. Arguments broadcast against `shape`.
    In a large batch that differs only in its test weights, `mean` and `std` are interpolated
    between exact values, to about nine digits.

    >>> from bqcp import Posterior
    >>> ideal = Posterior(range(1, 201)).threshold_distribution(0.1)
    >>> print(ideal.ppf(0.95), ideal.mean().round(1), ideal.std().round(1))
    188.0 181.0 4.2
    """

    scores: SortedScores
    masses: dict[float, Masses]
    alphas: Floats
    shape: tuple[int, ...]
    kind: Kind
    rough: bool = False
    """Whether a map's moments may have just four digits, or two where an outlier dominates."""

    @property
    def p_infinite(self) -> Any:
        """The probability that no calibration score is large enough."""
        return 1 - self.cdf(LARGEST)

    def cdf(self, threshold: Any) -> Any:
        """P(ideal threshold <= `threshold`)."""

        def reach(alpha: float, rows: Ints, at: Floats) -> Floats:
            return self.masses[alpha].reach(rows, self.scores.count(rows, at), alpha)

        return self._elementwise(reach, as_points(threshold))

    def pmf(self, threshold: Any) -> Any:
        """The probability of exactly this value. Tied scores pool theirs."""
        at = as_points(threshold)
        below = np.where(at == -np.inf, 0, self.cdf(np.nextafter(at, -np.inf)))
        return np.maximum(self.cdf(at) - below, 0)

    def ppf(self, q: Any) -> Any:
        """The smallest score, or +inf, at which `cdf` reaches `q`."""

        def quantile(alpha: float, rows: Ints, level: Floats) -> Floats:
            def holds(which: Ints, rank: Ints) -> np.ndarray:
                reach = self.masses[alpha].reach(rows[which], rank, alpha)
                return is_confident(reach, level[which])

            return self.scores.at(rows, first_true(holds, 1, self.scores.sizes[rows] + 1))

        return self._elementwise(quantile, as_probabilities(q))

    def mean(self) -> Any:
        """The mean, given that the threshold is finite; inf where it cannot be."""
        return self._moments[0].reshape(self.shape).copy()[()]

    def std(self) -> Any:
        """The standard deviation, given that the threshold is finite; inf where it cannot be."""
        return self._moments[1].reshape(self.shape).copy()[()]

    def _elementwise(self, answer: Callable[[float, Ints, Floats], Floats], at: Floats) -> Any:
        entries = np.arange(len(self.scores.sizes) * len(self.alphas)).reshape(self.shape)
        entries, at = np.broadcast_arrays(entries, at)
        rows, levels = np.divmod(entries, len(self.alphas))
        result = np.empty(at.shape)
        for level, alpha in enumerate(self.alphas):
            chosen = levels == level
            result[chosen] = answer(alpha, np.asarray(rows)[chosen], at[chosen])
        return result[()]

    @cached_property
    def _moments(self) -> Floats:
        return np.stack([self._moments_at(alpha).T for alpha in self.alphas.tolist()], axis=-1)

    def _moments_at(self, alpha: float) -> Floats:
        masses, order, first = self.masses[alpha], self.scores, self.scores.of(0)
        moments = np.full((len(order.sizes), 2), np.nan)
        if order.all_alike and len(first) and np.isfinite(first[[0, -1]]).all():
            moments = masses.threshold_moments(first, alpha, self.rough)
        if not len(rows := np.flatnonzero(np.isnan(moments[:, 0]))):
            return moments

        # Rows that share their weights differ in a number or two, on which moments depend smoothly.
        def at(logs: Floats) -> Floats:
            copies, unit = np.zeros(logs.shape[1], dtype=np.intp), np.exp(logs[1])
            alike = masses.like_first(np.expm1(logs[0]) * unit, unit)
            return _moments(order.take(copies), alike, alpha, np.arange(len(unit))).T

        if masses.tails.shared and order.all_alike:
            test, unit = masses.test_weight[rows], masses.unit[rows]
            moments[rows] = interpolated(at, np.array([np.log1p(test / unit), np.log(unit)])).T
        else:
            moments[rows] = _moments(order, masses, alpha, rows)
        return moments


def _moments(order: SortedScores, masses: Masses, alpha: float, wanted: Ints) -> Floats:
    """The mean and standard deviation of each `wanted` row, from the probability of every score."""
    rows = np.arange(len(order.sizes))
    finite = order.count(rows, np.full(len(rows), LARGEST))
    first, last = masses.window(alpha)
    last = np.minimum(last, finite)
    first = np.where(finite < order.sizes, 1, np.maximum(first, 1))
    possible = wanted[weight_below(masses.tails, wanted, last[wanted]) > 0]
    moments = np.full((len(rows), 2), np.inf)
    for block in row_blocks(len(possible), int((last - first).max()) + 1, 2**19):
        some = possible[block]
        moments[some] = _window_moments(order, masses, alpha, some, first[some], last[some])
    return moments[wanted]


def _window_moments(
    order: SortedScores, masses: Masses, alpha: float, rows: Ints, first: Ints, last: Ints
) -> Floats:
    """Mean and deviation over each row's ranks from `first` to `last`, laid end to end."""
    first = np.minimum(first, last)
    lengths = last - first + 1
    ends = np.cumsum(lengths)
    starts, owner = ends - lengths, np.repeat(np.arange(len(rows)), lengths)
    rank = np.arange(ends[-1]) + (first - starts)[owner]
    cdf = masses.reach(rows[owner], rank, alpha)
    # Where even the largest score's chance underflows, it still dwarfs the others'.
    cdf[ends - 1] = np.maximum(cdf[ends - 1], 1e-300)
    pmf = np.diff(cdf, prepend=0)
    pmf[starts] = cdf[starts]
    pmf = np.maximum(pmf, 0) / cdf[ends - 1][owner]
    # A score of -inf marks a row that is always covered: it counts as the lowest finite.
    scores = order.at(rows[owner], rank)
    lowest = np.minimum.reduceat(np.where(scores > -np.inf, scores, LARGEST), starts)
    top = scores[ends - 1]
    anchor = np.where(top > -np.inf, top, lowest)
    span = np.where(anchor > lowest, anchor - lowest, 1.0)
    scaled = (np.maximum(scores, lowest[owner]) - anchor[owner]) / span[owner]
    mean = np.add.reduceat(pmf * scaled, starts)
    variance = np.add.reduceat(pmf * (scaled - mean[owner]) ** 2, starts)
    return np.column_stack([top + mean * span, np.sqrt(variance) * span])
