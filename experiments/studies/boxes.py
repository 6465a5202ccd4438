"""Boxes for several outputs, beside Bonferroni's.

A box must hold all of a row's outputs with probability 0.9. Bonferroni's takes each of the d
outputs alone at alpha / d. On the river data (Džeroski et al. 2000, from Mulan), ridge regression
predicts 14 weakly related abundances from 16 measurements, with 400 rows to train, 400 to calibrate
and 260 to test. On M4's 414 hourly series (Makridakis et al.), the last day repeated forecasts the
next 48 hours, from 10 origins in each series, in units of the series' earlier daily changes. Half
of the series calibrate, and the others test. The width ratio is of the mean width over outputs. On
the river data, whole ranks make Bonferroni's box stricter than it need be. The power in the box's
scale was chosen on these two tasks.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import bqcp

from ..data import fetch
from ..drawing import legend_below, panels
from ..study import OWN, Array, Figures, Finding, Rng, Rows, Run, Source, Tables, means

SOURCE = Source(OWN)
HORIZON, ORIGINS = 48, 10
MOST_RATIO = {"river": 1.05, "M4 hourly": 0.8}


def river(rng: Rng, table: Array) -> Rows:
    X, y = table[:, :-14], table[:, -14:]
    train, calibration, test = bqcp.three_way_split(X, y, sizes=(400, 400, 260), rng=rng)
    return compared(
        "river", bqcp.ConformalRegressor(Ridge().fit(*train)).calibrate(*calibration), *test
    )


def paths() -> Array:
    """Forecasts and outcomes, (2, series, origins, horizon)."""
    table = pd.read_csv(fetch("Hourly-train.csv"), index_col=0)
    pairs = []
    for series in (row[~np.isnan(row)] for row in table.to_numpy()):
        starts = len(series) - HORIZON * np.arange(1, ORIGINS + 1)[:, None]
        past, steps = series[: starts.min()], np.arange(HORIZON)
        unit = np.abs(past[24:] - past[:-24]).mean()
        pairs.append([series[starts - 24 + steps % 24] / unit, series[starts + steps] / unit])
    return np.swapaxes(pairs, 0, 1)


def hourly(rng: Rng, pairs: Array) -> Rows:
    calibration, test = (
        pairs[:, half].reshape(2, -1, HORIZON)
        for half in np.split(rng.permutation(pairs.shape[1]), 2)
    )
    series = np.arange(calibration.shape[1]) // ORIGINS
    reg = bqcp.ConformalRegressor().calibrate(calibration[0], calibration[1], units=series)
    return compared("M4 hourly", reg, *test)


def compared(task: str, reg: bqcp.ConformalRegressor, X: Array, y: Array) -> Rows:
    outputs = y.shape[1]
    for method, boxes in {
        "joint box": reg.predict_interval(X),
        "Bonferroni": reg.predict_interval(X, 0.1 / outputs, joint=False),
        "each alone": reg.predict_interval(X, joint=False),
    }.items():
        yield {
            "task": task,
            "method": method,
            "output": np.arange(1, outputs + 1),
            "joint_coverage": bqcp.coverage(y, boxes),
            "width": np.diff(boxes[0]).ravel(),
        }


def compute(run: Run) -> Tables:
    lines = fetch("wq.arff").read_text(encoding="utf-8").split("@DATA")[1].split()
    splits = run.size(200, 2)
    trials = pd.concat(
        [
            run.repeat(river, splits, np.loadtxt(lines, delimiter=",")),
            run.repeat(hourly, splits, paths()),
        ]
    )
    keys = ["task", "method"]
    summary = means(trials[trials.output == 1], keys, ["joint_coverage"]).set_index(keys)
    summary["width"] = trials.groupby(keys).width.mean()
    summary["width_ratio"] = summary.width / summary.width.xs("Bonferroni", level="method")
    outputs = means(trials, [*keys, "output"], ["width"]).drop(columns="joint_coverage")
    return {"summary": summary.drop(columns="output").reset_index(), "outputs": outputs}


def draw(tables: Tables) -> Figures:
    figure, row = panels(1, 2, height=2.8)
    coverage = tables["summary"].set_index(["task", "method"]).joint_coverage
    for axes, (task, table) in zip(row, tables["outputs"].groupby("task", sort=False), strict=True):
        for method, rows in table.groupby("method", sort=False):
            axes.errorbar(rows.output, rows.width, 2 * rows.width_se, fmt=".", label=method)
        held = ", ".join(f"{one:.0%}" for one in coverage[task])
        axes.set(title=f"{task}: whole rows held {held}", ylabel="width", ylim=(0, None))
        axes.set(xlabel="species" if task == "river" else "hours ahead")
    legend_below(figure, row[0])
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    boxes = tables["summary"].query("method == 'joint box'").set_index("task")
    return [
        finding
        for task, box in boxes.iterrows()
        for finding in (
            Finding(
                f"{task}: the box holds 90% of whole rows",
                box.joint_coverage >= 0.9 - 3 * box.joint_coverage_se,
                f"It holds {box.joint_coverage:.3f} ± {box.joint_coverage_se:.3f}",
            ),
            Finding(
                f"{task}: the box is at most {MOST_RATIO[task]} of Bonferroni's width",
                box.width_ratio <= MOST_RATIO[task],
                f"It is {box.width_ratio:.3f}",
            ),
        )
    ]
