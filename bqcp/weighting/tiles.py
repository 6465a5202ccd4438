"""A spatial index that pairs compact tiles of test points with the calibration points near them.

Within a tile, distances are one small dense block, which NumPy handles many times faster for each
pair than a tree handles each neighbour.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from bqcp.inputs.arrays import Floats, Ints, row_blocks

TILE_PAIRS = 2**20
"""A tile with fewer pairs costs more in calls than splitting it would save."""
BLOCK_PAIRS = 2**21
"""The most pairs held at once, unless a single test point has more."""


class SpatialIndex:
    def __init__(self, points: Floats) -> None:
        self.points, self.tree = points, KDTree(points, balanced_tree=False)

    def tiles(
        self, places: Floats, reach: Callable[[Ints, Floats, float], float]
    ) -> Iterator[tuple[Ints, Ints]]:
        """Rows of `places`, with the rising positions of every point that may be in their reach.

        ``reach(rows, centre, radius)`` bounds how far any of those rows looks.
        """
        pending = [np.arange(len(places))]
        while pending:
            rows = pending.pop()
            low, high = _corners(places[rows])
            centre, radius = (low + high) / 2, float(np.linalg.norm(high - low)) / 2
            looks = reach(rows, centre, radius)
            # The margins cover rounding in the centre and in the tree's own distances.
            ball = (looks + radius) * (1 + 1e-9) + 4 * np.spacing(np.abs(centre).max())
            count = self.tree.query_ball_point(centre, ball, return_length=True)
            if len(rows) * count > TILE_PAIRS and radius > looks / 8:
                pending += _halves(places, rows)
                continue
            near = self._within(centre, ball, count)
            for block in row_blocks(len(rows), len(near), BLOCK_PAIRS):
                yield rows[block], near

    def neighbour_distances(self, places: Floats, k: int) -> Floats:
        """The distance from each place to its k-th nearest point; never 0.

        Where so many points tie there that fewer than half are strictly nearer, it is doubled, so
        that they keep some weight. Where they tie at 0, it is the distance to the next place.
        """

        def reach(rows: Ints, centre: Floats, radius: float) -> float:
            return float(self.tree.query(centre, [k])[0][0]) + radius

        distances = np.empty(len(places))
        for rows, near in self.tiles(places, reach):
            points = self.points[near]
            for block in row_blocks(len(rows), len(near)):
                squares = cdist(places[rows[block]], points, "sqeuclidean")
                squares.partition(k - 1, axis=1)
                kth = squares[:, k - 1]
                nearer = np.count_nonzero(squares[:, :k] < kth[:, None], axis=1)
                distances[rows[block]] = np.sqrt(kth) * np.where(2 * nearer < k, 2, 1)
        if (stacked := distances == 0).any():
            distances[stacked] = self._distinct.query(places[stacked], [2])[0][:, 0]
        return distances

    def _within(self, centre: Floats, radius: float, count: int) -> Ints:
        if 16 * count > len(self.points):  # the tree returns a list, which is slow to build
            return np.flatnonzero(cdist(centre[None], self.points)[0] <= radius * (1 + 1e-12))
        # A posterior needs a score, even one without weight.
        return np.sort(self.tree.query_ball_point(centre, radius) or [0])

    @cached_property
    def _distinct(self) -> KDTree:
        return KDTree(np.unique(self.points, axis=0))


def compact_pieces(places: Floats, most: int) -> list[Ints]:
    """The rows of `places`, cut into compact pieces of at most `most`."""
    pieces = [np.arange(len(places))]
    while len(pieces[-1]) > most:
        pieces = [half for rows in pieces for half in _halves(places, rows)]
    return pieces


def _halves(places: Floats, rows: Ints) -> list[Ints]:
    low, high = _corners(places[rows])
    middle = len(rows) // 2
    order = rows[np.argpartition(places[rows, np.argmax(high - low)], middle)]
    return [order[:middle], order[middle:]]


def _corners(places: Floats) -> tuple[Floats, Floats]:
    columns = np.ascontiguousarray(places.T)
    return columns.min(axis=1), columns.max(axis=1)
