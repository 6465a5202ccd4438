"""The three laws, and `units=`, when residuals are spatially correlated.

Residuals are a Gaussian field on a 100 x 100 torus, with 80% of its variance correlated over the
range shown. Each of 2,000 trials draws a field and 500 calibration sites, and asks a Gaussian
kernel of bandwidth 0.15 at the centre for alpha 0.1 and confidence 0.9. It fails if coverage,
averaged over the kernel's neighbourhood, is below 90%. The sites are scattered at random or lie in
25 tight clusters; the test is on the same field or, as for next year's data, on a fresh one.

"Units" is the guarded law with each cluster as a unit. For a fresh field, the sites are spread over
50 earlier periods, each with its own field, and the period is the unit. Coverage is then taken over
all new periods, since no threshold can promise what one field will do. The kernel holds only a few
of the 25 clusters, which are often too few for a finite threshold.
"""

from typing import Any

import numpy as np
from scipy import ndimage

import bqcp

from ..drawing import legend_below, panels, target
from ..study import LOU, Array, Figures, Finding, Rng, Rows, Run, Source, Tables, means

SOURCE = Source(LOU, "reconstructed")
SIDE, N, PERIODS = 100, 500, 50
MAP = bqcp.Grid.box([0, 0], [1, 1], SIDE**2).points
KERNEL = np.exp(-((MAP - 0.5) ** 2).sum(axis=1) / (2 * 0.15**2))


def score_fields(rng: Rng, reach: float, trials: int) -> Array:
    """Absolute residuals on the map. Their smooth part's correlation is exp(-d^2 / reach^2)."""
    spectrum = ndimage.fourier_gaussian(np.ones((SIDE, SIDE)), SIDE * reach / 2)
    spectrum = np.sqrt(0.8 * spectrum**2 / np.mean(spectrum**2) + 0.2)[:, : SIDE // 2 + 1]
    white = np.fft.rfft2(rng.normal(size=(trials, SIDE, SIDE)))
    return abs(np.fft.irfft2(white * spectrum)).reshape(trials, -1)


def audit(rng: Rng, reach: float, trials: int) -> Rows:
    field = score_fields(rng, reach, trials)
    scattered = rng.integers(SIDE**2, size=(trials, N))
    centres = rng.integers(SIDE, size=(2, trials, 25)).repeat(N // 25, axis=2)
    clusters = tuple(centres + rng.integers(-3, 4, centres.shape))
    for design, sites, tested in (
        ("scattered sites, same field", scattered, field),
        (
            "clustered sites, same field",
            np.ravel_multi_index(clusters, (SIDE, SIDE), "wrap"),
            field,
        ),
        ("scattered sites, fresh field", scattered, score_fields(rng, reach, trials)),
    ):
        scores = np.take_along_axis(field, sites, axis=1)
        for law in ("kish", "guarded", "scaled"):
            thresholds = bqcp.Posterior(scores, KERNEL[sites], 1.0, law).threshold(0.1, 0.9)
            coverage = np.average(tested <= thresholds[:, None], axis=1, weights=KERNEL)
            yield outcome(design, reach, law, thresholds, coverage)
        if design.startswith("clustered"):
            thresholds = with_units(scores, sites, np.arange(N) // (N // 25))
            coverage = np.average(tested <= thresholds[:, None], axis=1, weights=KERNEL)
            yield outcome(design, reach, "units", thresholds, coverage)
        elif design.endswith("fresh field"):
            periods = np.arange(N) % PERIODS
            # Each period is one of the fields above, moved around the torus.
            chosen, moves = (
                rng.integers(most, size=(trials, PERIODS)) for most in (trials, SIDE**2)
            )
            cells = np.add(np.divmod(sites, SIDE), np.divmod(moves[:, periods], SIDE))
            moved = np.ravel_multi_index(tuple(cells), (SIDE, SIDE), "wrap")
            thresholds = with_units(field[chosen[:, periods], moved], sites, periods)
            coverage = np.searchsorted(np.sort(field, axis=None), thresholds) / field.size
            yield outcome(design, reach, "units", thresholds, coverage)


def with_units(scores: Array, sites: Array, units: Array) -> Array:
    return np.asarray(
        bqcp.Posterior(scores, KERNEL[sites], 1, "guarded", units).threshold(0.1, 0.9)
    )


def outcome(design: str, reach: float, law: str, thresholds: Array, coverage: Array) -> Any:
    figures = {"failure": coverage < 0.9, "infinite": np.isinf(thresholds)}
    return {"design": design, "range": reach, "law": law} | figures


def compute(run: Run) -> Tables:
    cases = [(reach, run.size(250, 10)) for reach in run.size([0, 0.03, 0.1, 0.2], [0, 0.1])]
    trials = run.table(audit, cases * run.size(8, 1))
    cells = means(trials, ["design", "range", "law"], ["failure"])
    summary = cells.pivot(
        index=["design", "range"], columns="law", values=["failure", "failure_se"]
    )
    summary.columns = [law + value.removeprefix("failure") for value, law in summary.columns]
    return {"summary": summary.reset_index(), "cells": cells}


def draw(tables: Tables) -> Figures:
    figure, row = panels(1, 3, sharey=True)
    for axes, (design, table) in zip(
        row, tables["cells"].groupby("design", sort=False), strict=True
    ):
        for marker, (law, rows) in zip("osD^", table.groupby("law", sort=False), strict=False):
            axes.errorbar(rows.range, rows.failure, 2 * rows.failure_se, marker=marker, label=law)
        if (infinite := table.infinite[table.law == "units"].mean()) > 0.05:
            note = f"units: {infinite:.0%} of thresholds infinite"
            axes.annotate(note, (0.97, 0.06), xycoords="axes fraction", ha="right", size="small")
        target(axes, 0.1)
        axes.set(title=design, xlabel="range of the correlation")
    row[0].set(ylabel="failure rate", ylim=(0, None))
    legend_below(figure, row[1])
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    cells = tables["cells"]
    stated = [
        Finding(
            f"With `units=`, failures are at most 12%: {design}",
            (rows.failure <= 0.12).all(),
            f"The worst rate is {rows.failure.max():.1%}. From {rows.infinite.min():.0%} to "
            f"{rows.infinite.max():.0%} of the thresholds are infinite",
        )
        for design, rows in cells[cells.law == "units"].groupby("design", sort=False)
    ]
    return stated + [
        Finding(
            f"Without `units=`, all laws fail at most 10%, within 3 standard errors: {design}",
            (rows.failure <= 0.1 + 3 * rows.failure_se).all(),
            "The worst rates are "
            + ", ".join(
                f"{rate:.1%} for `{law}`" for law, rate in rows.groupby("law").failure.max().items()
            ),
            "Each law counts the sites as independent draws from the population that is tested.",
        )
        for design, rows in cells[cells.law != "units"].groupby("design", sort=False)
    ]
