"""Adaptive intervals for the 414 hourly series of the M4 competition (Makridakis et al.).

The forecast is the value a day or two earlier; one hour ahead, it is corrected by its last error.
Errors are divided by each series' mean absolute error in its first four days. A week of all series
calibrates, at alpha 0.1. Then 336 hours are served, and each label comes when its hour does.
Standard errors treat the series as independent.
"""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import bqcp

from ..data import fetch
from ..drawing import legend_below, panels, target
from ..study import OWN, Figures, Finding, Rng, Rows, Run, Source, Tables

SOURCE = Source(OWN)
LENGTH, WEEK, HORIZONS = 700, 168, [1, 24, 48]
BY_SERIES = "auto, by series"
STEPS: dict[str, Any] = {"fixed": 0, "step 0.005": 0.005, "auto": "auto", BY_SERIES: None}


def scaled_errors(horizon: int) -> Any:
    """(hours, series). The last hour is the 700th."""
    values = pd.read_csv(fetch("Hourly-train.csv"), index_col=0).to_numpy()[:, :LENGTH].T
    lag = max(horizon, 24)
    errors = values[lag:] - values[:-lag]
    errors = np.diff(errors, axis=0) if horizon == 1 else errors
    return errors / abs(errors[:96]).mean(axis=0)


def serve(_: Rng, horizon: int, method: str, hours: int) -> Rows:
    errors = scaled_errors(horizon)
    past, new = errors[: -hours - horizon][-WEEK:], errors[-hours:]
    series, times = np.arange(new.shape[1]), np.repeat(np.arange(WEEK), new.shape[1])
    reg = bqcp.ConformalRegressor().calibrate(0 * times, past.ravel(), units=bqcp.Serial(times))
    online, issued = bqcp.OnlineConformal(reg, step=STEPS[method]), list[Any]()
    for now in range(hours):
        if now >= horizon:
            online.observe(issued[now - horizon].tickets, new[now - horizon])
        issued.append(online.predict(0 * series, series=series if method == BY_SERIES else None))
    intervals = np.concatenate([batch.predictions for batch in issued])
    coverage = bqcp.covered(new.ravel(), intervals).reshape(new.shape).mean(axis=0)
    yield {
        "horizon": horizon,
        "method": method,
        "coverage": coverage.mean(),
        "coverage_se": coverage.std() / np.sqrt(len(series)),
        "series_q05": np.quantile(coverage, 0.05),
        "series_q95": np.quantile(coverage, 0.95),
        "infinite": np.isinf(intervals).mean(),
        "interval_score": bqcp.interval_score(new.ravel(), intervals),
    }


def compute(run: Run) -> Tables:
    cases = product(run.size(HORIZONS, [24]), STEPS, [run.size(2 * WEEK, 48)])
    return {"summary": run.table(serve, cases)}


def draw(tables: Tables) -> Figures:
    figure, (left, right) = panels(1, 2)
    for number, (method, rows) in enumerate(tables["summary"].groupby("method", sort=False)):
        at, color = np.arange(len(rows)) + 0.18 * (number - 1.5), f"C{number}"
        left.vlines(at, rows.series_q05, rows.series_q95, color)
        left.plot(at, rows.coverage, "o", color=color, label=method)
        bars = right.bar(at, rows.infinite, 0.18, color=color)
        right.bar_label(bars, fmt="{:.0%}", fontsize="x-small")
        for axes in (left, right):
            axes.set_xticks(np.arange(len(rows)), rows.horizon)
            axes.set_xlabel("hours ahead")
    left.set(ylabel="coverage (bars: middle\n90% of the series)")
    right.set(ylabel="infinite intervals", ylim=(0, 1))
    target(left, 0.9)
    legend_below(figure, left)
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"]
    auto, fixed = table[table.method.str.startswith("auto")], table[table.method == "step 0.005"]
    return [
        Finding(
            "With the automatic step, under 2% of intervals are infinite",
            auto.infinite.max() < 0.02,
            f"At most {auto.infinite.max():.1%} are; with step 0.005, {fixed.infinite.max():.0%}",
        ),
        Finding(
            "Its coverage is within 0.01 of 0.9",
            (abs(auto.coverage - 0.9) <= 0.01).all(),
            f"It is from {auto.coverage.min():.3f} to {auto.coverage.max():.3f}",
        ),
    ]
