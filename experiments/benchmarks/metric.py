"""Metric spaces: fit, calibrate and 100 sets on 600 candidates, beside fitting a random forest.

Covariates that are noise or take few values make every row a neighbour of many. Those cases stand
beside ten runs on a tenth of the rows, so a ratio of 1 is linear growth.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor

import bqcp
from experiments.benchmarks.harness import Case, Size, pick

SETS, CANDIDATES = 100, 600


class Curve:
    """A cubic whose noise drops at 0, of one covariate or an index; on the line or the sphere."""

    def __init__(self, n: int, covariates: int, space: str) -> None:
        rng = np.random.default_rng(0)
        self.space, self.half = space, n // 2
        self.X = rng.uniform(-1, 1, (n, covariates))
        index = self.X[:, 0] if covariates == 1 else self.X[:, :2] @ [0.2, 0.8]
        self.Y = rng.normal((index - 1) ** 2 * (index + 1), np.where(index < 0, 0.5, 0.1))
        if space == "sphere":
            vectors = np.column_stack([self.Y, np.ones(n), rng.normal(0, 0.2, n)])
            self.Y = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        self.new = rng.uniform(-1, 1, (SETS, covariates))
        self.size = f"{space}, n = {n:,}, p = {covariates}"

    def ours(self, score: str) -> Any:
        model = bqcp.MetricConformal(self.space, score)
        model.fit(self.X[: self.half], self.Y[: self.half])
        model.calibrate(self.X[self.half :], self.Y[self.half :])
        return model.predict_set(self.new, model.grid(CANDIDATES))

    def forest(self) -> Any:
        return RandomForestRegressor(random_state=0).fit(self.X[: self.half], self.Y[: self.half])


def fit_and_calibrate(score: str, X: Any, y: Any, runs: int = 1) -> None:
    (X_fit, X_cal), (y_fit, y_cal) = np.split(X, 2), np.split(y, 2)
    for _ in range(runs):
        bqcp.MetricConformal(score=score).fit(X_fit, y_fit).calibrate(X_cal, y_cal)


def crowded_cases(size: Size) -> Iterator[Case]:
    n, rng = pick(size, 200, 20_000, 50_000), np.random.default_rng(0)
    levels, noise = rng.integers(3, size=n), rng.normal(size=n)
    designs = {
        "3 covariates of noise": (rng.random((n, 3)), noise),
        "one covariate of 3 values": (levels, levels + noise),
    }
    for (name, (X, y)), score in product(designs.items(), ("celr", "cps")):
        yield Case(
            f"{score.upper()} fit and calibration",
            f"{name}, n = {n:,}",
            partial(fit_and_calibrate, score, X, y),
            "ten times a tenth of the rows",
            partial(fit_and_calibrate, score, X[: n // 10], y[: n // 10], runs=10),
        )


def cases(size: Size) -> Iterator[Case]:
    n = pick(size, 200, 2000, 50_000)
    for covariates, space in ((1, "euclidean"), (10, "euclidean"), (1, "sphere")):
        data = Curve(n, covariates, space)
        for score in ("celr", "cps"):
            yield Case(
                f"{score.upper()} sets",
                data.size,
                partial(data.ours, score),
                "fitting scikit-learn's forest",
                data.forest,
            )
    yield from crowded_cases(size)
