"""Marginal coverage of the randomized kernel.

Hore and Barber's RLCP (arXiv 2310.07850) centres the kernel on a random point near the test point,
which makes marginal coverage a theorem. Places are standard normal in the plane, and the noise
grows with distance from the centre. Each of 1,000 trials has 500 calibration rows and 200 test
places, whose coverage is exact, at alpha 0.1. An infinite interval counts as covering.
"""

import numpy as np
from scipy import stats

import bqcp

from ..drawing import legend_below, panels, target
from ..study import OWN, Figures, Finding, Rng, Rows, Run, Source, Tables, means

SOURCE = Source(OWN)


def calibrate(rng: Rng) -> Rows:
    places = rng.normal(size=(700, 2))
    noise = 0.2 + (places**2).sum(axis=1)
    errors = rng.normal(scale=noise[:500])
    for bandwidth in (0.2, 0.4, 0.8, 1.6, 3.2):
        for name in ("plain", "randomized"):
            kernel = bqcp.GeoKernel(bandwidth, randomized=name == "randomized")
            regressor = bqcp.ConformalRegressor(weighting=kernel, random_state=rng)
            regressor.calibrate(np.zeros(500), errors, places[:500])
            thresholds = regressor.threshold(0.1, context=places[500:])
            yield {
                "kernel": name,
                "bandwidth": bandwidth,
                "coverage": stats.halfnorm.cdf(thresholds / noise[500:]).mean(),
                "infinite": np.isinf(thresholds).mean(),
            }


def compute(run: Run) -> Tables:
    trials = run.repeat(calibrate, run.size(1000, 3))
    return {"summary": means(trials, ["kernel", "bandwidth"], ["coverage"])}


def draw(tables: Tables) -> Figures:
    figure, (left, right) = panels(1, 2, sharex=True)
    for marker, (kernel, rows) in zip("os", tables["summary"].groupby("kernel"), strict=True):
        left.errorbar(
            rows.bandwidth, rows.coverage, 2 * rows.coverage_se, marker=marker, label=kernel
        )
        right.plot(rows.bandwidth, rows.infinite, marker=marker)
    target(left, 0.9)
    left.set(xlabel="bandwidth", ylabel="marginal coverage", xscale="log")
    left.set_xticks(rows.bandwidth, rows.bandwidth)
    left.minorticks_off()
    right.set(xlabel="bandwidth", ylabel="share of infinite intervals")
    legend_below(figure, left)
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    kernels = tables["summary"].set_index("kernel")
    rows = kernels.loc["randomized"]
    return [
        Finding(
            "RLCP covers at least 90% at every bandwidth, within 3 standard errors",
            (rows.coverage + 3 * rows.coverage_se >= 0.9).all(),
            f"Its lowest coverage is {rows.coverage.min():.2%}. The plain kernel, which has no "
            f"such theorem, reaches down to {kernels.coverage['plain'].min():.2%}",
        )
    ]
