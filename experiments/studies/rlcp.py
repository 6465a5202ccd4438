"""Marginal coverage of the randomized kernel.

Hore and Barber's RLCP (arXiv 2310.07850) centres the kernel on a random point near the test point,
which makes marginal coverage a theorem. Places are standard normal in the plane, and the noise
grows with distance from the centre. Each of 1,000 trials has 500 calibration rows and 200 test
places, whose coverage is exact, at alpha 0.1. An infinite interval counts as covering. "Plain" is
the kernel's weighted quantile (`kish`), and "default" raises its level where the map needs it.
"""

from typing import Any

import numpy as np
from scipy import stats

import bqcp

from ..drawing import legend_below, panels, target
from ..study import OWN, Array, Figures, Finding, Rng, Run, Source, Tables

SOURCE = Source(OWN)
KERNELS = {"plain": (False, "kish"), "default": (False, "guarded"), "randomized": (True, "guarded")}


def errors_at(places: Array) -> Any:
    return stats.norm(scale=0.2 + (places**2).sum(axis=1))


def draw_rows(rng: Rng, size: int) -> dict[str, Array]:
    places = rng.normal(size=(size, 2))
    return {"X": places, "y": errors_at(places).rvs(random_state=rng), "context": places}


def predict_zero(places: Array) -> Array:
    return np.zeros(len(places))


def compute(run: Run) -> Tables:
    methods = {
        f"{name} {bandwidth}": bqcp.ConformalRegressor(
            predict_zero, weighting=bqcp.GeoKernel(bandwidth, randomized=randomized), law=law
        )
        for name, (randomized, law) in KERNELS.items()
        for bandwidth in (0.2, 0.4, 0.8, 1.6, 3.2)
    }
    design = bqcp.Simulated(draw_rows, 500, 200, truth=errors_at)
    table = run.compare(methods, design, trials=run.size(1000, 3)).table[: len(methods)]
    table[["kernel", "bandwidth"]] = table.method.str.rsplit(n=1, expand=True)
    columns = ["kernel", "bandwidth", "coverage", "coverage_se", "infinite", "infinite_se"]
    return {"summary": table[columns]}


def draw(tables: Tables) -> Figures:
    figure, (left, right) = panels(1, 2, sharex=True)
    for marker, (kernel, rows) in zip(
        "os^", tables["summary"].groupby("kernel", sort=False), strict=True
    ):
        left.errorbar(
            rows.bandwidth,
            rows.coverage,
            2 * rows.coverage_se,
            marker=marker,
            mfc="none",
            label=kernel,
        )
        right.errorbar(
            rows.bandwidth, rows.infinite, 2 * rows.infinite_se, marker=marker, mfc="none"
        )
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
            f"such theorem, reaches down to {kernels.coverage['plain'].min():.2%}, and the "
            f"default to {kernels.coverage['default'].min():.2%}",
        )
    ]
