"""Networks and symmetric positive definite matrices. Each metric is flat in some coordinates."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, as_floats, require
from bqcp.inputs.errors import InputError
from bqcp.metric.spaces.base import Space


class Matrices(Space):
    """A space of square matrices."""

    def nearest(self, predictions: Any, name: str) -> Floats:
        # scikit-learn's models predict each matrix as one flat row.
        values = as_floats(predictions, name)
        is_flat = values.ndim == 2 and math.isqrt(values.shape[1]) ** 2 == values.shape[1]
        return _unflatten(values) if is_flat else values


@dataclass(frozen=True)
class Networks(Matrices):
    """Adjacency matrices or Laplacians on the same k nodes, shape (n, k, k); Frobenius distance.

    Edges may be weighted and directed.

    >>> Networks().distances([[[0, 3], [4, 0]]], [[[0, 0], [0, 0]]])
    array([[5.]])
    """

    def encode(self, Y: Any, name: str) -> Floats:
        return _flatten(_as_square(Y, name))

    def decode(self, points: Floats) -> Floats:
        return _unflatten(points)


@dataclass(frozen=True)
class LogCholesky(Matrices):
    """Symmetric positive definite matrices, shape (n, k, k), under the log-Cholesky distance.

    That is the Frobenius distance between Cholesky factors, with logarithms on their diagonals.

    >>> LogCholesky().frechet_mean([np.eye(2), 16 * np.eye(2)]).round(9)
    array([[4., 0.],
           [0., 4.]])
    """

    def encode(self, Y: Any, name: str) -> Floats:
        factors = np.linalg.cholesky(_as_positive_definite(Y, name))
        diagonal = np.arange(factors.shape[1])
        factors[:, diagonal, diagonal] = np.log(factors[:, diagonal, diagonal])
        return np.asarray(factors[:, *np.tril_indices(len(diagonal))], np.float64, order="C")

    def decode(self, points: Floats) -> Floats:
        diagonal = np.arange(math.isqrt(2 * points.shape[1]))
        factors = np.zeros((len(points), len(diagonal), len(diagonal)))
        factors[:, *np.tril_indices(len(diagonal))] = points
        factors[:, diagonal, diagonal] = np.exp(factors[:, diagonal, diagonal])
        matrices: Floats = factors @ factors.mT
        return matrices


@dataclass(frozen=True)
class LogEuclidean(Matrices):
    """Symmetric positive definite matrices, shape (n, k, k), under the log-Euclidean distance.

    That is the Frobenius distance between matrix logarithms.

    >>> LogEuclidean().distances([np.eye(2)], [np.diag(np.exp([3, 4]))]).round(9)
    array([[5.]])
    """

    def encode(self, Y: Any, name: str) -> Floats:
        values, vectors = np.linalg.eigh(_as_positive_definite(Y, name))
        remedy = "Bring its variables to similar scales."
        require(values > 0, values, name, "has an eigenvalue lost to rounding", remedy)
        return _flatten((vectors * np.log(values)[:, None]) @ vectors.mT)

    def decode(self, points: Floats) -> Floats:
        values, vectors = np.linalg.eigh(_unflatten(points))
        matrices: Floats = (vectors * np.exp(values)[:, None]) @ vectors.mT
        return matrices


def _as_square(Y: Any, name: str) -> Floats:
    matrices = as_floats(Y, name)
    if matrices.ndim != 3 or matrices.shape[1] != matrices.shape[2]:
        raise InputError(
            f"{name} must have shape (n, k, k), a square matrix in each row, not {matrices.shape}.",
            field=name,
        )
    return matrices


def _as_positive_definite(Y: Any, name: str) -> Floats:
    matrices = _as_square(Y, name)
    variances = matrices.diagonal(axis1=1, axis2=2)
    lift = "It must be positive definite: add a small multiple of the identity."
    require(variances > 0, variances, name, "has a diagonal entry that is not positive", lift)
    # Judged as correlations, so that the units of the variables do not matter.
    scales = np.sqrt(variances)
    correlations = matrices / scales[:, None] / scales[:, :, None]
    symmetric = abs(correlations - correlations.mT) <= 1e-5
    require(symmetric, matrices, name, "is not symmetric", "Average it with its transpose.")
    smallest = np.linalg.eigvalsh((correlations + correlations.mT) / 2)[:, 0]
    require(smallest > 1e-14, smallest, name, "has an eigenvalue that is not positive", lift)
    return (matrices + matrices.mT) / 2


def _flatten(matrices: Floats) -> Floats:
    return matrices.reshape(len(matrices), -1)


def _unflatten(points: Floats) -> Floats:
    side = math.isqrt(points.shape[1])
    return points.reshape(len(points), side, side)
