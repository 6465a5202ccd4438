"""Leaves that are large where the response's law is steady, and small where it changes."""

from typing import Any

import numpy as np

from bqcp.inputs.arrays import Ints

EVIDENCE = 4.0
"""A split must remove this many rows' worth of its node's variance. Noise removes about 2 or 3."""

LARGEST_LEAF = 32
"""In leaf sizes. Larger nodes split on any evidence: it finds interactions, and bounds the work."""

FEWEST_MEMBERS = 2
"""A leaf must still hold a row when one is left out."""


def merge_weak_splits(trees: list[Any], roots: Ints, member_nodes: Ints, leaf_size: int) -> Ints:
    """Cut every tree back at its first weak splits, and return the leaf of each end node.

    Nodes are numbered through all `trees`, which start at `roots`. `member_nodes` lists the end
    node of every row that fills a leaf. scikit-learn numbers nodes depth first, so each subtree
    is a run of numbers.
    """
    offsets = np.repeat(roots, [tree.node_count for tree in trees])
    left, right, rows, variance = (
        np.concatenate([getattr(tree, field) for tree in trees])
        for field in ("children_left", "children_right", "n_node_samples", "impurity")
    )
    has_children = left >= 0
    left, right = left + offsets, right + offsets
    squares = rows * variance
    has_evidence = squares - squares[left] - squares[right] > EVIDENCE * variance
    is_strong = has_children & (has_evidence | (rows > LARGEST_LEAF * leaf_size))
    members_before = np.append(0, np.bincount(member_nodes, minlength=len(rows)).cumsum())

    is_leaf = np.zeros(len(rows), dtype=bool)
    nodes, ends = roots, np.append(roots[1:], len(rows))
    while len(nodes):
        members = np.diff(members_before[[nodes, right[nodes], ends]], axis=0)
        splits = is_strong[nodes] & (members.min(axis=0) >= FEWEST_MEMBERS)
        is_leaf[nodes[~splits]] = True
        nodes, ends = nodes[splits], ends[splits]
        nodes, ends = np.append(left[nodes], right[nodes]), np.append(right[nodes], ends)
    leaves: Ints = is_leaf.cumsum() - 1
    return leaves
