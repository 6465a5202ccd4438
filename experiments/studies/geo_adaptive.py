"""The "adaptive" score on the 13 geospatial tasks, beside the default kernel.

The tasks, splits and models are those of `geo-tasks`, with six splits of each. The model is already
fitted, so "adaptive" learns on part of the calibration rows and calibrates on the others. It sees
what the model sees, so with the linear model only the kernel has the coordinates. "Score ratio" is
the geometric mean of the interval score over split conformal's. Five of the tasks had a part in
choosing the score's settings; see `small-data`.
"""

import numpy as np

import bqcp

from ..designs.geospatial import TASKS, Task, inputs_and_model, load_task
from ..drawing import legend_below, panels, target
from ..study import OWN, Figures, Finding, Rng, Rows, Run, Source, Tables, means

SOURCE = Source(OWN)
MODELS = ("boosting", "linear")


def split(rng: Rng, name: str, task: Task, model: str) -> Rows:
    X, estimator = inputs_and_model(task, model)
    train, known, new = bqcp.three_way_split(X, task.y, task.places, rng=rng)
    estimator.fit(*train[:2])
    kernel = bqcp.ConformalRegressor(estimator, weighting=bqcp.GeoKernel(metric=task.metric))
    adaptive, plain = (
        bqcp.ConformalRegressor(estimator, score).calibrate(*known[:2]).predict_interval(new[0])
        for score in ("adaptive", "absolute")
    )
    local, y = kernel.calibrate(*known).predict_interval(new[0], context=new[2]), new[1]
    for method, intervals in {"default kernel": local, "adaptive": adaptive}.items():
        yield {
            "model": model,
            "method": method,
            "task": name,
            "coverage": bqcp.coverage(y, intervals),
            "log_ratio": np.log(bqcp.interval_score(y, intervals) / bqcp.interval_score(y, plain)),
        }


def compute(run: Run) -> Tables:
    tasks = {name: load_task(name) for name in run.size(list(TASKS), ["US catchments"])}
    cases = [(name, task, model) for model in MODELS for name, task in tasks.items()]
    table = means(
        run.table(split, cases * run.size(6, 2)), ["model", "method", "task"], ["log_ratio"]
    )
    groups = table.groupby(["model", "method"], sort=False)
    summary = groups.coverage.agg(coverage="mean", lowest_task="min")
    summary["score_ratio"] = np.exp(groups.log_ratio.mean())
    errors = groups.log_ratio_se.agg(np.linalg.norm) / groups.size()
    summary["score_ratio_se"] = summary.score_ratio * errors
    return {"summary": summary.reset_index(), "tasks": table}


def draw(tables: Tables) -> Figures:
    figure, row = panels(1, 2, height=3.2, sharey=True, sharex=True)
    for axes, (model, table) in zip(row, tables["tasks"].groupby("model"), strict=True):
        for marker, (method, rows) in zip("os", table.groupby("method"), strict=True):
            ratio = np.exp(rows.log_ratio)
            axes.errorbar(
                ratio, rows.task, xerr=2 * ratio * rows.log_ratio_se, fmt=marker, label=method
            )
        target(axes, 1, vertical=True)
        axes.grid(axis="y", color="0.92")
        axes.set(title=f"{model} model", xlabel="interval score over split conformal's")
    row[0].yaxis.set_inverted(True)
    legend_below(figure, row[0])
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"].set_index(["method", "model"])
    ours, kernel = table.loc["adaptive"], table.loc["default kernel"]
    return [
        Finding(
            f'With the {model} model, "adaptive" has a score ratio of at most 0.90',
            ours.score_ratio[model] <= 0.9,
            f"It is {ours.score_ratio[model]:.3f} ± {ours.score_ratio_se[model]:.3f} at coverage "
            f"{ours.coverage[model]:.3f}, and the kernel's is {kernel.score_ratio[model]:.3f}",
            "A few hundred rows show little of a pattern that boosting has not already found.",
        )
        for model in MODELS
    ]
