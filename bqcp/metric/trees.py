"""Trees as a few arrays, with leaves that are large where the response's law is steady."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints
from bqcp.storage.objects import Stored

EVIDENCE = 4.0
"""A split must remove this many rows' worth of its node's variance. Noise removes about 2 or 3."""

LARGEST_LEAF = 32
"""In leaf sizes. Larger nodes split on any evidence, which finds interactions."""

FEWEST_MEMBERS = 2
"""A leaf must still hold a row when one is left out."""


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


def pruned(
    grown: list[Any], member_nodes: list[Ints], covariates: RankedCovariates, leaf_size: int
) -> Trees:
    """scikit-learn's `grown` trees, each cut back at its first weak splits.

    `member_nodes` has, for each tree, the end node of every row that fills its leaves.
    scikit-learn numbers nodes depth first, so each subtree is a run of numbers.
    """
    sizes = [tree.node_count for tree in grown]
    roots = np.cumsum([0, *sizes[:-1]])

    def joined(field: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, field) for tree in grown])

    rows, variance = joined("n_node_samples"), joined("impurity")
    left, right = (joined(f"children_{side}") + roots.repeat(sizes) for side in ("left", "right"))
    squares = rows * variance
    has_evidence = squares - squares[left] - squares[right] > EVIDENCE * variance
    is_strong = (joined("children_left") >= 0) & (has_evidence | (rows > LARGEST_LEAF * leaf_size))
    members_at = [np.bincount(at, minlength=n) for at, n in zip(member_nodes, sizes, strict=True)]
    members_before = np.append(0, np.concatenate(members_at).cumsum())

    levels = []
    nodes, ends = roots, roots + sizes
    while len(nodes):
        members = np.diff(members_before[[nodes, right[nodes], ends]], axis=0)
        splits = is_strong[nodes] & (members.min(axis=0) >= FEWEST_MEMBERS)
        levels.append((nodes, splits))
        nodes, ends = nodes[splits], ends[splits]
        nodes, ends = np.c_[left[nodes], right[nodes]].ravel(), np.c_[right[nodes], ends].ravel()

    kept, splits = map(np.concatenate, zip(*levels, strict=True))
    columns, thresholds = joined("feature")[kept] * splits, joined("threshold")[kept] * splits
    first_children = np.where(splits, len(grown) + 2 * (splits.cumsum() - 1), -1)
    return Trees(len(grown), columns, covariates.cuts(columns, thresholds), first_children)


def _half_ranks(ascending: Floats, values: Floats) -> Ints:
    return ascending.searchsorted(values, "left") + ascending.searchsorted(values, "right")
