"""One prediction from a calibrated predictor, beside the calibration that it must not repeat."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import bqcp
from experiments.benchmarks.harness import Case, Size, pick


def cases(size: Size) -> Iterator[Case]:
    rng, n = np.random.default_rng(0), pick(size, 1000, 100_000, 1_000_000)
    f, y, places = np.zeros(n), rng.normal(size=n), rng.random((n, 2))
    p, labels = rng.dirichlet(np.ones(10), n), rng.integers(10, size=n)
    weighted = partial(bqcp.ConformalRegressor, None, "absolute")
    ratio = bqcp.DensityRatio(np.exp, target=places[:1000, 1])
    designs: list[tuple[str, Any, Any, Any, Any]] = [
        ("interval", bqcp.ConformalRegressor(), f, y, None),
        ("set", bqcp.ConformalClassifier(), p, labels, None),
        ("set by class", bqcp.ConformalClassifier(weighting=bqcp.ByClass()), p, labels, None),
        ("interval by group", weighted(bqcp.Groups()), f, y, np.arange(n) % (n // 100)),
        ("interval, density ratio", weighted(ratio), f, y, places[:, 0]),
        ("interval, default kernel", weighted(bqcp.GeoKernel()), f, y, places),
    ]
    for name, predictor, X, observed, context in designs:
        calibrate = partial(predictor.calibrate, X, observed, context)
        predict = getattr(calibrate(), "predict_set" if "set" in name else "predict_interval")
        one_row = partial(predict, X[:1], 0.1, 0.9, None if context is None else context[:1])
        yield Case(f"one {name}", f"n = {n:,}", one_row, "calibrating", calibrate)
