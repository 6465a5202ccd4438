"""What every space offers, and the flat geometry that most of them share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from bqcp.inputs.arrays import Floats, as_vector, require, require_fits, require_same_length
from bqcp.inputs.errors import InputError
from bqcp.metric.grids import Grid
from bqcp.storage.objects import Stored

Coordinates: TypeAlias = NDArray[Any]
"""Checked points, one to a row, in the form in which their space computes."""


class Space(Stored):
    """A metric space of responses.

    `encode` checks users' points and maps them to coordinates, in which the geometry is Euclidean
    unless a subclass overrides `between`, `center` and `carry`.
    """

    def distances(self, A: Any, B: Any) -> Floats:
        """The distance from every point of `A` to every point of `B`, shape (len(A), len(B))."""
        a = self.encode(A, "A")
        b = self.encode_like(a, B, "B")
        require_fits(len(a) * len(b), "The table of distances", "Pass fewer points at a time.")
        return self.between(a, b)

    def frechet_mean(self, Y: Any, weights: Any = None) -> Any:
        """The point with the least weighted sum of squared distances to the points `Y`."""
        points = self.encode(Y, "Y")
        weights = np.ones(len(points)) if weights is None else as_vector(weights, "weights")
        require_same_length(Y=points, weights=weights)
        require(weights >= 0, weights, "weights", "is negative", "Use weights of 0 or more.")
        if not weights.any():
            raise InputError(
                "weights are all zero.",
                "Give at least one point a positive weight.",
                field="weights",
            )
        return self.decode(self.center(points, weights / weights.sum()))[0]

    def encode(self, Y: Any, name: str) -> Coordinates:
        """Check the points `Y`, which errors call `name`, and return their coordinates."""
        raise NotImplementedError

    def encode_like(self, known: Coordinates, Y: Any, name: str) -> Coordinates:
        """Encode `Y`, whose points must have the dimension of those that are `known`."""
        points = self.encode(Y, name)
        if points.shape[1:] != known.shape[1:]:
            given, wanted = (np.shape(self.decode(each[:1]))[1:] for each in (points, known))
            raise InputError(
                f"{name} holds points of shape {given}, but the others have shape {wanted}.",
                "Put one point in each row, also if there is only one.",
                field=name,
            )
        return points

    def nearest(self, predictions: Any, name: str) -> Any:
        """A model's outputs as points. A regression need not keep the space's constraints."""
        return predictions

    def decode(self, points: Coordinates) -> NDArray[Any]:
        """The points that have these coordinates."""
        return points

    def grid(self, points: Coordinates, size: int | None) -> Grid | None:
        """About `size` cells around these points, if the space has only one or two dimensions."""
        return None

    def is_line(self, points: Coordinates) -> bool:
        """Whether these points are single numbers, so that a set is a union of intervals."""
        return False

    def between(self, a: Coordinates, b: Coordinates) -> Floats:
        """The table of distances between coordinates."""
        table: Floats = cdist(a, b)
        return table

    def center(self, points: Coordinates, weights: Floats) -> Coordinates:
        """The coordinates of the Fréchet mean, as one row, for weights that sum to 1."""
        return (weights @ points)[None]

    def carry(self, points: Coordinates, start: Coordinates, end: Coordinates) -> Coordinates:
        """Move `points` by the motion that keeps all distances and takes `start` straight to `end`.

        `start` and `end` have one row, or a row for each point.
        """
        moved: Coordinates = (points - start) + end
        return moved
