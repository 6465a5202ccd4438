"""Weighted conformal prediction on the airfoil data, with the coverage posterior.

5,000 trials at 90% on the UCI airfoil self-noise data. 376 rows fit least squares, 376 calibrate,
and 751 test. The shifted test set is about a quarter of those, drawn in proportion to exp(x5 - x1).
As in the authors' code, estimated weights come from a classifier that tells the first 752 rows from
the shifted ones; the forest's odds are out of bag, and it has 100 trees to their 500. The forest,
which takes nearly all the time, is grown in every fifth trial. "Posterior" is the coverage that
each calibration expects of itself, without seeing a test response; its draws include the noise of a
test set of that size.
"""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import bqcp

from ..data import fetch
from ..drawing import density, legend_below, panels, target
from ..study import (
    TIBSHIRANI,
    Array,
    Claim,
    Figures,
    Finding,
    Rng,
    Rows,
    Run,
    Source,
    Tables,
    histogram,
    means,
)

SOURCE = Source(TIBSHIRANI)
PUBLISHED = {
    "no shift": 0.902,
    "shift, unweighted": 0.822,
    "true weights": 0.909,
    "logistic weights": 0.910,
    "forest weights": 0.910,
}


def shifted_rows(rng: Rng, ratios: Array) -> Array:
    """Rejection sampling, in passes over all rows, until over a quarter as many are drawn."""
    rows: list[int] = []
    while len(rows) <= len(ratios) / 4:
        rows.extend(np.flatnonzero(rng.random(len(ratios)) <= ratios / ratios.max()))
    return np.array(rows)


def forest_odds(rng: Rng, X: Array, is_target: Array) -> Array:
    forest = RandomForestClassifier(oob_score=True, random_state=int(rng.integers(2**32)))
    target = forest.fit(X, is_target).oob_decision_function_[:, 1].clip(0.01, 0.99)
    return np.asarray(target / (1 - target))


def measure(rng: Rng, residuals: Array, ratios: Array | None) -> dict[str, Any]:
    """Calibrate on rows 376 to 751, and test on the rest."""
    calibration, test = np.split(residuals[376:], [376])
    known, new = (None, None) if ratios is None else np.split(ratios[376:], [376])
    weighting = None if ratios is None else bqcp.DensityRatio(np.asarray)
    regressor = bqcp.ConformalRegressor(weighting=weighting)
    regressor.calibrate(0 * calibration, calibration, context=known, units="independent")
    law = regressor.posterior(new).coverage(0.1)
    return {
        "coverage": bqcp.coverage(test, regressor.predict_interval(0 * test, 0.1, context=new)),
        "posterior": rng.binomial(len(test), np.mean(law.ppf(rng.random()))) / len(test),
    }


def trial(rng: Rng, table: Array, with_forest: bool) -> Rows:
    X, y = np.hsplit(rng.permutation(table), [5])
    design = np.c_[np.ones(len(X)), X]
    residuals = (y - design @ np.linalg.lstsq(design[:376], y[:376])[0])[:, 0]
    yield {"arm": "no shift"} | measure(rng, residuals, None)

    tilt = np.exp(X[:, 4] - X[:, 0])
    rows = np.r_[:752, 752 + shifted_rows(rng, tilt[752:])]
    arms = {
        "shift, unweighted": None,
        "true weights": tilt[rows],
        "logistic weights": bqcp.DensityRatio.fit(X[:752], X[rows[752:]]).f(X[rows]),
    }
    if with_forest:
        arms["forest weights"] = forest_odds(rng, X[rows], rows >= 752)
    for arm, ratios in arms.items():
        yield {"arm": arm} | measure(rng, residuals[rows], ratios)


def compute(run: Run) -> Tables:
    table = np.loadtxt(fetch("airfoil.txt"))
    table[:, [0, 4]] = np.log(table[:, [0, 4]])
    trials = run.table(trial, [(table, not number % 5) for number in range(run.size(5000, 6))])
    summary = means(trials, "arm", ["coverage", "posterior"])
    summary.insert(3, "published", summary.arm.map(PUBLISHED))
    spreads = trials.groupby("arm").std().add_suffix("_sd")
    draws = trials.melt("arm", var_name="of")
    return {
        "summary": summary.join(spreads, on="arm"),
        "coverage": histogram(draws, ["arm", "of"], "value", 0.01),
    }


def draw(tables: Tables) -> Figures:
    figure, row = panels(1, 5, height=2.1, sharey=True)
    for axes, (arm, bins) in zip(row, tables["coverage"].groupby("arm", sort=False), strict=True):
        density(axes, bins[bins.of == "coverage"], "value", label="held-out coverage")
        density(axes, bins[bins.of == "posterior"], "value", False, color="C1", label="posterior")
        target(axes, 0.9, vertical=True)
        axes.set(title=arm, xlabel="coverage", xlim=(0.62, 1.01), xticks=[0.7, 0.8, 0.9, 1])
    row[0].set(ylabel="density")
    legend_below(figure, row[0])
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"].set_index("arm")
    gaps, unweighted = abs(table.coverage - table.published), table.loc["shift, unweighted"]
    return [
        Claim(
            "Every arm's mean coverage is within 0.005 of the authors'",
            gaps.max() <= 0.005,
            f"The largest difference is {gaps.max():.4f}, for {gaps.idxmax()}",
        ),
        Claim(
            "Weights restore 90% coverage, within 3 standard errors",
            (table.coverage + 3 * table.coverage_se).filter(like="weights").min() >= 0.9,
            f"Without them coverage is {unweighted.coverage:.1%} while the posterior expects "
            f"{unweighted.posterior:.1%}: it cannot see a shift that it is not told of",
        ),
    ]
