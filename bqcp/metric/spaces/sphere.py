"""Directions, and compositions seen as directions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, as_floats, require
from bqcp.inputs.errors import InputError
from bqcp.metric.grids import Grid
from bqcp.metric.spaces.base import Space

ROUNDING = 0.02
"""How far from 1 a length or a sum of shares may be: enough for entries given to two decimals."""


@dataclass(frozen=True)
class Sphere(Space):
    """Unit vectors, shape (n, d), under the angle between them in radians.

    The Fréchet mean is found by descent from the mean direction. It is unique for points close
    together; for points spread over the whole sphere the result may be a local minimum.

    >>> Sphere().distances([[1, 0, 0]], [[0, 1, 0], [-1, 0, 0]]) / np.pi
    array([[0.5, 1. ]])
    """

    def encode(self, Y: Any, name: str) -> Floats:
        vectors = _as_rows(Y, name, "a unit vector, such as (cos t, sin t) for an angle t")
        lengths = np.linalg.norm(vectors, axis=1)
        remedy = "Divide each row by its length."
        require(abs(lengths - 1) <= ROUNDING, lengths, name, "has a length other than 1", remedy)
        units: Floats = vectors / lengths[:, None]
        return units

    def nearest(self, predictions: Any, name: str) -> Floats:
        vectors = _as_rows(predictions, name, "a direction")
        return _divided(vectors, np.linalg.norm(vectors, axis=1), name)

    def grid(self, points: Floats, size: int | None) -> Grid | None:
        if points.shape[1] > 3:
            return None
        return Grid.circle(size) if points.shape[1] == 2 else Grid.sphere(size)

    def between(self, a: Floats, b: Floats) -> Floats:
        # The chord keeps small angles accurate, where arccos of the inner product loses them.
        angles: Floats = 2 * np.arcsin(np.minimum(super().between(a, b) / 2, 1))
        return angles

    def center(self, points: Floats, weights: Floats) -> Floats:
        mean: Floats = weights @ points
        if np.linalg.norm(mean) < 1e-8:  # Balanced points have no mean direction.
            mean = points[weights.argmax()] + 0.1 * np.cos(np.arange(points.shape[1]))
        for _ in range(200):
            mean = mean / np.linalg.norm(mean)
            cosines = points @ mean
            tangents = points - np.outer(cosines, mean)
            sines = np.sqrt(np.einsum("ij,ij->i", tangents, tangents))
            step = (weights * np.arctan2(sines, cosines) / np.maximum(sines, 1e-15)) @ tangents
            length = np.linalg.norm(step)
            if length < 1e-12:
                break
            mean = np.cos(length) * mean + np.sin(length) * step / length
        return mean[None]

    def carry(self, points: Floats, start: Floats, end: Floats) -> Floats:
        # Two reflections make the rotation: one takes start to -end, and the other -end to end.
        return _reflected(_reflected(points, start + end), end)


@dataclass(frozen=True)
class Compositions(Sphere):
    """Shares that sum to 1, shape (n, d), under the angle between their square roots.

    Shares of exactly 0 are allowed.

    >>> Compositions().frechet_mean([[1, 0, 0], [0, 1, 0]])
    array([0.5, 0.5, 0. ])
    """

    def encode(self, Y: Any, name: str) -> Floats:
        shares = _as_rows(Y, name, "shares that sum to 1")
        require(shares >= 0, shares, name, "has a negative share", "Shares lie between 0 and 1.")
        sums = shares.sum(axis=1)
        remedy = "Divide counts or percentages by the sum of their row."
        require(abs(sums - 1) <= ROUNDING, sums, name, "has a sum other than 1", remedy)
        roots: Floats = np.sqrt(shares / sums[:, None])
        return roots

    def nearest(self, predictions: Any, name: str) -> Floats:
        shares = _as_rows(predictions, name, "shares").clip(0)
        return _divided(shares, shares.sum(axis=1), name)

    def decode(self, points: Floats) -> Floats:
        return points**2

    def grid(self, points: Floats, size: int | None) -> Grid | None:
        return Grid.simplex(size) if points.shape[1] == 3 else None


def _as_rows(Y: Any, name: str, row: str) -> Floats:
    rows = as_floats(Y, name)
    if rows.ndim != 2 or rows.shape[1] < 2:
        raise InputError(
            f"{name} must have shape (n, d) with d of 2 or more, not {rows.shape}.",
            f"Each row holds {row}.",
            field=name,
        )
    return np.ascontiguousarray(rows)


def _divided(rows: Floats, totals: Floats, name: str) -> Floats:
    require(totals > 0, totals, name, "has no direction", "Use a model that predicts a point.")
    return rows / totals[:, None]


def _reflected(points: Floats, normals: Floats) -> Floats:
    """The mirror images in the planes across `normals`. A normal of zero reflects nothing."""
    squares = (normals**2).sum(axis=1, keepdims=True).clip(1e-300)
    images: Floats = points - 2 * normals * (points * normals).sum(axis=1, keepdims=True) / squares
    return images
