"""The metric distributional random forest: rows are neighbours as often as they share a leaf."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bqcp.inputs.arrays import Bools, Floats, Ints, as_count, row_blocks
from bqcp.inputs.errors import InputError
from bqcp.metric.neighbors import Neighbors
from bqcp.metric.trees import FEWEST_MEMBERS, pruned
from bqcp.scores.trees import RankedCovariates, Trees
from bqcp.storage.objects import Stored

BLOCK_CELLS = 2**18
ROWS_KEPT_WHOLE = 1000
MOST_VOTES = 1600
"""With more rows, the leaves of one x keep at most this many, so time per row is bounded."""
LARGEST_SUBSAMPLE = 4000
"""Trees on noise grow deep, in time that rises faster than their rows."""


@dataclass(frozen=True)
class MetricForest(Stored):
    """Local weights from trees whose splits maximise the MMD between the children's responses.

    a_i(x) is the mean over trees of 1{row i is in x's leaf} / (rows in that leaf). With over
    1,000 training rows, a leaf keeps a random sample of at most 1,600 / `trees` of its rows.

    Parameters
    ----------
    trees
        The number of trees.
    leaf_size
        The fewest subsampled rows on either side of a split; by default sqrt(n) / 6, and at least
        3. Leaves grow up to 32 times as large where the response's law does not change.
    subsample
        The share of the training rows, at most a half, that places each tree's splits. No tree
        takes over 4,000; the default `leaf_size` shrinks in proportion.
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

    def learn(self, X: Floats, features: Floats, rng: np.random.Generator) -> "ForestWeights":
        """Grow the trees. Squared error on kernel features is the MMD criterion."""
        # Imported here, so that a loaded forest predicts without scikit-learn's start-up time.
        from sklearn import config_context
        from sklearn.tree import DecisionTreeRegressor

        kept = min(1, LARGEST_SUBSAMPLE / (self.subsample * len(X)))
        leaf_size = self.leaf_size or max(3, round(kept * len(X) ** 0.5 / 6))
        covariates = RankedCovariates(X)
        subsamples = self._draw_subsamples(len(X), rng)
        fills = ~subsamples if self.honest else subsamples
        grower = DecisionTreeRegressor(
            min_samples_leaf=leaf_size,
            max_features=self.max_features,
            random_state=np.random.RandomState(rng.integers(2**32)),
        )
        grown, member_nodes = [], []
        for tree, (drawn, filling) in enumerate(zip(subsamples, fills, strict=True)):
            # Checking the same settings for every tree would cost a fifth of growing it.
            with config_context(skip_parameter_validation=tree > 0):
                grower.fit(covariates.ranks[drawn], features[drawn], check_input=False)
            grown.append(grower.tree_)
            member_nodes.append(grower.apply(covariates.ranks[filling], check_input=False))
        trees = pruned(grown, member_nodes, covariates, leaf_size)
        return ForestWeights(trees, *self._fill_leaves(trees, X, fills.T, rng), subsamples.T)

    def _fill_leaves(
        self, trees: Trees, X: Floats, fills: Bools, rng: np.random.Generator
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The members of all leaves, one leaf after another, and where each node's begin."""
        cells = trees.leaves(X)[fills], np.nonzero(fills)[0]
        table = sparse.csr_array((fills[fills], cells), shape=(len(trees.left), len(X)))
        members, starts, sizes = table.indices, table.indptr, np.diff(table.indptr)
        if len(X) > ROWS_KEPT_WHOLE:
            most = max(FEWEST_MEMBERS, MOST_VOTES // self.trees)
            kept = np.repeat(sizes <= most, sizes)
            for leaf in np.flatnonzero(sizes > most):
                kept[starts[leaf] + rng.choice(sizes[leaf], most, replace=False)] = True
            members, starts = members[kept], np.append(0, sizes.clip(max=most).cumsum())
        return members.astype(np.int32), starts.astype(np.int32)

    def _draw_subsamples(self, n: int, rng: np.random.Generator) -> Bools:
        """Masks of shape (trees, n), in disjoint pairs, so that some tree leaves each row out."""
        size = min(max(2, int(self.subsample * n)), LARGEST_SUBSAMPLE)
        masks = np.zeros((self.trees, n), dtype=bool)
        for first in range(0, self.trees, 2):
            drawn = rng.choice(n, (2, size), replace=False)
            for mask, rows in zip(masks[first : first + 2], drawn, strict=False):
                mask[rows] = True
        return masks


@dataclass(frozen=True, eq=False)
class ForestWeights(Stored):
    """A grown forest. Leaf j holds the training rows `members[starts[j]:starts[j + 1]]`.

    `subsamples`, of shape (n, trees), says which rows placed each tree's splits.
    """

    trees: Trees
    members: NDArray[np.int32]
    starts: NDArray[np.int32]
    subsamples: Bools

    def at(self, X: Floats) -> Iterator[Neighbors]:
        for block in row_blocks(len(X), MOST_VOTES, BLOCK_CELLS):
            leaves = self.trees.leaves(X[block])
            yield from self._pool(leaves, 1 / (self._sizes(leaves) * self.trees.count))

    def held_out(self, X: Floats) -> Iterator[Neighbors]:
        for block in row_blocks(len(X), MOST_VOTES, BLOCK_CELLS):
            leaves, own_rows = self.trees.leaves(X[block]), np.arange(block.start, block.stop)
            is_member = self._table[leaves.ravel(), own_rows.repeat(self.trees.count)]
            others = self._sizes(leaves) - is_member.reshape(leaves.shape)
            # Only trees that did not split on a row vote for it, as all do for a new row.
            voters = ~self.subsamples[block]
            votes = voters / (others * voters.sum(axis=1, keepdims=True))
            for own, (rows, weights) in zip(own_rows, self._pool(leaves, votes), strict=True):
                kept = rows != own
                yield Neighbors(rows[kept], weights[kept])

    @cached_property
    def _table(self) -> sparse.csr_array:
        """1 where a node (the table's row) holds a training row (its column)."""
        entries = np.ones(len(self.members)), self.members, self.starts
        return sparse.csr_array(entries, shape=(len(self.starts) - 1, len(self.subsamples)))

    def _sizes(self, leaves: Ints) -> NDArray[np.int32]:
        return self.starts[leaves + 1] - self.starts[leaves]

    def _pool(self, leaves: Ints, votes: Floats) -> Iterator[Neighbors]:
        """Give each member of the (m, trees) `leaves` its leaf's vote, and add up over trees."""
        cast = votes > 0
        starts = np.append(0, cast.sum(axis=1).cumsum()).astype(np.int32)
        ballots = votes[cast], leaves[cast].astype(np.int32), starts
        pooled = sparse.csr_array(ballots, shape=(len(cast), len(self.starts) - 1)) @ self._table
        rows = pooled.indices.astype(np.intp)
        for start, stop in pairwise(pooled.indptr.tolist()):
            yield Neighbors(rows[start:stop], pooled.data[start:stop])
