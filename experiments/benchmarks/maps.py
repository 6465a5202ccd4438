"""Geographic kernels: calibrate plus predict, beside geoconformal and SciPy's tree."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from geoconformal import GeoConformalRegressor
from scipy.spatial import KDTree

import bqcp
from experiments.benchmarks.harness import Case, Size, pick

BANDWIDTH = 0.15
SAMPLED_PLACES = 20


class Map:
    """Errors whose spread varies over the unit square, and places to predict at."""

    def __init__(self, n: int, m: int) -> None:
        rng = np.random.default_rng(0)
        self.places, self.new = rng.random((n, 2)), rng.random((m, 2))
        self.y = rng.normal(scale=0.5 + self.places[:, 0])
        self.size = f"n = {n:,}, {m:,} places"

    def ours(self, kernel: bqcp.GeoKernel, method: str = "predict_interval") -> Any:
        regressor = bqcp.ConformalRegressor(weighting=kernel)
        regressor.calibrate(0 * self.y, self.y, self.places)
        return getattr(regressor, method)(np.zeros(len(self.new)), 0.1, 0.9, self.new)

    def as_published(self, kernel: bqcp.GeoKernel) -> Any:
        """The paper's GeoCP, which is what the peer's point estimate computes."""
        regressor = bqcp.ConformalRegressor(weighting=kernel, law="kish")
        regressor.calibrate(0 * self.y, self.y, self.places)
        return regressor.predict_interval(np.zeros(len(self.new)), context=self.new)

    def geoconformal(self, places: int, bayesian: bool) -> Any:
        new = self.new[:places]
        peer = GeoConformalRegressor(
            lambda X: np.zeros(len(X)), self.places, self.y, self.places, BANDWIDTH
        )
        return peer.geo_conformalize(new, np.zeros(places), new, bayesian)


def cases(size: Size) -> Iterator[Case]:
    gaussian = bqcp.GeoKernel(BANDWIDTH)

    data = Map(pick(size, 200, 2000, 20_000), 2000)
    for feature, method in (
        ("Gaussian kernel", "predict_interval"),
        ("Gaussian kernel, all diagnostics", "predict_frame"),
    ):
        yield Case(
            feature,
            data.size,
            partial(data.ours, gaussian, method),
            "geoconformal's posterior",
            partial(data.geoconformal, SAMPLED_PLACES, True),
            peer_share=SAMPLED_PLACES / len(data.new),
        )

    data = Map(7000, pick(size, 700, 7000, 70_000))
    done = min(7000, len(data.new))  # the peer holds several m x n matrices
    for feature, ours in (("with a confidence", data.ours), ("as published", data.as_published)):
        yield Case(
            f"Gaussian kernel, {feature}",
            data.size,
            partial(ours, gaussian),
            "geoconformal's point estimate",
            partial(data.geoconformal, done, False),
            peer_share=done / len(data.new),
        )
    data = Map(*pick(size, (1000, 10_000), (10_000, 100_000), (100_000, 1_000_000)))
    yield Case(
        "default kernel",
        data.size,
        partial(data.ours, bqcp.GeoKernel()),
        "SciPy's 40-neighbour query",
        partial(KDTree(data.places).query, data.new, 40),
    )
