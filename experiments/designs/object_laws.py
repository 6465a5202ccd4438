"""Laws of a response given X. Each is known exactly, so the coverage of a set can be integrated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

import bqcp

from ..study import Array, Rng

COVERAGE = 0.9

# A law is stored as 16 quantiles. At unit variance, the distance between two normal laws is exact.
QUANTILES = special.ndtri((np.arange(16) + 0.5) / 16)
QUANTILES /= QUANTILES.std()


class Law(Protocol):
    def draw(self, rng: Rng, X: Array) -> Array:
        """A response for each row."""

    def density(self, X: Array, points: Array) -> Array:
        """The density at each point for each row, (m, G), up to a factor for each row."""

    def oracle_size(self, X: Array, grid: bqcp.Grid) -> float:
        """The mean size, over the rows, of the smallest set that holds 90%."""


@dataclass(frozen=True)
class NormalMixture:
    """Equally likely round normal parts.

    `parts(X)` gives their centres, (parts, m) on the line or (parts, m, 2), and their deviation.
    """

    parts: Callable[[Array], tuple[Array, Array | float]]

    def draw(self, rng: Rng, X: Array) -> Array:
        centers, deviation = self.parts(X)
        return rng.normal(
            centers[rng.integers(len(centers), size=len(X)), range(len(X))], deviation
        )

    def density(self, X: Array, points: Array) -> Array:
        centers, deviation = self.parts(X)
        variance = np.reshape(deviation, (-1, 1)) ** 2
        tables = (bqcp.Euclidean().distances(each, points) for each in centers)
        return np.asarray(sum(np.exp(-(table**2) / (2 * variance)) for table in tables))

    def oracle_size(self, X: Array, grid: bqcp.Grid) -> float:
        held = np.sort(self.density(X, grid.points))[:, ::-1].cumsum(axis=1)
        cells = [np.interp(COVERAGE * row[-1], row, np.arange(len(row)) + 1) for row in held]
        return float(np.mean(cells) * grid.cell_size)


def on_equator(x: Array) -> Array:
    return np.column_stack([np.sin(np.pi * x / 2), np.cos(np.pi * x / 2), 0 * x])


class AlongMeridians:
    """A normal angle away from the equator. All the probability lies on a curve, of no area."""

    deviation = 0.5

    def at_angles(self, X: Array, angles: Array) -> Array:
        angles = angles[:, None]
        return np.asarray(np.cos(angles) * on_equator(X[:, 0]) + np.sin(angles) * [0, 0, 1])

    def draw(self, rng: Rng, X: Array) -> Array:
        return self.at_angles(X, rng.normal(0, self.deviation, len(X)))

    def density(self, X: Array, points: Array) -> Array:
        on_meridian = abs(on_equator(X[:, 0] + 1) @ points.T) < 1e-9
        angles = np.arctan2(points[:, 2], on_equator(X[:, 0]) @ points.T)
        return np.asarray(on_meridian * np.exp(-((angles / self.deviation) ** 2) / 2))

    def oracle_size(self, X: Array, grid: bqcp.Grid) -> float:
        return 0.0


class VonMisesFisher:
    """On the sphere, 1 - cos(angle to the mean) is exponential with rate `kappa`, cut at 2."""

    kappa = 60

    def mean(self, X: Array) -> Array:
        x1, x2, x3, x4, x5 = X.T[:5]
        return on_equator(0.1 * x1 + 0.2 * x2 + 0.2 * x3**2 + 0.3 * x4 * x5)

    def draw(self, rng: Rng, X: Array) -> Array:
        mean, cosine = self.mean(X), 1 - rng.exponential(1 / self.kappa, (len(X), 1)) % 2
        across = np.cross(mean, rng.normal(size=mean.shape))
        across /= np.linalg.norm(across, axis=1, keepdims=True)
        return np.asarray(cosine * mean + np.sqrt(1 - cosine**2) * across)

    def density(self, X: Array, points: Array) -> Array:
        return np.asarray(np.exp(self.kappa * (self.mean(X) @ points.T - 1)))

    def oracle_size(self, X: Array, grid: bqcp.Grid) -> float:
        return float(-2 * np.pi * np.log(1 - COVERAGE) / self.kappa)


class NormalLaws:
    """A normal law, whose mean is normal and whose deviation is uniform on a short `span`."""

    noise, span = 0.5, 0.1
    box = bqcp.Grid.box([-2.5, 0], [2.5, 2], 36**2)
    grid = bqcp.Grid(box.points[:, :1] + box.points[:, 1:] * QUANTILES, box.cell_size, box.border)
    """Its cells tile the half-plane of means and deviations."""

    def centers(self, X: Array) -> tuple[Array, Array]:
        x1, x2, x3, x4, x5 = X.T[:5, :, None]
        mean = 0.1 * x1 + 0.2 * np.sin(np.pi * x2) + 0.3 * x3 * x4
        return mean, 0.2 + 0.3 * abs(x5) + self.span / 2

    def draw(self, rng: Rng, X: Array) -> Array:
        mean, deviation = self.centers(X)
        deviation = rng.uniform(deviation - self.span / 2, deviation + self.span / 2)
        return np.asarray(rng.normal(mean, self.noise) + deviation * QUANTILES)

    def density(self, X: Array, points: Array) -> Array:
        mean, deviation = self.centers(X)
        height = 2 * self.box.points[0, 1]  # A cell counts by how much of the span it overlaps.
        overlap = ((self.span + height) / 2 - abs(points.std(axis=1) - deviation)).clip(0, height)
        return np.asarray(overlap * np.exp(-(((points.mean(axis=1) - mean) / self.noise) ** 2) / 2))

    def oracle_size(self, X: Array, grid: bqcp.Grid) -> float:
        return float(2 * special.ndtri((1 + COVERAGE) / 2) * self.noise * self.span)
