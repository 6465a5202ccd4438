"""The metric distributional random forest: rows are neighbours as often as they share a leaf."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from bqcp.inputs.arrays import Bools, Floats, Ints, as_count, row_blocks
from bqcp.inputs.errors import InputError
from bqcp.metric.neighbors import Neighbors
from bqcp.metric.pruning import merge_weak_splits

BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class MetricForest:
    """Local weights from trees whose splits maximise the MMD between the children's responses.

    a_i(x) is the mean over trees of 1{row i is in x's leaf} / (rows in that leaf).

    Parameters
    ----------
    trees
        The number of trees.
    leaf_size
        The fewest subsampled rows on either side of a split; by default sqrt(n) / 6, and at least
        3. Leaves grow up to 32 times as large where the response's law does not change.
    subsample
        The share of the training rows, at most a half, that places each tree's splits.
    honest
        Fill each tree's leaves with the rows outside its subsample, not with those inside.
    max_features
        The covariates tried at each split, as in scikit-learn; by default all.
    """

    trees: int = 100
    leaf_size: int | None = None
    subsample: float = 0.4
    honest: bool = True
    max_features: int | float | str | None = None

    def __post_init__(self) -> None:
        as_count(self.trees, "trees", minimum=2)
        if self.leaf_size is not None:
            as_count(self.leaf_size, "leaf_size")
        if not 0 < self.subsample <= 0.5:
            raise InputError(
                f"subsample must be above 0 and at most 0.5, not {self.subsample!r}.",
                field="subsample",
            )

    def fit(self, X: Floats, features: Floats, rng: np.random.Generator) -> "ForestWeights":
        """Grow the trees. Squared error on kernel features is the MMD criterion."""
        leaf_size = self.leaf_size or max(3, round(len(X) ** 0.5 / 6))
        ladders = np.sort(X.T, axis=1)
        ranks = _ranks(X, ladders)
        subsamples = self._draw_subsamples(len(X), rng)
        grower = DecisionTreeRegressor(
            min_samples_leaf=leaf_size,
            max_features=self.max_features,
            random_state=np.random.RandomState(rng.integers(2**32)),
        )
        trees: list[Any] = []
        for rows in subsamples:
            # Checking the same settings for every tree would cost a fifth of growing it.
            with sklearn.config_context(skip_parameter_validation=bool(trees)):
                trees.append(grower.fit(ranks[rows], features[rows], check_input=False).tree_)
        fills = ~subsamples if self.honest else subsamples
        return ForestWeights(trees, ladders, ranks, subsamples, fills, leaf_size)

    def _draw_subsamples(self, n: int, rng: np.random.Generator) -> Bools:
        """Masks of shape (trees, n), in disjoint pairs, so that some tree leaves each row out."""
        size = max(2, int(self.subsample * n))
        masks = np.zeros((self.trees, n), dtype=bool)
        for first in range(0, self.trees, 2):
            drawn = rng.choice(n, (2, size), replace=False)
            for mask, rows in zip(masks[first : first + 2], drawn, strict=False):
                mask[rows] = True
        return masks


class ForestWeights:
    """A grown forest. Nodes and leaves are numbered through all its trees."""

    def __init__(
        self,
        trees: list[Any],
        ladders: Floats,
        ranks: NDArray[np.float32],
        subsamples: Bools,
        fills: Bools,
        leaf_size: int,
    ) -> None:
        self.trees, self.ladders = trees, ladders
        self.subsamples, self.fills = subsamples.T, fills.T
        self.roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        nodes = self._nodes(ranks)
        self.leaf_of_node = merge_weak_splits(trees, self.roots, nodes[self.fills], leaf_size)
        self.training_leaves = self.leaf_of_node[nodes]
        cells = self.training_leaves[self.fills], np.nonzero(self.fills)[0]
        self.members = sparse.csr_array(
            (np.ones(len(cells[0])), np.array(cells, dtype=np.int32)),
            shape=(self.leaf_of_node[-1] + 1, len(ranks)),
        )
        self.leaf_sizes = np.diff(self.members.indptr)

    def leaves(self, X: Floats) -> Ints:
        """The leaf of each row in each tree, shape (m, trees)."""
        return self.leaf_of_node[self._nodes(_ranks(X, self.ladders))]

    def at(self, X: Floats) -> Iterator[Neighbors]:
        for rows in row_blocks(len(X), len(self.trees), BLOCK_CELLS):
            leaves = self.leaves(X[rows])
            yield from self._pool(leaves, 1 / (self.leaf_sizes[leaves] * len(self.trees)))

    def held_out(self) -> Iterator[Neighbors]:
        # Only trees that did not split on a row vote for it, as is so of every tree for a new row.
        voters = ~self.subsamples
        others = self.leaf_sizes[self.training_leaves] - self.fills
        votes = voters / (others * voters.sum(axis=1, keepdims=True))
        for own, (rows, weights) in enumerate(self._pool(self.training_leaves, votes)):
            kept = rows != own
            yield Neighbors(rows[kept], weights[kept])

    def _nodes(self, ranks: NDArray[np.float32]) -> Ints:
        nodes: Ints = np.array([tree.apply(ranks) for tree in self.trees]).T + self.roots
        return nodes

    def _pool(self, leaves: Ints, votes: Floats) -> Iterator[Neighbors]:
        """Give each member of the (m, trees) `leaves` its leaf's vote, and add up over trees."""
        all_leaves, training_rows = self.members.shape
        for block in row_blocks(len(leaves), training_rows, BLOCK_CELLS):
            cast = votes[block] > 0
            starts = np.append(0, cast.sum(axis=1).cumsum()).astype(np.int32)
            ballots = votes[block][cast], leaves[block][cast].astype(np.int32), starts
            pooled = sparse.csr_array(ballots, shape=(len(cast), all_leaves)) @ self.members
            rows = pooled.indices.astype(np.intp)
            for start, stop in pairwise(pooled.indptr.tolist()):
                yield Neighbors(rows[start:stop], pooled.data[start:stop])


def _ranks(X: Floats, ladders: Floats) -> NDArray[np.float32]:
    """Each covariate as a rank among its sorted training values.

    The trees work in float32 with an absolute tolerance, which would blur times, map coordinates
    and small units.
    """
    columns = [
        ladder.searchsorted(column, "left") + ladder.searchsorted(column, "right")
        for ladder, column in zip(ladders, X.T, strict=True)
    ]
    return np.ascontiguousarray(np.transpose(columns), dtype=np.float32)
