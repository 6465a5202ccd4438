"""Sums of calibration weights above a rank: all that thresholds need to know of the weights.

Three layouts answer the same questions, each at the cost of what it stores. Weights are in the
order of their scores, and at most 1, so that their squares cannot overflow.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, row_blocks


class Cut(NamedTuple):
    """A rank, with the sum of the weights above it and the sum of their squares."""

    rank: Ints
    weight: Floats
    squares: Floats


class Tails(Protocol):
    """The calibration weights of a batch of posteriors."""

    weighted: bool
    """False if no weights were given, so that sums are counts."""
    shared: bool
    """Whether every row has the same vector of weights."""
    sizes: Ints
    total: Floats
    squares: Floats

    def above(self, rows: Ints, rank: Ints) -> Floats:
        """The weight above `rank`, which runs from 0 to n."""

    def cut(self, limit: Floats) -> Cut:
        """For each row, the lowest rank with at most `limit` above it; n if `limit` is negative."""

    def of(self, row: int) -> Floats:
        """One row's weights."""

    def dense(self, rows: Ints, rank: int = 0) -> Floats:
        """These rows' weights above `rank`, to read only. Short rows end in zeros."""

    def take(self, rows: Ints) -> "Tails":
        """The batch of these rows."""


class EqualTails:
    """Every weight is 1, so sums are counts."""

    weighted = shared = False

    def __init__(self, sizes: Ints) -> None:
        self.sizes = sizes
        self.total = self.squares = sizes.astype(np.float64)

    def above(self, rows: Ints, rank: Ints) -> Floats:
        return self.total[rows] - rank

    def cut(self, limit: Floats) -> Cut:
        count = np.floor(np.clip(limit, 0, self.total))
        return Cut(self.sizes - count.astype(np.intp), count, count)

    def of(self, row: int) -> Floats:
        return np.ones(self.sizes[row])

    def dense(self, rows: Ints, rank: int = 0) -> Floats:
        return (np.arange(rank, self.sizes.max()) < self.sizes[rows, None]).astype(np.float64)

    def take(self, rows: Ints) -> "EqualTails":
        return EqualTails(self.sizes[rows])


class SharedTails:
    """One vector of weights serves every row; only the test weights differ."""

    weighted = shared = True

    def __init__(self, weights: Floats, rows: int, sums: Floats | None = None) -> None:
        self.weights, self.sizes = weights, np.full(rows, len(weights))
        self.sums = _running(np.stack([weights, weights**2])[:, ::-1]) if sums is None else sums
        self.total, self.squares = np.full(rows, self.sums[0, -1]), np.full(rows, self.sums[1, -1])

    def above(self, rows: Ints, rank: Ints) -> Floats:
        return np.asarray(self.sums[0][len(self.weights) - rank])

    def cut(self, limit: Floats) -> Cut:
        count = np.where(limit < 0, 0, np.searchsorted(self.sums[0], limit, side="right") - 1)
        return Cut(len(self.weights) - count, self.sums[0][count], self.sums[1][count])

    def of(self, row: int) -> Floats:
        return self.weights

    def dense(self, rows: Ints, rank: int = 0) -> Floats:
        return np.broadcast_to(self.weights[rank:], (len(rows), len(self.weights) - rank))

    def take(self, rows: Ints) -> "SharedTails":
        return SharedTails(self.weights, len(rows), self.sums)


