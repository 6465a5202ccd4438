"""Whether each law's confidence holds in repeated sampling.

Eleven covariate shifts with known ratios (`experiments/designs/shifts.py`), at n = 200, 1,000 and
5,000 and three confidences, at alpha 0.1. A calibration fails if its exact coverage of the target
population, with each test point's own threshold, is below 90%. There are 2,000 calibrations in
each cell, and for the slower `scaled` law 1,000, 500 and 200 as n grows. "Scaled, bound" takes the
ratio's largest value as its test weight. A cell is "over" if it fails more than 1 - confidence by 3
standard errors. In two designs the noisy group has two calibration rows on average, and is often
absent. At 20% of the target, its test points weigh enough to get infinite thresholds. At 4% they do
not: the table leaves that design out, and the figure and the findings have it.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

import bqcp

from ..designs.shifts import RARE, SHIFTS
from ..drawing import N_EFF, legend_below, panels, target
from ..study import LOU, Figures, Finding, Rng, Rows, Run, Source, Tables, share_error

SOURCE = Source(LOU, "reconstructed")
CELL = ["design", "n", "confidence"]


def audit(rng: Rng, name: str, n: int, confidence: float, trials: int, slow_trials: int) -> Rows:
    bounded, seed = SHIFTS[name](n), int(rng.integers(2**63))
    design = replace(bounded, weighting=replace(bounded.weighting, bound=None))
    ratios = design.weighting.f(design.source(rng, 100 * n))
    arms = {"kish": design, "guarded": design, "scaled": design}
    if bounded.weighting.bound:
        arms["scaled, bound"] = bounded
    for arm, source in arms.items():
        law = arm.removesuffix(", bound")
        count = slow_trials if law == "scaled" else trials
        check = bqcp.simulate_coverage(source, n, 0.1, confidence, trials=count, law=law, rng=seed)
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
    sizes = run.size([(200, 2000, 1000), (1000, 2000, 500), (5000, 2000, 200)], [(200, 50, 3)])
    levels = run.size([0.9, 0.95, 0.99], [0.9])
    cells = run.table(
        audit, [(name, n, c, *trials) for name in SHIFTS for n, *trials in sizes for c in levels]
    )
    cells["width_ratio"] = cells.median_threshold / cells.groupby(CELL).median_threshold.transform(
        "first"
    )
    groups = cells[cells.design != RARE].groupby(["confidence", "law"], sort=False)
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
    cells["row"] = pd.factorize(cells.design)[0] + 0.19 * pd.factorize(cells.law)[0] - 0.285
    levels = cells.groupby("confidence")
    failures, row = panels(1, len(levels), height=5, sharey=True, squeeze=False)
    for axes, (confidence, table) in zip(row.flat, levels, strict=True):
        for marker, (law, rows) in zip("osD^", table.groupby("law", sort=False), strict=True):
            style = {"fmt": marker, "ms": 2.5, "lw": 0.5, "label": law}
            axes.errorbar(rows.failure, rows.row, xerr=2 * rows.failure_se, **style)
        for band in range(0, len(SHIFTS), 2):
            axes.axhspan(band - 0.5, band + 0.5, color="0.95", zorder=0)
        target(axes, 1 - confidence, vertical=True)
        axes.set(title=f"confidence {confidence}", xlabel="failure rate, at each n")
        axes.set(
            yticks=range(len(SHIFTS)), yticklabels=list(SHIFTS), ylim=(len(SHIFTS) - 0.5, -0.5)
        )
    legend_below(failures, row[0, 0])

    widths, row = panels(1, 3, sharey=True, sharex=True)
    kish_over = cells.groupby(CELL).over.transform("first")
    for axes, law in zip(row, ("guarded", "scaled", "scaled, bound"), strict=True):
        for over, marker, label in (
            (False, "o", "kish holds"),
            (True, "x", "kish fails too often"),
        ):
            rows = cells[(cells.law == law) & (kish_over == over) & (cells.design != RARE)]
            axes.plot(rows.n_eff, rows.width_ratio, marker, mfc="none", label=label)
        target(axes, 1.1)
        axes.set(title=law, xlabel=N_EFF, xscale="log")
    row[0].set(ylabel="median width over kish's")
    legend_below(widths, row[0])
    return {"summary": failures, "widths": widths}


def _holds(cells: pd.DataFrame, law: str, where: str, why_not: str) -> Finding:
    rows = cells[cells.law == law]
    worst = rows.groupby("confidence").failure.max()
    return Finding(
        f"`{law}` keeps its confidence {where}",
        not rows.over.any(),
        f"{rows.over.sum()} of {len(rows)} cells are over; the worst rates are "
        + ", ".join(f"{rate:.1%} at {confidence}" for confidence, rate in worst.items()),
        why_not,
    )


def judge(tables: Tables) -> list[Finding]:
    cells = tables["cells"].assign(kish_over=lambda t: t.groupby(CELL).over.transform("first"))
    usual, rare, laws = cells[cells.design != RARE], cells[cells.design == RARE], cells.law.unique()
    large = usual[(usual.law == "guarded") & (usual.n_eff > 100)]
    wide = large[large.width_ratio > 1.1]
    unseen = "Weights that were never drawn cannot widen a posterior: only a stated bound can."
    return [
        *(_holds(usual, law, "on the first ten shifts", "") for law in laws),
        *(_holds(rare, law, "when a noisy 4% is often absent", unseen) for law in laws),
        Finding(
            "Once n_eff passes 100, `guarded` is at most 10% wider than `kish`",
            wide.empty,
            f"The median is {large.width_ratio.median() - 1:.1%} wider, and the most "
            f"{large.width_ratio.max() - 1:.1%}. {len(wide)} of {len(large)} cells pass 10%; in "
            f"{wide.kish_over.sum()} of those `kish` fails too often",
        ),
    ]
