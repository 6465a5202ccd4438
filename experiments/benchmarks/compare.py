"""`compare`, beside the loop that it saves a user from writing."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import stats

import bqcp
from experiments.benchmarks.harness import Case, Size, pick


def cases(size: Size) -> Iterator[Case]:
    n, trials = pick(size, 200, 5000, 100_000), 200

    def draw(rng: np.random.Generator, rows: int) -> Any:
        return np.zeros(rows), rng.normal(size=rows)

    def by_hand() -> None:
        rng = np.random.default_rng(0)
        for _ in range(trials):
            regressor, (X, y) = bqcp.ConformalRegressor().calibrate(*draw(rng, n)), draw(rng, n)
            intervals = regressor.predict_interval(X)
            bqcp.coverage(y, intervals)
            bqcp.mean_width(intervals)
            bqcp.interval_score(y, intervals)

    methods, data = {"split": bqcp.ConformalRegressor()}, f"{trials} trials, n = {n:,}"
    yield Case(
        "compare on rows",
        data,
        lambda: bqcp.compare(methods, bqcp.Simulated(draw, n, n), trials=trials).table,
        "a loop by hand",
        by_hand,
    )
    scores = bqcp.SimulatedScores(stats.norm(), n)
    yield Case(
        "compare on scores",
        data,
        lambda: bqcp.compare({"split": "kish"}, scores, trials=trials).table,
        "drawing and sorting the scores",
        lambda: np.sort(np.random.default_rng(0).normal(size=(trials, n))),
    )
