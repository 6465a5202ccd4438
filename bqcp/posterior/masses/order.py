"""The sorted scores behind each posterior of a batch."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, as_floats, require_fits
from bqcp.inputs.codes import stable_order
from bqcp.inputs.errors import InputError
from bqcp.posterior.numerics.search import count_leading


@dataclass(frozen=True)
class SortedScores:
    """Row i's scores are ``values[starts[i]:starts[i] + sizes[i]]``. Rows may share theirs."""

    values: Floats
    starts: Ints
    sizes: Ints

    @classmethod
    def shared(cls, ascending: Floats, rows: int) -> Self:
        return cls(ascending, np.zeros(rows, np.intp), np.full(rows, len(ascending)))

    @classmethod
    def stacked(cls, ascending: Floats) -> Self:
        rows, size = ascending.shape
        return cls(ascending.reshape(-1), np.arange(rows) * size, np.full(rows, size))

    @classmethod
    def grouped(cls, scores: Floats, codes: Ints, groups: int) -> Self:
        sizes = np.bincount(codes, minlength=groups)
        edges = np.concatenate([[0], np.cumsum(sizes)])
        values = scores[stable_order(codes)]
        for start, stop in pairwise(edges.tolist()):
            values[start:stop].sort()
        return cls(values, edges[:-1], sizes)

    @property
    def all_alike(self) -> bool:
        """Whether every row has the same scores."""
        return bool(np.ptp(self.starts) == np.ptp(self.sizes) == 0)

    def at(self, rows: Ints, rank: Ints) -> Floats:
        """S(rank), counted from 1. Rank n + 1 is +inf."""
        found = self.values.take(self.starts[rows] + rank - 1, mode="clip")
        return np.where(rank > self.sizes[rows], np.inf, found)

    def count(self, rows: Ints, threshold: Floats) -> Ints:
        """How many of the n + 1 scores are at most `threshold`. Arguments broadcast."""
        return np.asarray(self._before(rows, threshold, "right") + (threshold == np.inf))

    def count_below(self, rows: Ints, threshold: Floats) -> Ints:
        """How many scores are less than `threshold`."""
        return self._before(rows, threshold, "left")

    def of(self, row: int) -> Floats:
        """One row's scores, read-only."""
        scores = self.values[self.starts[row] : self.starts[row] + self.sizes[row]]
        scores.flags.writeable = False
        return scores

    def padded(self) -> Floats:
        """(n,) if all rows share their scores; else (m, n), with short rows ending in +inf."""
        if self.all_alike and not self.starts[0]:
            return self.of(0)
        ranks = np.arange(1, self.sizes.max() + 1)
        require_fits(len(self.sizes) * len(ranks), "The scores", "Index the batch first.")
        return self.at(np.arange(len(self.sizes))[:, None], ranks)

    def has_ties(self) -> bool:
        """Whether two scores of one row are equal."""
        before = np.concatenate([[0], np.cumsum(self.values[1:] == self.values[:-1])])
        starts, sizes = self.starts[self.sizes > 1], self.sizes[self.sizes > 1]
        return bool((before[starts + sizes - 1] > before[starts]).any())

    def take(self, rows: Ints) -> "SortedScores":
        return SortedScores(self.values, self.starts[rows], self.sizes[rows])

    def _before(self, rows: Ints, threshold: Floats, side: Literal["left", "right"]) -> Ints:
        shape = np.broadcast_shapes(rows.shape, threshold.shape)
        if self.all_alike:
            return np.searchsorted(self.of(0), np.broadcast_to(threshold, shape), side)
        precedes, starts = np.less if side == "left" else np.less_equal, self.starts[rows] - 1
        return count_leading(
            lambda rank: precedes(self.values.take(starts + rank, mode="clip"), threshold),
            self.sizes[rows],
            shape,
        )


def as_threshold_columns(
    threshold: Any, shape: tuple[int, ...], name: str = "threshold"
) -> tuple[Floats, tuple[int, ...]]:
    """Thresholds as (rows, T) for a posterior of this `shape`, and the axes that T stands for."""
    at = as_floats(threshold, name, allow_infinite=True)
    if shape and at.shape[:1] not in ((), (1,), shape):
        raise InputError(
            f"{name} has shape {at.shape}, but a batch of shape {shape} takes one number, (m,) "
            "or (m, T).",
            field=name,
        )
    last = at.shape[len(shape) :]
    return np.broadcast_to(at, shape + last).reshape(*(shape or (1,)), -1), last
