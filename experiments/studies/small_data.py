"""Intervals from 350 rows: the default cross-conformal regressor beside CV+.

Each real task gives 350 random rows to fit and calibrate, and up to 1,000 others to test, at alpha
0.1. The models are least squares and gradient boosting at scikit-learn's defaults. CV+ has five
folds and the absolute residual, as MAPIE's default does, and a test checks that the two agree.
"Score ratio" is the geometric mean of the interval score over that of CV+. With the linear model,
most of the gain comes from moving the interval's centre. The settings of the "adaptive" score were
chosen on six tasks, and eight were left untouched, six of them other columns of the same health
survey. On even noise, with eight normal features and a linear truth, the ratio is to the same
predictor under "absolute". The data are those of `geo-tasks` and `airfoil`.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import bqcp

from ..data import fetch
from ..designs.geospatial import TASKS, load_task
from ..drawing import legend_below, panels, target
from ..study import OWN, Array, Figures, Finding, Rng, Rows, Run, Source, Tables, means

SOURCE = Source(OWN)
ROWS = 350
MODELS = {"linear": LinearRegression(), "boosting": HistGradientBoostingRegressor()}
TUNED = ("Seattle houses", "California houses", "US stroke", "US asthma", "China PM2.5", "airfoil")


def load(name: str) -> tuple[Array, Array]:
    if name == "airfoil":
        table = np.loadtxt(fetch("airfoil.txt"))
        return table[:, :-1], table[:, -1]
    task = load_task(name)
    return np.c_[task.features, task.places], task.y


def compared(ours: Array, other: Array, y: Array) -> dict[str, float]:
    return {
        "coverage": bqcp.coverage(y, ours),
        "other_coverage": bqcp.coverage(y, other),
        "log_ratio": np.log(bqcp.interval_score(y, ours) / bqcp.interval_score(y, other)),
    }


def real(rng: Rng, name: str, X: Array, y: Array, model: str) -> Rows:
    known, new = np.split(rng.permutation(len(y))[: ROWS + 1000], [ROWS])
    default = bqcp.CrossConformalRegressor(MODELS[model])
    plus = bqcp.CrossConformalRegressor(MODELS[model], conformity_score="absolute", method="plus")
    ours, other = (one.fit(X[known], y[known]).predict_interval(X[new]) for one in (default, plus))
    tasks = "tuned on" if name in TUNED else "untouched"
    yield {"tasks": tasks, "model": model, "task": name} | compared(ours, other, y[new])


def even(rng: Rng, noise: str) -> Rows:
    X = rng.normal(size=(2 * ROWS + 2000, 8))
    errors = rng.normal(size=len(X)) if noise == "normal" else rng.standard_t(3, len(X))
    train, known, (X_new, y_new) = bqcp.three_way_split(
        X, X[:, :3].sum(axis=1) + errors, sizes=(ROWS, ROWS, 2000), rng=rng
    )
    fitted, scores = LinearRegression().fit(*train), ("adaptive", "absolute")
    pairs: dict[str, list[bqcp.ConformalRegressor]] = {
        "cross-conformal": [bqcp.CrossConformalRegressor(fitted, 5, one) for one in scores],
        "already fitted": [bqcp.ConformalRegressor(fitted, one) for one in scores],
    }
    for model, pair in pairs.items():
        ours, other = (one.calibrate(*known).predict_interval(X_new) for one in pair)
        yield {"tasks": "even noise", "model": model, "task": noise} | compared(ours, other, y_new)


def ratios(trials: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Errors are those of the splits, with the tasks held fixed."""
    cells = ["tasks", "model", "task"]
    columns = ["coverage", "log_ratio"]
    within = trials.assign(**(trials[columns] - trials.groupby(cells)[columns].transform("mean")))
    unused = [name for name in cells if name not in by]
    table, errors = (means(one.drop(columns=unused), by, columns) for one in (trials, within))
    ratio = np.exp(table.pop("log_ratio"))
    return table.drop(columns="log_ratio_se").assign(
        coverage_se=errors.coverage_se,
        score_ratio=ratio,
        score_ratio_se=ratio * errors.log_ratio_se,
    )


def compute(run: Run) -> Tables:
    data = {name: load(name) for name in run.size([*TASKS, "airfoil"], ["US catchments"])}
    cases = [
        (name, *data[name], model) for model in run.size(list(MODELS), ["linear"]) for name in data
    ]
    trials = pd.concat(
        [
            run.table(real, cases * run.size(10, 2)),
            run.table(even, [("normal",), ("t with 3 degrees",)] * run.size(50, 2)),
        ],
        ignore_index=True,
    )
    return {
        "summary": ratios(trials, ["tasks", "model"]),
        "tasks": ratios(trials, ["tasks", "model", "task"]),
    }


def draw(tables: Tables) -> Figures:
    figure, (left, right) = panels(1, 2, height=3.4, sharey=True)
    table = tables["tasks"].query("tasks != 'even noise'").sort_values(["tasks", "task"])
    for marker, (model, rows) in zip("os", table.groupby("model"), strict=False):
        names = rows.task + np.where(rows.tasks == "tuned on", " (tuned on)", "")
        left.errorbar(rows.coverage, names, xerr=2 * rows.coverage_se, fmt=marker, label=model)
        right.errorbar(rows.score_ratio, names, xerr=2 * rows.score_ratio_se, fmt=marker)
    for axes, level in ((left, 0.9), (right, 1)):
        target(axes, level, vertical=True)
        axes.grid(axis="y", color="0.92")
    left.yaxis.set_inverted(True)
    left.set(xlabel="held-out coverage")
    right.set(xlabel="interval score over that of CV+")
    legend_below(figure, left)
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["tasks"]
    noise, tasks = table[table.tasks == "even noise"], table[table.tasks != "even noise"]
    findings = []
    for name, rows in [("all", tasks), *tasks.groupby("tasks")]:
        ratio, coverage = np.exp(np.log(rows.score_ratio).mean()), rows.coverage.mean()
        findings.append(
            Finding(
                f"Tasks ({name}): the score ratio is at most 0.85, at coverage of 0.895 or more",
                ratio <= 0.85 and coverage >= 0.895,
                f"It is {ratio:.3f}, at coverage {coverage:.3f}",
                "The score gains only what the model's errors leave to be learnt.",
            )
        )
    worst = noise.score_ratio.max()
    claim = 'On even noise, "adaptive" costs at most 3% against "absolute"'
    return [*findings, Finding(claim, worst <= 1.03, f"The highest ratio is {worst:.3f}")]
