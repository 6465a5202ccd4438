"""Numbers and vectors."""

from dataclasses import dataclass
from typing import Any

from bqcp.inputs.arrays import Floats, as_matrix
from bqcp.metric.spaces.base import Space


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
