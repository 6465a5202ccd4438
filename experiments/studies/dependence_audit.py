"""Whether the confidence holds when rows are not independent.

Each design (`experiments/designs/dependence.py`) gives 2,000 calibrations at alpha 0.1. One fails
if its exact coverage of new units, or of later times, is below 90%. "Plain" takes the rows for
independent, "units" states `units=`, and "default" is a predictor that is told nothing and tests
the row order, which it does not do for maps. Effective rows are 0.09 over the variance of the share
of rows beyond the true 90% quantile. Width is the median threshold over the plain one's. The
lecturers are drawn from the InstEval ratings (ETH Zurich, in the R package lme4).
"""

from collections import defaultdict

import numpy as np
import pandas as pd

import bqcp

from ..designs.dependence import BEYOND, FAMILIES, INDEPENDENT
from ..drawing import legend_below, panels, target
from ..study import OWN, Array, Figures, Finding, Rng, Rows, Run, Source, Tables, share_error

SOURCE = Source(OWN)
CONFIDENCES, ALLOWANCE = (0.9, 0.95), 0.02
FEWEST_BY_DEFAULT = 50


def both_levels(posterior: bqcp.Posterior) -> Array:
    return np.stack([posterior.threshold(0.1, one) for one in CONFIDENCES], axis=-1)


def audit(rng: Rng, family: str, name: str, trials: int) -> Rows:
    found, beyond = defaultdict(list), list[float]()
    while len(beyond) < trials:
        tables = FAMILIES[family][name](rng)
        scores, test = abs(tables.errors), None if tables.weights is None else 1.0
        missed = tables.coverage(scores) > 0.9
        beyond.extend(np.average(missed, axis=1, weights=tables.weights))
        for arm, units in (("plain", None), ("units", tables.units)):
            posterior = bqcp.Posterior(scores, tables.weights, test, "guarded", units)
            found[arm].append(both_levels(posterior))
        for errors in tables.errors if tables.weights is None else ():
            regressor = bqcp.ConformalRegressor().calibrate(np.zeros_like(errors), errors)
            found["default"].append(both_levels(regressor.posterior())[None])
    plain = np.concatenate(found["plain"])
    for arm, parts in found.items():
        thresholds = np.concatenate(parts)
        failure = np.mean(tables.coverage(thresholds) < 0.9, axis=0)
        yield {
            "family": family,
            "design": name,
            "effective_rows": 0.09 / np.var(beyond),
            "confidence": np.array(CONFIDENCES),
            "arm": arm,
            "failure": failure,
            "failure_se": share_error(failure, len(plain)),
            "width": np.median(thresholds, axis=0) / np.median(plain, axis=0),
            "infinite": np.isinf(thresholds).mean(axis=0),
            "unchanged": np.mean(thresholds == plain, axis=0),
        }


def sorted_tables(rng: Rng, key: str, trials: int) -> Rows:
    """300 independent rows whose errors depend on the prediction or the class, sorted by `key`."""
    for _ in range(trials):
        if key == "class":
            y = np.sort(rng.integers(10, size=300))
            outputs = rng.random((300, 10)) + 3 * np.diag(rng.random(10))[y]
            outputs /= outputs.sum(axis=1, keepdims=True)
            predictor: bqcp.Predictor = bqcp.ConformalClassifier(score="lac")
        else:
            outputs = rng.normal(size=300)
            y = outputs + rng.normal(size=300) * (0.2 + np.sin(3 * outputs) ** 2)
            rows = np.argsort({"outcome": y, "prediction": outputs, "score": abs(y - outputs)}[key])
            outputs, y, predictor = outputs[rows], y[rows], bqcp.ConformalRegressor()
        posterior = predictor.calibrate(outputs, y).posterior()
        yield {"sorted_by": key, "unchanged": posterior.units is None}


def compute(run: Run) -> Tables:
    trials = run.size(2000, 20)
    designs = [(family, name, trials) for family, names in FAMILIES.items() for name in names]
    cells = run.table(audit, designs)
    keys = [(key, trials) for key in ("outcome", "prediction", "score", "class")]
    orders = run.table(sorted_tables, keys).groupby("sorted_by", sort=False).mean().reset_index()
    worst = _judged(cells).pivot_table(
        "failure", ["family", "confidence"], "arm", "max", sort=False
    )
    summary = worst.add_prefix("worst_failure_").rename_axis(columns=None).reset_index()
    return {"summary": summary, "cells": cells, "sorted": orders}