class RowTails:
    """Each row has its own weights.

    A running sum of them all costs several times more than plain sums, which vectorise. So this
    keeps the sums of blocks, counted from the top score, and looks inside one block when asked.
    """

    BLOCK = 32
    weighted, shared = True, False

    def __init__(self, weights: Floats, fill: Callable[[slice], object] | None = None) -> None:
        """`fill` writes some rows of `weights` just before they are summed, while still cached."""
        self.weights = np.ascontiguousarray(weights)
        rows, self.size = weights.shape
        self.sizes = np.full(rows, self.size)
        whole, rest = divmod(self.size, self.BLOCK)
        blocks = self.weights[:, rest:].reshape(rows, whole, self.BLOCK)
        sums = np.empty((2, rows, whole + 1))
        for some in row_blocks(rows, self.size):
            if fill is not None:
                fill(some)
            np.matmul(blocks[some], _ONES, out=sums[0, some, 1:])
            np.vecdot(blocks[some], blocks[some], out=sums[1, some, 1:])
        lowest = self.weights[:, :rest]
        sums[0, :, 0], sums[1, :, 0] = np.einsum("ij->i", lowest), np.vecdot(lowest, lowest)
        self.sums = _running(sums[..., ::-1])
        self.total, self.squares = self.sums[..., -1]

    def above(self, rows: Ints, rank: Ints) -> Floats:
        if len(rank) * self.BLOCK > self.weights.size:
            return np.asarray(_running(self.weights[:, ::-1])[rows, self.size - rank])
        block, count = np.divmod(self.size - rank, self.BLOCK)
        inside = np.einsum("ij,ij->i", self._block(rows, block), count[:, None] > _STEPS)
        return np.asarray(self.sums[0, rows, block] + inside)

    def cut(self, limit: Floats) -> Cut:
        rows = np.arange(len(limit))
        beyond = self.sums[0, :, 1:] > limit[:, None]
        beyond[:, -1] = True
        block = beyond.argmax(axis=1)
        weight, squares = self.sums[:, rows, block]
        inside = self._block(rows, block)
        taken = np.cumsum(inside, axis=1) <= (limit - weight)[:, None]
        inside *= taken
        rank = (
            self.size
            - block * self.BLOCK
            - np.where(taken[:, -1], self.BLOCK, taken.argmin(axis=1))
        )
        weight = weight + np.einsum("ij->i", inside)
        return Cut(np.maximum(rank, 0), weight, squares + np.vecdot(inside, inside))

    def of(self, row: int) -> Floats:
        return np.asarray(self.weights[row])

    def dense(self, rows: Ints, rank: int = 0) -> Floats:
        return np.asarray(self.weights[rows, rank:])

    def take(self, rows: Ints) -> "RowTails":
        return RowTails(self.weights[rows])

    def _block(self, rows: Ints, block: Ints) -> Floats:
        """One block of each row, from the top down, and zeros past the lowest score."""
        whole, rest = divmod(self.size, self.BLOCK)
        short = np.flatnonzero(block >= whole)
        if len(short) == len(rows):
            inside = np.zeros((len(rows), self.BLOCK))
        else:
            blocks = self.weights[:, rest:].reshape(-1, whole, self.BLOCK)
            inside = blocks[rows, np.maximum(whole - 1 - block, 0), ::-1]
        if len(short):
            inside[short, :rest] = self.weights[rows[short], :rest][:, ::-1]
            inside[short, rest:] = 0
        return inside


_STEPS, _ONES = np.arange(RowTails.BLOCK), np.ones(RowTails.BLOCK)


def tails_of(weights: Floats | None, sizes: Ints) -> Tails:
    """The layout for no weights, weights (n,), or weights (m, n)."""
    if weights is None:
        return EqualTails(sizes)
    return SharedTails(weights, len(sizes)) if weights.ndim == 1 else RowTails(weights)


def weight_below(tails: Tails, rows: Ints, rank: Ints) -> Floats:
    """The weight of the scores up to `rank`, from 0 to n. `rows` broadcasts to its shape."""
    above = tails.above(np.broadcast_to(rows, rank.shape).reshape(-1), rank.reshape(-1))
    return np.where(rank > 0, np.maximum(tails.total[rows] - above.reshape(rank.shape), 0), 0)


def gap_weights(tails: Tails, test_weight: Floats, rows: Ints) -> Floats:
    """The weights of all n + 1 gaps of these rows."""
    return np.concatenate([tails.dense(rows), test_weight[rows, None]], axis=1)


def _running(terms: Floats) -> Floats:
    """Sums of the first 0, 1, 2, ... terms along the last axis."""
    sums = np.empty((*terms.shape[:-1], terms.shape[-1] + 1))
    sums[..., 0] = 0
    np.cumsum(terms, axis=-1, out=sums[..., 1:])
    return sums
