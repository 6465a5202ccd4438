"""Bounds on the coverage of every threshold at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints, require_fits, row_blocks
from bqcp.inputs.codes import rows_alike
from bqcp.inputs.errors import InputError, warn
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.levels import as_alphas
from bqcp.posterior.masses.base import Masses
from bqcp.posterior.masses.order import SortedScores, as_threshold_columns
from bqcp.posterior.masses.tails import weight_below
from bqcp.posterior.numerics.search import first_true
from bqcp.posterior.numerics.simultaneous import lower_bounds

ROUNDING = 1e-6
"""Of one observation. Sums of weights that are this close to a whole number count as it."""


@dataclass(frozen=True, eq=False, repr=False)
class Band:
    """With probability `confidence`, coverage is within these bounds at every threshold.

    So a threshold may be picked after looking. It unpacks as `lower`, `upper`, which are in the
    order and shape of the posterior's `scores`.

    >>> from bqcp import Posterior
    >>> band = Posterior(range(1, 201)).band(0.95)
    >>> lower, upper = band
    >>> print(f"{lower[180]:.3f} to {upper[180]:.3f}; {band.threshold(0.1)}")
    0.823 to 0.955; 193.0
    """

    scores: SortedScores
    masses: Masses
    shape: tuple[int, ...]
    confidence: float
    side: str
    kind: Kind

    def __post_init__(self) -> None:
        if self.side not in ("both", "lower"):
            raise InputError(f"side must be 'both' or 'lower', not {self.side!r}.", field="side")

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.lower, self.upper))

    @cached_property
    def lower(self) -> Floats:
        return self._at_each_score(lambda counts: self.lower_at_rank(self._rows, counts))

    @cached_property
    def upper(self) -> Floats:
        # A score that repeats has mass of its own, which can reach as far as the next score.
        # So can a row that weighs less than one observation.
        scores = np.atleast_2d(self.scores.padded())
        tied = ((scores[:, 1:] == scores[:, :-1]) & (scores[:, 1:] < np.inf)).any(axis=1)[:, None]
        tied |= self.kind == "approximate"
        return self._at_each_score(lambda counts: self.upper_at_rank(self._rows, counts, tied))

    def at(self, threshold: Any) -> tuple[Any, Any]:
        """The lower and the upper bound at any thresholds, shaped as for `coverage_at`."""
        columns, last = as_threshold_columns(threshold, self.shape)
        counts = self.scores.count(self._rows, columns)
        lower, upper = (end(self._rows, counts) for end in (self.lower_at_rank, self.upper_at_rank))
        return lower.reshape(self.shape + last)[()], upper.reshape(self.shape + last)[()]

    def threshold(self, alpha: Any = 0.1) -> Any:
        """The smallest score whose lower bound reaches 1 - alpha; else +inf, with a warning."""
        alphas = as_alphas(alpha)
        rows, levels = (one.reshape(-1) for one in np.broadcast_arrays(self._rows, alphas))

        def reaches(which: Ints, rank: Ints) -> Bools:
            return np.asarray(self.lower_at_rank(rows[which], rank) >= 1 - levels[which])

        rank = first_true(reaches, 1, self.scores.sizes[rows] + 1)
        if (short := rank > self.scores.sizes[rows]).any():
            warn(
                f"The threshold is infinite: the band never reaches alpha={levels[short].max():g}. "
                "Use more calibration points or a larger alpha."
            )
        return self.scores.at(rows, rank).reshape(self.shape + alphas.shape)[()]

    def lower_at_rank(self, rows: Ints, rank: Ints) -> Floats:
        """The lower bound where `rank` scores are covered, from 0 to n + 1, in these rows."""
        covered = np.floor(self._covered(rows, rank) + ROUNDING)
        return self._bounds(rows, covered)

    def upper_at_rank(self, rows: Ints, rank: Ints, next_gap: Bools | bool = True) -> Floats:
        """The upper bound there. `next_gap` is for a threshold that may lie between scores."""
        if self.side == "lower":
            return np.ones(rank.shape)
        # For an upper bound, the worst place for a heavy test point is among the covered.
        heavy = np.maximum(self.masses.test_weight * self._per_weight - 1, 0)[rows]
        covered = np.ceil(self._covered(rows, rank) + (heavy + next_gap - ROUNDING))
        return 1 - self._bounds(rows, np.maximum(self._observations[rows] - covered, 0))

    def __repr__(self) -> str:
        return f"Band(confidence={self.confidence:g}, side={self.side!r}, kind={self.kind!r})"

    def _covered(self, rows: Ints, rank: Ints) -> Floats:
        """The Dirichlet shapes up to `rank`, added up."""
        sizes = self.scores.sizes[rows]
        below = weight_below(self.masses.tails, rows, np.minimum(rank, sizes))
        covered = below * self._per_weight[rows]
        return np.where(rank > sizes, self._observations[rows], covered)

    def _bounds(self, rows: Ints, covered: Floats) -> Floats:
        """Dirichlet masses that add up to whole shapes are the gaps between sorted uniforms."""
        # By Harris's inequality, one side of a band holds with at least the root of its confidence.
        confidence = self.confidence if self.side == "both" else self.confidence**2
        ranks, sizes = covered.astype(np.intp), self._observations[rows] - 1
        if sizes.min() == sizes.max():
            return lower_bounds(ranks, int(sizes.min()), confidence)
        sizes, bounds = np.broadcast_to(sizes, ranks.shape).reshape(-1), np.empty(ranks.size)
        for alike in rows_alike(sizes):
            bounds[alike] = lower_bounds(ranks.flat[alike], int(sizes[alike[0]]), confidence)
        return bounds.reshape(ranks.shape)

    def _at_each_score(self, bound: Callable[[Ints], Floats]) -> Floats:
        """`bound` of the number of scores that each score covers."""
        rows, size = len(self._rows), int(self.scores.sizes.max())
        require_fits(rows * size, "The band", "Ask for some thresholds with band.at.")
        scores, bounds = np.atleast_2d(self.scores.padded()), np.empty((rows, size))
        ties = (scores[:, 1:] == scores[:, :-1]).any() or (scores[:, -1] == np.inf).any()
        for block in row_blocks(size, cells=2**16 if rows == 1 else max(2**22 // rows, 1)):
            counts = np.arange(block.start, block.stop) + np.ones_like(self._rows)
            counts = self.scores.count(self._rows, scores[:, block]) if ties else counts
            bounds[:, block] = bound(counts)
        return bounds.reshape(*self.shape, size)

    @cached_property
    def _observations(self) -> Ints:
        """The concentration, rounded down: n + 1 at equal weights."""
        total = self.masses.tails.total + self.masses.test_weight
        return np.maximum(total / self.masses.unit + ROUNDING, 1).astype(np.intp)

    @cached_property
    def _per_weight(self) -> Floats:
        return self._observations / (self.masses.tails.total + self.masses.test_weight)

    @cached_property
    def _rows(self) -> Ints:
        return np.arange(len(self.scores.sizes))[:, None]
