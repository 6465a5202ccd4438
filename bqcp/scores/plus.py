"""CV+ and cross-conformal sets: each held-out score is set against the model that left it out.

A candidate y is scored under every model. Its rank is one more than the number of held-out scores
that it exceeds under their own model. The held-out rows have the ranks 1 to n, so a posterior over
those gives the highest rank to admit, and that is the threshold.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, row_blocks
from bqcp.scores.regression import Pair
from bqcp.scores.sides import Derived
from bqcp.storage.objects import Stored

CELLS = 2**17


@dataclass(frozen=True, eq=False)
class FoldScores(Stored):
    """The held-out scores, in a falling list for each fold. A fold's rows share their models."""

    values: Floats
    sizes: Ints
    mixing: Floats | None
    """Each fold's weight on each model, (folds, models); None if fold k has just model k."""

    @classmethod
    def of(cls, scores: Floats, folds: Ints, count: int, mixing: Floats | None) -> Self:
        order = np.lexsort((-scores, folds))
        return cls(scores[order], np.bincount(folds, minlength=count), mixing)

    def by_fold(self, outputs: Floats) -> Iterator[tuple[slice, Floats]]:
        """Blocks of the models' `outputs`, (m, models, ...), as (rows, folds, ...)."""
        width = len(self.sizes) if self._are_long else len(self.values)
        for rows in row_blocks(len(outputs), width * outputs[0, 0].size, CELLS):
            block = outputs[rows]
            if self.mixing is not None:
                block = np.moveaxis(np.tensordot(block, self.mixing, (1, 1)), -1, 1)
            yield rows, block

    def ranks(self, scores: Floats) -> Floats:
        """The rank of each candidate, (m, ...), from its `scores` by fold, (m, folds, ...)."""
        if not self._are_long:
            own = np.moveaxis(scores, 1, -1)[..., self._folds]
            return np.asarray(1.0 + np.count_nonzero(own > self.values, axis=-1))
        ranks = np.ones(scores[:, 0].shape)
        for fold, falling in enumerate(np.split(self.values, self._starts[1:])):
            ranks += falling[::-1].searchsorted(scores[:, fold])
        return ranks

    def select(self, end: Callable[[Floats, Floats], Floats], block: Floats, rank: Floats) -> Any:
        """For each row of `block`, the `rank`-th lowest of ``end(its fold's outputs, score)``.

        `end` must rise with the score. Past the last rank it is that of an infinite score.
        """
        count = len(self.values)
        above = count - np.floor(rank.clip(1, count)).astype(np.intp)
        found = (self._merged if self._are_long else self._sorted)(end, block, above)
        return np.where(rank < count + 1, found, np.inf)

    def _sorted(self, end: Callable[[Floats, Floats], Floats], block: Floats, above: Ints) -> Any:
        outputs = block[:, self._folds].reshape(-1, *block.shape[2:])
        ends = end(outputs, np.tile(self.values, len(block))).reshape(len(block), -1)
        return np.sort(ends)[np.arange(len(block)), -1 - above]

    def _merged(self, end: Callable[[Floats, Floats], Floats], block: Floats, above: Ints) -> Any:
        """Drop the `above` highest ends of each row, in strides that halve, and take the next.

        Look one stride down each of the K lists. Fewer than K strides of values can exceed the
        highest value seen, so while that many are left to drop, its whole stride can go.
        """
        count, left = len(self.sizes), above.copy()
        outputs = block.reshape(-1, *block.shape[2:])
        tops, stops = (np.tile(one, len(block)) for one in (self._starts, self.sizes.cumsum()))

        def look(cells: Any, stride: int) -> Floats:
            places = tops[cells] + (stride - 1)
            ends = end(outputs[cells], self.values.take(places, mode="clip"))
            return np.where(places < stops[cells], ends, -np.inf)

        while True:
            stride = max(1, int(left.max()) // (2 * count))
            seen = look(slice(None), stride).reshape(-1, count)
            while len(rows := np.flatnonzero(left > count * (stride - 1))):
                some = seen if len(rows) == len(seen) else seen[rows]
                cells = rows * count + some.argmax(axis=1)
                tops[cells] += stride
                left[rows] -= stride
                seen.reshape(-1)[cells] = look(cells, stride)
            if stride == 1:
                return seen.max(axis=1)

    @property
    def _are_long(self) -> bool:
        """Whether it pays to search the lists, and not to score every held-out row."""
        return len(self.sizes) ** 2 <= len(self.values)

    @cached_property
    def _starts(self) -> Ints:
        return np.append(0, self.sizes.cumsum()[:-1])

    @cached_property
    def _folds(self) -> Ints:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)


@dataclass(frozen=True, eq=False)
class Plus(Derived):
    """The CV+ interval of a `score`, for the outputs of all models, (m, models, ...)."""

    below: FoldScores
    above: FoldScores

    def point(self, predictions: Floats) -> Floats:
        return self.score.point(predictions.mean(axis=1))

    def excess(self, predictions: Floats, y: Floats) -> Pair:
        ranks = np.empty((2, len(y)))
        for rows, block in self.below.by_fold(predictions):
            outputs = block.reshape(-1, *block.shape[2:])
            below, above = self.score.excess(outputs, y[rows].repeat(block.shape[1]))
            ranks[0, rows] = self.below.ranks(below.reshape(len(block), -1))
            ranks[1, rows] = self.above.ranks(above.reshape(len(block), -1))
        return ranks[0], ranks[1]

    def ends(self, predictions: Floats, below: Floats, above: Floats) -> Pair:
        lower, upper = np.empty((2, len(predictions)))
        for rows, block in self.below.by_fold(predictions):
            lower[rows] = -self.below.select(partial(self._reach, 0), block, below[rows])
            upper[rows] = self.above.select(partial(self._reach, 1), block, above[rows])
        return lower, upper

    def _reach(self, end: int, outputs: Floats, scores: Floats) -> Floats:
        """The upper end, or minus the lower one."""
        lower, upper = self.score.ends(outputs, scores, scores)
        return upper if end else -lower


def ordinal_ranks(scores: Floats) -> Floats:
    """1 to n. Ties are shuffled, because in row order they would pass for dependent rows."""
    shuffled, ranks = np.random.default_rng(0).permutation(len(scores)), np.empty(len(scores))
    ranks[shuffled[scores[shuffled].argsort(kind="stable")]] = np.arange(1, len(scores) + 1)
    return ranks
