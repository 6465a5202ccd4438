"""Qiu, Yao and Yu's seven settings: responses on the line, the plane, the sphere, and laws."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from scipy import special

import bqcp

from ..study import Array, Rng

ALONG_X = np.linspace(-0.95, 0.95, 20)[:, None]
PLANE = bqcp.Grid.box([-2.5, -2.5], [2.5, 2.5], 60**2)

# A law is stored as 16 quantiles. At unit variance, the distance between two normal laws is exact.
QUANTILES = special.ndtri((np.arange(16) + 0.5) / 16)
QUANTILES /= QUANTILES.std()


@dataclass(frozen=True)
class Setting:
    """X ~ U[-1, 1]^p and a response; where coverage is tested, and the grid that measures sets."""

    space: str
    respond: Callable[[Rng, Array], Array]
    n: int
    tested: Array
    grid: bqcp.Grid

    def draw(self, rng: Rng, rows: int) -> tuple[Array, Array]:
        X = rng.uniform(-1, 1, (rows, self.tested.shape[1]))
        return X, self.respond(rng, X)

    def calibrated(self, rng: Rng, score: str) -> bqcp.MetricConformal:
        """Fit on half of n fresh rows, and calibrate on the others."""
        training, calibration = self.draw(rng, self.n // 2), self.draw(rng, self.n // 2)
        model = bqcp.MetricConformal(self.space, score, random_state=int(rng.integers(2**63)))
        return model.fit(*training).calibrate(*calibration)


def _curve(x: Array) -> Array:
    return np.asarray((x - 1) ** 2 * (x + 1))


def _two_scales(rng: Rng, X: Array) -> Array:
    x = X[:, 0] if X.shape[1] == 1 else 0.2 * X[:, 0] + 0.8 * X[:, 1]
    return rng.normal(_curve(x), np.where(x < 0, 0.5, 0.1))


def _two_branches(rng: Rng, X: Array) -> Array:
    gap = 2 * np.sqrt(X[:, 0].clip(0))
    branch: Array = _curve(X[:, 0]) + rng.choice([1, -0.2], len(X)) * gap
    return rng.normal(branch, 0.1)


def _on_equator(x: Array) -> Array:
    return np.column_stack([np.sin(np.pi * x / 2), np.cos(np.pi * x / 2), 0 * x])


def _along_meridians(rng: Rng, X: Array) -> Array:
    angle = rng.normal(0, 0.5, (len(X), 1))
    return np.asarray(np.cos(angle) * _on_equator(X[:, 0]) + np.sin(angle) * [0, 0, 1])


def _ring_mixture(parts: int, rng: Rng, X: Array) -> Array:
    """Equal parts on the unit circle, which turns with x."""
    angle = 2 * np.pi * rng.integers(parts, size=len(X)) / parts + X[:, 0]
    return rng.normal(np.column_stack([np.cos(angle), np.sin(angle)]), 0.2)


def _changing_mixture(rng: Rng, X: Array) -> Array:
    """One part for x below -1/3, then two, and three above 1/3."""
    parts = 1 + np.digitize(X[:, 0], [-1 / 3, 1 / 3])
    angle = 2 * np.pi * rng.integers(parts) / 3
    return rng.normal(np.column_stack([np.cos(angle), np.sin(angle)]), 0.2)


def _von_mises_fisher(rng: Rng, X: Array) -> Array:
    x1, x2, x3, x4, x5 = X.T[:5]
    mean = _on_equator(0.1 * x1 + 0.2 * x2 + 0.2 * x3**2 + 0.3 * x4 * x5)
    # In three dimensions, 1 - cos(angle to the mean) is exponential with rate kappa, cut at 2.
    cosine = 1 - rng.exponential(1 / 60, (len(X), 1)) % 2
    across = np.cross(mean, rng.normal(size=mean.shape))
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return np.asarray(cosine * mean + np.sqrt(1 - cosine**2) * across)


def _normal_laws(rng: Rng, X: Array) -> Array:
    x1, x2, x3, x4, x5 = X.T[:5]
    mean = rng.normal(0.1 * x1 + 0.2 * np.sin(np.pi * x2) + 0.3 * x3 * x4, 0.5)
    deviation = 0.2 + 0.3 * abs(x5) + 0.1 * rng.random(len(X))
    return np.asarray(mean[:, None] + deviation[:, None] * QUANTILES)


def _lattice(values: Array, columns: int, p: int) -> Array:
    """All combinations of `values` in the first columns, and zeros in the others."""
    return np.pad(list(product(values, repeat=columns)), [(0, 0), (0, p - columns)])


LINE = bqcp.Grid.box(-2.5, 4, 325)
SETTING_1 = Setting("euclidean", _two_scales, 2000, ALONG_X, LINE)
SETTING_2 = Setting("euclidean", _two_branches, 2000, ALONG_X, LINE)
SETTING_3 = Setting("sphere", _along_meridians, 400, ALONG_X, bqcp.Grid.sphere(4000))
SETTING_5 = {
    "two parts": Setting("euclidean", partial(_ring_mixture, 2), 2000, ALONG_X, PLANE),
    "three parts": Setting("euclidean", partial(_ring_mixture, 3), 2000, ALONG_X, PLANE),
    "changing parts": Setting("euclidean", _changing_mixture, 2000, ALONG_X, PLANE),
}


def setting_4(p: int) -> Setting:
    return Setting("euclidean", _two_scales, 2000, _lattice(np.linspace(-0.9, 0.9, 10), 2, p), LINE)


def setting_6(n: int, p: int) -> Setting:
    tested = _lattice(np.array([-0.6, 0, 0.6]), 5, p)
    return Setting("sphere", _von_mises_fisher, n, tested, bqcp.Grid.sphere(2000))


def setting_7(n: int, p: int) -> Setting:
    """Sets are measured by their area in the half-plane of means and standard deviations."""
    box = bqcp.Grid.box([-2.5, 0], [2.5, 2], 36**2)
    laws = bqcp.Grid(box.points[:, :1] + box.points[:, 1:] * QUANTILES, box.cell_size, box.border)
    return Setting("wasserstein", _normal_laws, n, setting_6(n, p).tested, laws)
