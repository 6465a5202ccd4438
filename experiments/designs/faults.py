"""Tables for a report to judge: clean ones of several kinds, and ones with a planted fault.

Each design takes a generator and, for a fault, its strength. It returns the report.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import signal, stats

import bqcp

from ..study import Array, Rng

ROWS = 2000
PART = 0.05
"""The share of the rows in a class or slice that is planted."""


def features(rng: Rng, rows: int, columns: int = 5) -> pd.DataFrame:
    """A region, an age and columns of noise. A twentieth of the rows are northern and under 30."""
    table = pd.DataFrame(rng.normal(size=(rows, columns - 2))).add_prefix("x")
    region = rng.choice(["north", "east", "south", "west"], rows)
    return table.assign(region=region, age=rng.integers(20, 70, rows))


def report_on(predicted: Array, y: Array, labelled: bool = True, **options: Any) -> Any:
    """The first half of the rows calibrates, and the second tests."""
    half = len(y) // 2
    regressor = bqcp.ConformalRegressor().calibrate(predicted[:half], y[:half])
    return regressor.report(predicted[half:], y[half:] if labelled else None, **options)


def with_errors(rng: Rng, errors: Array, **options: Any) -> Any:
    predicted = rng.normal(0, 2, len(errors))
    return report_on(predicted, predicted + errors, **options)


def halves(rng: Rng) -> dict[str, pd.DataFrame]:
    return {name: features(rng, ROWS // 2) for name in ("calibration_slices", "slices")}


def labels_from(rng: Rng, probabilities: Array) -> Array:
    return np.asarray((probabilities.cumsum(axis=1) < rng.random((len(probabilities), 1))).sum(1))


def noise_for(coverage: float) -> float:
    """The spread, against the others' 1, at which a planted part gets this coverage."""
    return float(
        stats.halfnorm.ppf((0.9 - PART * coverage) / (1 - PART)) / stats.halfnorm.ppf(coverage)
    )


# Clean tables


def regression(rng: Rng) -> Any:
    return with_errors(rng, rng.standard_t(3, ROWS), **halves(rng))


def small(rng: Rng) -> Any:
    return with_errors(rng, rng.normal(size=200))


def unlabelled(rng: Rng) -> Any:
    return with_errors(rng, rng.normal(size=ROWS), labelled=False, **halves(rng))


def ratings(rng: Rng) -> Any:
    """Whole outcomes and 60 distinct predictions, so that most rows repeat by chance."""
    predicted = rng.integers(0, 60, ROWS) / 10
    return report_on(predicted, np.round(predicted + rng.normal(size=ROWS)), **halves(rng))


def classes(rng: Rng) -> Any:
    p = rng.dirichlet([0.3] * 10, ROWS)
    y, half = labels_from(rng, p), ROWS // 2
    classifier = bqcp.ConformalClassifier().calibrate(p[:half], y[:half])
    return classifier.report(p[half:], y[half:], **halves(rng))


