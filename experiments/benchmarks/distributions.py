"""Predictive distributions and p-values: calibrate plus answer, beside crepes."""

from collections.abc import Iterator

import crepes
import numpy as np
from scipy import special

import bqcp
from experiments.benchmarks.harness import Case, Size, pick


def cases(size: Size) -> Iterator[Case]:
    rng, rows = np.random.default_rng(0), pick(size, 500, 5000, 50_000)
    some = slice(min(rows, 5000))
    data, share = f"{rows:,} x {rows:,}", some.stop / rows
    f, new, noise, later = rng.normal(size=(4, rows))
    y, outcomes = f + noise, new + later
    yield Case(
        "CRPS",
        data,
        lambda: bqcp.ConformalRegressor().calibrate(f, y).predict_distribution(new).crps(outcomes),
        "crepes",
        lambda: (
            crepes.ConformalPredictiveSystem()
            .fit(y - f)
            .evaluate(new[some], outcomes[some], metrics=["CRPS"])
        ),
        share,
    )
    p, later_p = special.softmax(3 * rng.normal(size=(2, rows, 10)), axis=-1)
    labels = rng.multinomial(1, p).argmax(axis=1)
    classifier = bqcp.ConformalClassifier(score="lac", allow_empty=True)
    yield Case(
        "p-values of 10 labels",
        data,
        lambda: classifier.calibrate(p, labels).p_values(later_p),
        "crepes",
        lambda: (
            crepes.ConformalClassifier()
            .fit(1 - p[np.arange(rows), labels])
            .predict_p(1 - later_p[some], smoothing=False)
        ),
        share,
    )
