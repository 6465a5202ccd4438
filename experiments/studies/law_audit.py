"""Whether each law's confidence holds in repeated sampling.

Eleven covariate shifts with known ratios (`experiments/designs/shifts.py`), at n = 200, 1,000 and
5,000 and three confidences, at alpha 0.1. A calibration fails if its exact coverage of the target
population, with each test point's own threshold, is below 90%. There are 2,000 calibrations in
each cell, and for the slower `scaled` law 1,000, 500 and 200 as n grows. "Default" is `guarded`,
clipped by 1,000 fresh unlabelled target rows. "Scaled, bound" takes the ratio's largest
value as its test weight, and the other three take each test point's own. A cell is "over" if it
fails more than 1 - confidence by 3 standard errors. In the last two designs the noisy group has two
calibration rows on average, and is often absent.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

import bqcp

from ..designs.shifts import SHIFTS
from ..drawing import N_EFF, legend_below, panels, target
from ..study import LOU, Figures, Finding, Rng, Rows, Run, Source, Tables, share_error

SOURCE = Source(LOU, "reconstructed")
CELL = ["design", "n", "confidence"]
MARKERS = "os^"


def audit(rng: Rng, name: str, n: int, confidence: float, trials: int, slow_trials: int) -> Rows:
    bounded, fine, seed = SHIFTS[name](n, False), SHIFTS[name](n, True), int(rng.integers(2**63))
    plain = replace(bounded, weighting=replace(bounded.weighting, bound=np.inf))
    clipped = replace(fine, weighting=replace(fine.weighting, bound=None))
    ratios = plain.weighting.f(plain.source(rng, 100 * n))
    arms = {"kish": plain, "guarded": plain, "default": clipped, "scaled": plain}
    if bounded.weighting.bound:
        arms["scaled, bound"] = bounded
    for arm, design in arms.items():
        law = "guarded" if arm == "default" else arm.removesuffix(", bound")
        count = slow_trials if law == "scaled" else trials
        check = bqcp.simulate_coverage(design, n, 0.1, confidence, trials=count, law=law, rng=seed)
        shares = np.broadcast_to(design.target_weights, check.thresholds.shape)
        yield {
            "design": name,
            "n": n,
            "confidence": confidence,
            "n_eff": bqcp.effective_sample_size(ratios) / 100,
            "law": arm,
            "trials": count,
            "failure": check.failure_rate,
            "failure_se": share_error(check.failure_rate, count),
            "over": stats.binom.sf(round(check.failure_rate * count) - 1, count, 1 - confidence)
            < stats.norm.sf(3),
            "median_threshold": np.quantile(
                check.thresholds, 0.5, weights=shares, method="inverted_cdf"
            ),
            "infinite": np.average(np.isinf(check.thresholds), weights=shares),
        }


def compute(run: Run) -> Tables:
    sizes = run.size([(200, 2000, 1000), (1000, 2000, 500), (5000, 2000, 200)], [(1000, 20, 2)])
    levels = run.size([0.9, 0.95, 0.99], [0.9])
    cells = run.table(
        audit, [(name, n, c, *trials) for name in SHIFTS for n, *trials in sizes for c in levels]
    )
    cells["width_ratio"] = cells.median_threshold / cells.groupby(CELL).median_threshold.transform(
        "first"
    )
    groups = cells.groupby(["confidence", "law"], sort=False)
    summary = groups.agg(
        cells=("over", "size"),
        cells_over=("over", "sum"),
        median_width_ratio=("width_ratio", "median"),
    )
    worst = cells.loc[
        groups.failure.idxmax(), ["confidence", "law", "failure", "failure_se", "design", "n"]
    ]
    worst = worst.rename(columns={"failure": "worst_failure", "failure_se": "worst_failure_se"})
    return {"summary": summary.reset_index().merge(worst), "cells": cells}


def draw(tables: Tables) -> Figures:
    cells = tables["cells"]
    cells["row"] = pd.factorize(cells.design)[0] + 0.17 * pd.factorize(cells.law)[0] - 0.34
    levels = cells.groupby("confidence")
    failures, row = panels(1, len(levels), height=6, sharey=True, squeeze=False)
    for axes, (confidence, table) in zip(row.flat, levels, strict=True):
        for color, (law, rows) in enumerate(table.groupby("law", sort=False)):
            axes.plot([], [], color=f"C{color}", label=law)
            for marker, (_, sized) in zip(MARKERS, rows.groupby("n"), strict=False):
                style = {"fmt": marker, "ms": 2.5, "lw": 0.5, "color": f"C{color}"}
                axes.errorbar(sized.failure, sized.row, xerr=2 * sized.failure_se, **style)
        for marker, n in zip(MARKERS, table.n.unique(), strict=False):
            axes.plot([], [], marker, ms=3, color="0.3", label=f"n = {n:,}")
        for band in range(0, len(SHIFTS), 2):
            axes.axhspan(band - 0.5, band + 0.5, color="0.95", zorder=0)
        target(axes, 1 - confidence, vertical=True)
        axes.set(title=f"confidence {confidence}", xlabel="failure rate")
        axes.set(
            yticks=range(len(SHIFTS)), yticklabels=list(SHIFTS), ylim=(len(SHIFTS) - 0.5, -0.5)
        )
    legend_below(failures, row[0, 0], 4)

    widths, row = panels(1, 4, sharey=True, sharex=True)
    kish_over = cells.groupby(CELL).over.transform("first")
    for axes, law in zip(row, ("default", "guarded", "scaled", "scaled, bound"), strict=True):
        for over, marker, label in (
            (False, "o", "kish holds"),
            (True, "x", "kish fails too often"),
        ):
            rows = cells[(cells.law == law) & (kish_over == over)]
            axes.plot(rows.n_eff, rows.width_ratio, marker, mfc="none", label=label)
        target(axes, 1.1)
        axes.set(title=law, xlabel=N_EFF, xscale="log")
    row[0].set(ylabel="median width over kish's")
    legend_below(widths, row[0])
    return {"summary": failures, "widths": widths}


def _holds(cells: pd.DataFrame, law: str) -> Finding:
    rows = cells[cells.law == law]
    worst = rows.groupby("confidence").failure.max()
    return Finding(
        f'"{law.capitalize()}" keeps its confidence on all eleven shifts',
        not rows.over.any(),
        f"{rows.over.sum()} of {len(rows)} cells are over; the worst rates are "
        + ", ".join(f"{rate:.1%} at {confidence}" for confidence, rate in worst.items()),
        "Weights that were never drawn cannot widen a posterior: target rows or a bound can.",
    )


def judge(tables: Tables) -> list[Finding]:
    cells = tables["cells"]
    default, guarded = (cells[cells.law == law].set_index(CELL) for law in ("default", "guarded"))
    price = (default.median_threshold / guarded.median_threshold - 1)[
        (guarded.n_eff > 500) & ~guarded.over
    ]
    lost = default[(default.infinite > 0.5) & (guarded.infinite <= 0.5)]
    return [
        *(_holds(cells, law) for law in cells.law.unique()),
        Finding(
            "The default gives finite thresholds wherever `guarded` does",
            lost.empty,
            f"In {len(lost)} of {len(default)} cells, most thresholds are infinite only under the "
            f"default; their n_eff is at most {max(lost.n_eff, default=0):.0f}",
            "So few rows cannot rule out that the heaviest part of the target is all missed.",
        ),
        Finding(
            "Where `guarded` holds without clipping and n_eff passes 500, clipping adds at most 6% "
            "to the median width",
            bool((price <= 0.06).all()),
            f"In {len(price)} cells it adds {price.median():.1%} at the median, and "
            f"{price.max():.1%} at most",
        ),
    ]
