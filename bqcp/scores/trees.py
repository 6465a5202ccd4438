"""scikit-learn's trees as a few arrays, which can be saved without pickle."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints
from bqcp.storage.objects import Stored


@dataclass(frozen=True, eq=False)
class Trees(Stored):
    """The nodes of `count` trees, numbered together with the roots first.

    From node j, a row goes to node `left[j]` if its covariate `column[j]` is at most `cut[j]`, and
    else to the node after that one. `left` is -1 at a leaf.
    """

    count: int
    column: Ints
    cut: Floats
    left: Ints

    @classmethod
    def joined(cls, grown: list[Any], covariates: "RankedCovariates") -> tuple[Self, Floats]:
        """scikit-learn's `grown` regression trees, and the value of each node."""
        sizes = [tree.node_count for tree in grown]
        roots = np.cumsum([0, *sizes[:-1]])
        left, right, column, threshold, value = (
            np.concatenate([getattr(tree, field) for tree in grown])
            for field in ("children_left", "children_right", "feature", "threshold", "value")
        )
        splits = left >= 0
        children = (np.column_stack([left, right]) + roots.repeat(sizes)[:, None])[splits]
        order = np.append(roots, children)
        first_children = np.where(splits, len(grown) + 2 * (splits.cumsum() - 1), -1)
        column, threshold = (column * splits)[order], (threshold * splits)[order]
        trees = cls(len(grown), column, covariates.cuts(column, threshold), first_children[order])
        return trees, value.ravel()[order]

    def leaves(self, X: Floats) -> Ints:
        """The leaf of each row in each tree, shape (m, count)."""
        nodes = np.tile(np.arange(self.count), len(X))
        moving = np.flatnonzero(self.left[nodes] >= 0)
        at, row_starts, cells = nodes[moving], moving // self.count * X.shape[1], X.ravel()
        while len(moving):
            at = self.left[at] + (cells[row_starts + self.column[at]] > self.cut[at])
            nodes[moving] = at
            inner = np.flatnonzero(self.left[at] >= 0)
            moving, at, row_starts = moving[inner], at[inner], row_starts[inner]
        return nodes.reshape(len(X), self.count)


class RankedCovariates:
    """Each covariate as twice its mid-rank among the training values.

    scikit-learn's trees work in float32 with an absolute tolerance, which would blur times, map
    coordinates and small units. So they are grown on these ranks.
    """

    def __init__(self, X: Floats) -> None:
        self.ascending = np.sort(X.T, axis=1)
        self.ascending_ranks = np.array([_half_ranks(each, each) for each in self.ascending])
        ranks = np.transpose(list(map(_half_ranks, self.ascending, X.T)))
        self.ranks: NDArray[np.float32] = np.array(ranks, np.float32, order="C")

    def cuts(self, columns: Ints, thresholds: Floats) -> Floats:
        """The largest value of each column whose entry in `ranks` is at most its threshold."""
        highest = thresholds.astype(np.intp)
        places = columns, (highest // 2).clip(max=self.ascending.shape[1] - 1)
        values, included = self.ascending[places], self.ascending_ranks[places] <= highest
        cuts: Floats = np.where(included, values, np.nextafter(values, -np.inf))
        return cuts


def _half_ranks(ascending: Floats, values: Floats) -> Ints:
    return ascending.searchsorted(values, "left") + ascending.searchsorted(values, "right")