def subjects(rng: Rng) -> Any:
    """Ten rows for each subject, half of whose error is its own. Only `calibrate` is told."""
    subject, half = rng.permuted(np.arange(ROWS).reshape(2, -1) // 10, axis=1).ravel(), ROWS // 2
    predicted = rng.normal(0, 2, ROWS)
    y = predicted + rng.normal(size=ROWS // 10)[subject] + rng.normal(size=ROWS)
    regressor = bqcp.ConformalRegressor().calibrate(
        predicted[:half], y[:half], units=subject[:half]
    )
    return regressor.report(predicted[half:], y[half:], **halves(rng))


def series(rng: Rng) -> Any:
    predicted, half = rng.normal(0, 2, ROWS), ROWS // 2
    y = predicted + signal.lfilter([0.45], [1, -0.9], rng.normal(size=ROWS + 100))[100:]
    regressor = bqcp.ConformalRegressor().calibrate(predicted[:half], y[:half], units=bqcp.Serial())
    return regressor.report(predicted[half:], y[half:], units=bqcp.Serial(), **halves(rng))


def groups(rng: Rng) -> Any:
    """Five groups of unequal noise, whose shares change."""
    shares, half = [[0.2] * 5, [0.4, 0.3, 0.1, 0.1, 0.1]], ROWS // 2
    group = np.concatenate([rng.choice(5, half, p=one) for one in shares])
    predicted = rng.normal(0, 4, ROWS)
    y = predicted + rng.normal(0, 1 + group)
    regressor = bqcp.ConformalRegressor(weighting=bqcp.Groups())
    regressor.calibrate(predicted[:half], y[:half], group[:half])
    return regressor.report(predicted[half:], y[half:], context=group[half:])


def tilted(rng: Rng, shift: float = 1.0) -> Any:
    """A normal covariate moves by `shift`, and the weights are right."""
    x, new = rng.normal(np.array([[0], [shift]]), size=(2, ROWS // 2))
    y, labelled = rng.normal([x, new]), rng.random() < 0.5
    weighting = bqcp.DensityRatio(lambda at: np.exp(shift * at))
    regressor = bqcp.ConformalRegressor(weighting=weighting).calibrate(x, y[0])
    return regressor.report(new, y[1] if labelled else None)


# Faults


def dependence(rng: Rng, correlation: float) -> Any:
    return with_errors(rng, signal.lfilter([1], [1, -correlation], rng.normal(size=ROWS)))


def trend(rng: Rng, growth: float) -> Any:
    """The spread grows down the calibration rows. There are no test rows."""
    predicted = rng.normal(0, 5, ROWS // 2)
    y = predicted + rng.normal(0, np.geomspace(1, growth, ROWS // 2))
    return bqcp.ConformalRegressor().calibrate(predicted, y).report()


def _copied(rng: Rng, share: float, into_test: bool) -> Any:
    rows, half = np.arange(ROWS), ROWS // 2
    sources, places = rng.permutation(half)[: 2 * round(share * half)].reshape(2, -1)
    rows[places + half * into_test] = sources
    predicted = rng.normal(0, 2, ROWS)
    return report_on(predicted[rows], rng.normal(predicted)[rows])


def duplicates(rng: Rng, share: float) -> Any:
    return _copied(rng, share, into_test=False)


def shared_rows(rng: Rng, share: float) -> Any:
    return _copied(rng, share, into_test=True)


def larger_errors(rng: Rng, factor: float) -> Any:
    return with_errors(rng, rng.normal(0, np.repeat([1, factor], ROWS // 2)))


def shifted_input(rng: Rng, deviations: float) -> Any:
    tables = halves(rng)
    tables["slices"]["x0"] += deviations
    return with_errors(rng, rng.normal(size=ROWS), labelled=False, **tables)


def blind_model(rng: Rng, correlation: float) -> Any:
    predicted = rng.normal(size=ROWS)
    return report_on(predicted, rng.normal(correlation * predicted, np.sqrt(1 - correlation**2)))


def weak_class(rng: Rng, coverage: float) -> Any:
    """The rare one of five classes is in its set this often. There are no test rows."""
    y = rng.choice(5, ROWS, p=[PART, *[(1 - PART) / 4] * 4])
    usual = (0.9 - PART * coverage) / (1 - PART)
    right = rng.random(ROWS) < np.where(y == 0, coverage, usual)
    p = rng.uniform(0, 0.1, (ROWS, 5))
    p[np.arange(ROWS), np.where(right, y, (y + rng.integers(1, 5, ROWS)) % 5)] = 1
    return bqcp.ConformalClassifier().calibrate(p / p.sum(axis=1, keepdims=True), y).report()


def weak_predictions(rng: Rng, coverage: float) -> Any:
    """The highest predictions are covered this often. There are no test rows."""
    predicted = rng.uniform(0, 20, ROWS)
    y = rng.normal(predicted, np.where(predicted > 20 * (1 - PART), noise_for(coverage), 1))
    return bqcp.ConformalRegressor().calibrate(predicted, y).report()


def weak_slice(rng: Rng, coverage: float) -> Any:
    """Two conditions among 20 features mark rows that are covered this often. No test rows."""
    table, predicted = features(rng, ROWS, 20), rng.normal(0, 2, ROWS)
    inside = (table.region == "north") & (table.age < 30)
    y = rng.normal(predicted, np.where(inside, noise_for(coverage), 1))
    return bqcp.ConformalRegressor().calibrate(predicted, y).report(calibration_slices=table)
