"""Qiu, Yao and Yu's seven settings: responses on the line, the plane, the sphere, and laws."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.linear_model import LassoCV, MultiTaskLassoCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler

import bqcp

from ..study import Array, Rng
from .object_laws import (
    AlongMeridians,
    Law,
    NormalLaws,
    NormalMixture,
    VonMisesFisher,
)

ALONG_X = np.linspace(-0.95, 0.95, 20)[:, None]
LINE = bqcp.Grid.box(-2.5, 4, 650)
PLANE = bqcp.Grid.box([-2, -2], [2, 2], 48**2)

SPLIT, CENTRED = "split conformal", "CELR on the model"
METHODS = {
    "CELR": ("celr", False),
    "CPS": ("cps", False),
    SPLIT: ("distance", True),
    CENTRED: ("celr", True),
}
"""Each method's score, and whether it is centred on the point model."""


def point_model(X: Array, Y: Array) -> Any:
    """Splines of one covariate, or a lasso on polynomials of several; both cross-validated."""
    if X.shape[1] == 1:
        return make_pipeline(SplineTransformer(10), RidgeCV(np.logspace(-3, 1, 5))).fit(X, Y)
    lasso = (LassoCV if Y.ndim == 1 else MultiTaskLassoCV)(alphas=10, eps=0.02, cv=3, tol=0.01)
    if Y[0].size > 3:  # The 16 quantiles of a normal law vary in only two directions.
        lasso = TransformedTargetRegressor(lasso, transformer=PCA(2), check_inverse=False)
    terms = PolynomialFeatures(3 if X.shape[1] <= 10 else 2, include_bias=False)
    return make_pipeline(terms, StandardScaler(), lasso).fit(X, Y)


@dataclass(frozen=True)
class Setting:
    """X ~ U[-1, 1]^p and a response; where coverage is tested, and the grid that measures sets.

    `curves` has the points over which a law that has no density on the grid is integrated.
    """

    space: str
    law: Law
    n: int
    tested: Array
    grid: bqcp.Grid
    curves: Array | None = None

    def draw(self, rng: Rng, rows: int) -> tuple[Array, Array]:
        X = rng.uniform(-1, 1, (rows, self.tested.shape[1]))
        return X, self.law.draw(rng, X)

    def calibrated(self, rng: Rng, methods: Iterable[str]) -> Iterator[bqcp.MetricConformal]:
        """Each method, fitted on one half of n fresh rows and calibrated on the other."""
        training, calibration = self.draw(rng, self.n // 2), self.draw(rng, self.n // 2)
        chosen = [METHODS[name] for name in methods]
        model = point_model(*training) if any(centred for _, centred in chosen) else None
        for score, centred in chosen:
            predictor = bqcp.MetricConformal(self.space, score, model=model if centred else None)
            yield predictor.fit(*training).calibrate(*calibration)

    def measure(self, predictor: bqcp.MetricConformal, X: Array) -> tuple[Array, Array]:
        """The probability that the set at each row holds the response, and its size."""
        points = self.grid.points
        points = points if self.curves is None else np.concatenate([points, self.curves])
        inside, density = predictor.predict_set(X, points), self.law.density(X, points)
        cells = inside[:, : len(self.grid)].sum(axis=1)
        return np.average(inside, axis=1, weights=density), cells * self.grid.cell_size


def _curve(x: Array) -> Array:
    return np.asarray((x - 1) ** 2 * (x + 1))


def _two_scales(X: Array) -> tuple[Array, Array]:
    x = X[:, 0] if X.shape[1] == 1 else 0.2 * X[:, 0] + 0.8 * X[:, 1]
    return _curve(x)[None], np.where(x < 0, 0.5, 0.1)


def _two_branches(X: Array) -> tuple[Array, float]:
    return _curve(X[:, 0]) + np.outer([1, -0.2], 2 * np.sqrt(X[:, 0].clip(0))), 0.1


def _on_circle(angles: Array) -> tuple[Array, float]:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1), 0.2


def _turning_parts(parts: int, X: Array) -> tuple[Array, float]:
    """Equal parts on the unit circle, which turns with x."""
    return _on_circle(2 * np.pi * np.arange(parts)[:, None] / parts + X[:, 0])


def _changing_parts(X: Array) -> tuple[Array, float]:
    """One part for x below -1/3, then two, and three above 1/3. Six slots share them equally."""
    parts = 1 + np.digitize(X[:, 0], [-1 / 3, 1 / 3])
    return _on_circle(2 * np.pi * (np.arange(6)[:, None] % parts) / 3)


def _lattice(values: Array, columns: int, p: int) -> Array:
    """All combinations of `values` in the first columns, and zeros in the others."""
    return np.pad(list(product(values, repeat=columns)), [(0, 0), (0, p - columns)])


_MERIDIANS = AlongMeridians().at_angles(
    ALONG_X.repeat(80, axis=0), np.tile(np.linspace(-2, 2, 80), len(ALONG_X))
)
SETTING_1 = Setting("euclidean", NormalMixture(_two_scales), 2000, ALONG_X, LINE)
SETTING_2 = Setting("euclidean", NormalMixture(_two_branches), 2000, ALONG_X, LINE)
SETTING_3 = Setting("sphere", AlongMeridians(), 400, ALONG_X, bqcp.Grid.sphere(2000), _MERIDIANS)
_MIXTURES = {
    "two parts": NormalMixture(partial(_turning_parts, 2)),
    "three parts": NormalMixture(partial(_turning_parts, 3)),
    "changing parts": NormalMixture(_changing_parts),
}
SETTING_5 = {
    name: Setting("euclidean", law, 2000, ALONG_X, PLANE) for name, law in _MIXTURES.items()
}


def setting_4(p: int) -> Setting:
    tested = _lattice(np.linspace(-0.9, 0.9, 10), 2, p)
    return Setting("euclidean", NormalMixture(_two_scales), 2000, tested, LINE)


def setting_6(n: int, p: int) -> Setting:
    tested = _lattice(np.array([-0.6, 0, 0.6]), 5, p)
    return Setting("sphere", VonMisesFisher(), n, tested, bqcp.Grid.sphere(2000))


def setting_7(n: int, p: int) -> Setting:
    return Setting("wasserstein", NormalLaws(), n, setting_6(n, p).tested, NormalLaws.grid)
