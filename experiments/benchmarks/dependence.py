"""What allowing for dependent rows costs, beside a sort or the same call without it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import bqcp
from experiments.benchmarks.harness import Case, Size, pick


def cases(size: Size) -> Iterator[Case]:
    rng, n = np.random.default_rng(0), pick(size, 1000, 100_000, 1_000_000)
    units, zeros, independent = np.arange(n) // 10, np.zeros(n), rng.normal(size=n)
    errors = rng.normal(size=n)[units] + rng.normal(size=n)
    scores = abs(errors)

    def threshold(units: Any) -> Any:
        return bqcp.Posterior(scores, units=units).threshold(0.1, 0.95)

    for feature, data, given in (
        ("confidence with units", f"{n:,} rows, {n // 10:,} units", units),
        ("confidence in a series", f"{n:,} rows", bqcp.Serial()),
        ("confidence in a panel", f"{n:,} rows, {n // 10:,} times", bqcp.Serial(units)),
    ):
        sort = partial(np.sort, scores)
        yield Case(feature, data, partial(threshold, given), "np.sort", sort)

    def calibrated(confidence: float | None, units: Any) -> Any:
        regressor = bqcp.ConformalRegressor().calibrate(zeros, independent, units=units)
        return regressor.threshold(0.1, confidence)

    for feature, confidence in (("mean rule, by default", None), ("test of row order", 0.95)):
        ours, told = (partial(calibrated, confidence, one) for one in (None, "independent"))
        yield Case(feature, f"{n:,} rows", ours, 'units="independent"', told)

    rows = pick(size, 1000, 10_000, 100_000)
    sites, new = units[:rows], rng.random((rows, 2))
    places = rng.random((rows, 2))[sites] + rng.normal(scale=0.3 / rows**0.5, size=(rows, 2))

    def on_a_map(kernel: bqcp.GeoKernel, units: Any) -> Any:
        regressor = bqcp.ConformalRegressor(weighting=kernel)
        regressor.calibrate(zeros[:rows], errors[:rows], places, units)
        return regressor.predict_interval(zeros[:rows], 0.1, 0.9, new)

    for name, kernel in (
        ("adaptive", bqcp.GeoKernel(neighbors=600)),
        ("Gaussian", bqcp.GeoKernel(6 / rows**0.5)),
    ):
        ours, without = (partial(on_a_map, kernel, one) for one in (sites, None))
        data = f"{rows:,} places and rows, {rows // 10:,} units"
        yield Case(f"{name} map with units", data, ours, "without units", without)
