"""Which candidates are in a set, without scoring those that are plainly in or out."""

import numpy as np

from bqcp.inputs.arrays import Bools, Floats
from bqcp.metric.scores import LocalScore
from bqcp.metric.spaces import Coordinates, Space

CANDIDATES_PER_PIVOT = 16
MOST_PIVOTS = 512
SLACK = 1e-5
"""The relative margin left for rounding, so that skipping a candidate never changes the answer."""


class Candidates:
    """Candidate responses, each tied to the nearest of a few well-spread pivots.

    A candidate's radius is within their distance of its pivot's. That settles all but those near
    the edge of the set.
    """

    def __init__(self, space: Space, points: Coordinates) -> None:
        self.points = points
        self.pivot_of = np.zeros(len(points), dtype=np.intp)
        self.gaps = np.full(len(points), np.inf)
        pivots = []
        for pivot in range(min(len(points) // CANDIDATES_PER_PIVOT + 1, MOST_PIVOTS)):
            farthest = int(self.gaps.argmax())
            pivots.append(farthest)
            distances = space.between(points[farthest : farthest + 1], points)[0]
            self.pivot_of[distances < self.gaps] = pivot
            self.gaps = np.minimum(self.gaps, distances)
        self.pivots = points[pivots]

    def within(self, local: LocalScore, thresholds: Floats) -> Bools:
        """Whether each candidate's score is at most each threshold, shape (G, thresholds)."""
        radii = local.radii(self.pivots)[self.pivot_of, None]
        limits = local.scale.limit(thresholds)
        inside: Bools = radii < limits
        doubt = self.gaps[:, None] + SLACK * (self.gaps[:, None] + radii)
        unsettled = np.flatnonzero((abs(radii - limits) <= doubt).any(axis=1))
        scores = local.scale.score(local.radii(self.points[unsettled]))
        inside[unsettled] = scores[:, None] <= thresholds
        return inside