def _judged(cells: pd.DataFrame) -> pd.DataFrame:
    """The default never counts fewer than 50 rows, so it promises nothing below that."""
    return cells[(cells.arm != "default") | (cells.effective_rows >= FEWEST_BY_DEFAULT)]


def draw(tables: Tables) -> Figures:
    cells = tables["cells"]
    cells = cells.assign(row=pd.factorize(cells.design)[0])
    named = cells.drop_duplicates("design")
    figure, row = panels(1, 3, height=7.5, sharey=True)
    for colour, (arm, rows) in enumerate(cells.groupby("arm", sort=False)):
        style = {"marker": "xoD"[colour], "ms": 3, "ls": "", "color": f"C{colour}", "label": arm}
        rows = rows.assign(row=rows.row + 0.22 * (colour - 1))
        for axes, confidence in zip(row, CONFIDENCES, strict=False):
            level = rows[rows.confidence == confidence]
            axes.errorbar(level.failure, level.row, xerr=2 * level.failure_se, lw=0.5, **style)
        if arm != "plain":
            row[2].plot(level.width.clip(upper=2), level.row, **style)
    for axes, confidence in zip(row, CONFIDENCES, strict=False):
        target(axes, 1 - confidence, vertical=True)
        axes.set(title=f"confidence {confidence}", xlabel="failure rate", xlim=(0, None))
    row[2].set(title="width at 0.95", xlabel="over the plain width", xlim=(0.95, 2.08))
    row[2].set_xticks([1, 1.5, 2], ["1", "1.5", "2 or ∞"])
    for _, family in list(named.groupby("family", sort=False))[::2]:
        for axes in row:
            axes.axhspan(family.row.min() - 0.5, family.row.max() + 0.5, color="0.95", zorder=0)
    labels = [f"{one.design} ({one.effective_rows:,.0f})" for one in named.itertuples()]
    row[0].set(yticks=named.row, yticklabels=labels, ylim=(len(named) - 0.5, -0.5))
    row[0].set_ylabel("design (effective rows)")
    legend_below(figure, row[0])
    return {"summary": figure}


def _holds(claim: str, cells: pd.DataFrame, arm: str, why_not: str = "") -> Finding:
    rows = cells[cells.arm == arm]
    worst = cells[cells.design.isin(rows.design)].groupby(["arm", "confidence"]).failure.max()
    rates = (
        f"{worst[arm, one]:.1%} at {one} (plain {worst['plain', one]:.1%})" for one in CONFIDENCES
    )
    holds = bool((rows.failure <= 1 - rows.confidence + ALLOWANCE).all())
    evidence = f"The worst rates are {' and '.join(rates)}"
    if (infinite := rows.groupby("design").infinite.max() > 0.25).any():
        evidence += f". In {infinite.sum()} of {len(infinite)} designs, over a quarter of the "
        evidence += "thresholds at 0.95 are infinite"
    return Finding(claim, holds, evidence, why_not)


def judge(tables: Tables) -> list[Finding]:
    cells, orders = _judged(tables["cells"]), tables["sorted"]
    usual, within = cells[cells.family != BEYOND], "failures are within 2 points of those allowed"
    independent = cells[cells.family == INDEPENDENT].set_index("arm")
    same, width = independent.unchanged["default"].min(), independent.width["units"].max()
    by_default = f"With no `units=` and 50 effective rows, {within}"
    few_large = usual.design.str.startswith("30 units of about")
    return [
        *(
            _holds(f"With `units=`, {within}: {family}", rows, "units")
            for family, rows in usual.groupby("family", sort=False)
        ),
        _holds(f"{by_default}: all designs but the next", usual[~few_large], "default"),
        _holds(
            f"{by_default}: 30 very unequal units",
            usual[few_large],
            "default",
            "A few units hold many of the rows. If they are quiet, the order does not show it.",
        ),
        _holds(
            f"With `Serial()`, {within}: a slow signal under noise",
            cells[cells.family == BEYOND],
            "units",
            "The table sees about twenty swings of the signal. If they are small, both the "
            "threshold and the design effect are too low.",
        ),
        Finding(
            "On independent rows the default is the plain threshold in 99.5% of calibrations",
            same >= 0.995,
            f"The lowest share is {same:.2%}",
        ),
        Finding(
            "A needless `units=` costs at most 2% in median width",
            width <= 1.02,
            f"The most is {width - 1:.1%}",
        ),
        Finding(
            "A table sorted by outcome, prediction, score or class is unchanged",
            bool((orders.unchanged == 1).all()),
            f"The lowest share of unchanged tables is {orders.unchanged.min():.1%}",
        ),
    ]
