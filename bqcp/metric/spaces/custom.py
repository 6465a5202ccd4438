"""Any objects, under a distance that the user supplies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, as_floats
from bqcp.inputs.errors import InputError
from bqcp.metric.spaces.base import Coordinates, Space

ROWS_CHECKED = 24


@dataclass(frozen=True)
class CustomSpace(Space):
    """Any objects under `distance(a, b)`, which must be a metric.

    With `pairwise=True`, `distance(A, B)` takes two arrays of points and returns their table of
    distances, which is far quicker. Arrays of points are passed on as they are, and lists as arrays
    of objects. The Fréchet mean is the medoid: the best of the given points.

    Searches skip points by the triangle inequality, so the axioms are checked on 24 points of every
    input. That catches a squared distance or a similarity, but it is no proof.

    >>> letters = CustomSpace(lambda a, b: len(set(a) ^ set(b)))
    >>> letters.frechet_mean(["a", "ab", "abc"])
    'ab'
    """

    distance: Callable[[Any, Any], Any]
    pairwise: bool = False

    def encode(self, Y: Any, name: str) -> Coordinates:
        points = np.asarray(Y) if hasattr(Y, "__array__") else np.fromiter(Y, dtype=object)
        if points.dtype.kind == "f" or points.size == 0:
            as_floats(points, name)
        self._require_metric(points, name)
        return points

    def encode_like(self, known: Coordinates, Y: Any, name: str) -> Coordinates:
        return self.encode(Y, name)  # Only the distance knows which points go together.

    def between(self, a: Coordinates, b: Coordinates) -> Floats:
        table = np.asarray(
            self.distance(a, b) if self.pairwise else [[self.distance(p, q) for q in b] for p in a],
            dtype=np.float64,
        )
        if table.shape != (len(a), len(b)):
            raise InputError(
                f"distance gave shape {table.shape} for {len(a)} and {len(b)} points.",
                "It must give one number for each pair.",
                field="distance",
            )
        valid = np.isfinite(table) & (table >= 0)
        if not valid.all():
            i, j = np.argwhere(~valid)[0]
            raise InputError(
                f"distance gave {table[i, j]} for {a[i]!r} and {b[j]!r}.",
                "It must be finite and not negative.",
                field="distance",
            )
        return table

    def center(self, points: Coordinates, weights: Floats) -> Coordinates:
        # A point's root mean square distance to the others changes by no more than the point
        # moves, so each one measured puts a floor under all the rest.
        floors = np.zeros(len(points))
        best, least = 0, np.inf
        while floors[trial := int(floors.argmin())] < least:
            distances = self.between(points[trial : trial + 1], points)[0]
            spread = np.sqrt(weights @ distances**2)
            if spread < least:
                best, least = trial, spread
            floors = np.maximum(floors, abs(spread - distances))
            floors[trial] = np.inf
        return points[best : best + 1]

    def carry(self, points: Coordinates, start: Coordinates, end: Coordinates) -> Coordinates:
        raise InputError(
            "A distance alone does not say how to move a model's errors from one prediction to "
            "another.",
            'Use score="distance", which gives balls around the predictions, or leave out model.',
            field="model",
        )

    def _require_metric(self, points: Coordinates, name: str) -> None:
        rows = np.unique(np.linspace(0, len(points) - 1, ROWS_CHECKED).astype(int))
        table = self.between(points[rows], points[rows])
        faults = {
            "is not 0 from a point to itself": np.diag(table),
            "is not symmetric": table - table.T,
            "breaks the triangle inequality": table[:, None] - table[:, :, None] - table,
        }
        for fault, excess in faults.items():
            if excess.max() > 1e-6 * table.max():
                where = rows[list(np.unravel_index(excess.argmax(), excess.shape))]
                raise InputError(
                    f"distance {fault} at rows {where.tolist()} of {name}.",
                    "It must be a metric; for a squared distance, return the square root.",
                    field="distance",
                )
