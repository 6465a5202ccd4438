"""The posterior, shared weights, frames, metrics and simulation, each beside a plain floor."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

import bqcp
from experiments.benchmarks.harness import Case, Size, pick

TRIALS = 2000


def cases(size: Size) -> Iterator[Case]:
    rng, n = np.random.default_rng(0), pick(size, 1000, 100_000, 1_000_000)
    x, new = rng.uniform(0, 2, (2, n))
    y, zeros, rows = rng.normal(scale=x), np.zeros(n), f"{n:,} rows"

    def summary() -> Any:
        post = bqcp.Posterior(y)
        return post.threshold(0.1, 0.95), post.coverage().hdi(), post.threshold_distribution().std()

    yield Case("threshold, HDI and threshold law", rows, summary, "np.sort", partial(np.sort, y))

    yield Case(
        "band", rows, lambda: tuple(bqcp.Posterior(y).band()), "np.sort", partial(np.sort, y)
    )
    yield Case(
        "p-values",
        rows,
        lambda: bqcp.Posterior(y).p_value(new),
        "np.searchsorted",
        lambda: np.searchsorted(np.sort(y), new),
    )

    def predict(weighting: Any, method: str, confidence: Any = 0.9, law: str = "guarded") -> Any:
        context = (None, None) if weighting is None else (x, new)
        regressor = bqcp.ConformalRegressor(weighting=weighting, law=law)
        regressor.calibrate(zeros, y, context[0])
        return getattr(regressor, method)(zeros, 0.1, confidence, context[1])

    def weighted_quantiles() -> Any:
        running = np.exp(x)[np.argsort(y)].cumsum()
        return np.searchsorted(running, 0.9 * (running[-1] + np.exp(new)))

    ratio = bqcp.DensityRatio(np.exp)
    for feature, work in (
        ("density ratio", partial(predict, ratio, "predict_interval")),
        ("decay", partial(predict, bqcp.Decay(1), "predict_interval")),
        ("density ratio, frame", partial(predict, ratio, "predict_frame", None)),
        ("density ratio, scaled, frame", partial(predict, ratio, "predict_frame", None, "scaled")),
        ("frame", partial(predict, None, "predict_frame")),
    ):
        yield Case(feature, rows, work, "NumPy's weighted quantiles", weighted_quantiles)

    intervals, groups = np.column_stack([-x, x]), rng.integers(100, size=n)
    yield Case(
        "coverage by group",
        rows,
        partial(bqcp.coverage_by_group, y, intervals, groups),
        "np.bincount",
        lambda: np.bincount(groups, (intervals[:, 0] <= y) & (y <= intervals[:, 1])),
    )

    scores = pick(size, 100, 1000, 10_000)
    for feature, source in (("a distribution", stats.norm()), ("resplits", y[: 2 * scores])):
        yield Case(
            f"simulation from {feature}",
            f"n = {scores:,}, {TRIALS:,} trials",
            partial(bqcp.simulate_coverage, source, scores, trials=TRIALS, rng=0),
            "drawing the scores",
            partial(rng.normal, size=(TRIALS, scores)),
        )
