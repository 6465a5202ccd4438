"""Pruning, which makes leaves large where the response's law is steady."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Ints
from bqcp.scores.trees import RankedCovariates, Trees

EVIDENCE = 4.0
"""A split must remove this many rows' worth of its node's variance. Noise removes about 2 or 3."""

LARGEST_LEAF = 32
"""In leaf sizes. Larger nodes split on any evidence, which finds interactions."""

FEWEST_MEMBERS = 2
"""A leaf must still hold a row when one is left out."""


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
