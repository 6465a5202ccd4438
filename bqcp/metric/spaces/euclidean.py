"""Numbers and vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, as_matrix
from bqcp.metric.grids import Grid
from bqcp.metric.spaces.base import Space

MARGIN = 0.25
"""How far a default grid reaches past the training responses, as a share of their range."""


@dataclass(frozen=True)
class Euclidean(Space):
    """Numbers, shape (n,), or vectors, shape (n, d), under the straight-line distance.

    >>> Euclidean().distances([[0, 0]], [[3, 4], [0, 1]])
    array([[5., 1.]])
    """

    def encode(self, Y: Any, name: str) -> Floats:
        return as_matrix(Y, name)

    def decode(self, points: Floats) -> Floats:
        return points[:, 0] if points.shape[1] == 1 else points

    def grid(self, points: Floats, size: int | None) -> Grid | None:
        if points.shape[1] > 2:
            return None
        lower, upper = points.min(axis=0), points.max(axis=0)
        margin = MARGIN * np.where(upper > lower, upper - lower, 1)
        return Grid.box(lower - margin, upper + margin, size)

    def is_line(self, points: Floats) -> bool:
        return points.shape[1:] == (1,)
