"""CELR beside CPS: coverage and set size at each of a setting's test points."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..drawing import target
from ..study import Array, Finding, Rng, Rows, Run, Tables, means
from .objects import Setting
from .runs import as_runs

SCORES = {"CELR": "celr", "CPS": "cps"}
METHOD = ["setting", "method"]
MEASURED_SETS = 20
"""In each replication; sizes cost far more than coverage."""


def compare(run: Run, settings: dict[str, Setting]) -> Tables:
    """100 replications: a summary of each setting and method, and a row for each test point."""
    cases = [(name, _sized(run, setting)) for name, setting in settings.items()]
    table = run.table(_replicate, cases * run.size(100, 2))
    points = means(table.drop(columns="marginal"), [*METHOD, "point"], ["coverage"])
    table["replication"] = table.groupby([*METHOD, "point"]).cumcount()
    replications = means(table, [*METHOD, "replication"])
    sizes = replications["size"].groupby([replications.setting, replications.replication])
    replications["over_CPS"] = replications["size"] / sizes.transform("last")
    # The squared gap, less the part of it that is simulation noise.
    squares = (points.coverage - 0.9) ** 2 - points.coverage_se**2
    local = points.assign(square=squares).groupby(METHOD)
    measures = ["marginal", "size", "over_CPS"]
    summary = means(replications[[*METHOD, *measures]], METHOD, measures)
    summary = summary.join(np.sqrt(local.square.mean().clip(0)).rename("local_gap"), on=METHOD)
    summary = summary.join(local.coverage.min().rename("lowest"), on=METHOD)
    return {"summary": summary, "points": points.round(4)}


def example_sets(run: Run, settings: dict[str, Setting], X: Array) -> pd.DataFrame:
    """One calibration's sets at the rows of X, for each setting and method."""
    sets = []
    for (name, setting), (method, score) in product(settings.items(), SCORES.items()):
        model = _sized(run, setting).calibrated(run.rng, score)
        sets.append(as_runs(model.predict_set(X, setting.grid)).assign(setting=name, method=method))
    return pd.concat(sets)


def draw_along_x(above: Axes, below: Axes, points: pd.DataFrame, x: Array, size: str) -> None:
    """Coverage and size against the one covariate."""
    for marker, (method, rows) in zip("os", points.groupby("method"), strict=True):
        above.errorbar(
            x[:, 0], rows.coverage, 2 * rows.coverage_se, marker=marker, ms=2.5, label=method
        )
        below.plot(x[:, 0], rows["size"], marker=marker, ms=2.5)
    target(above, 0.9)
    above.set(xlabel="x", ylabel="coverage at x")
    below.set(xlabel="x", ylabel=size, ylim=(0, None))


def judge_comparison(tables: Tables) -> list[Finding]:
    table = tables["summary"].set_index(["method", "setting"])
    celr, cps = table.loc["CELR"], table.loc["CPS"]
    return [
        Finding(
            "Both methods cover at least 90% overall, within 3 standard errors",
            (table.marginal + 3 * table.marginal_se >= 0.9).all(),
            f"Coverage runs from {table.marginal.min():.1%} to {table.marginal.max():.1%}",
        ),
        Finding(
            "CELR's coverage at the test points is within 0.03 of 90%, as a root mean square",
            celr.local_gap.max() <= 0.03,
            f"The largest gap is {celr.local_gap.max():.3f} ({celr.local_gap.idxmax()}); CPS's "
            f"largest is {cps.local_gap.max():.3f}",
            "Coverage at a point is promised only as n grows.",
        ),
        Finding(
            "CELR's sets are no larger than CPS's, within 3 standard errors",
            (celr.over_CPS <= 1 + 3 * celr.over_CPS_se).all(),
            "Their size over CPS's is "
            + " to ".join(dict.fromkeys(f"{r:.2f}" for r in celr.over_CPS.agg(["min", "max"]))),
        ),
    ]


def _sized(run: Run, setting: Setting) -> Setting:
    return replace(setting, n=run.size(setting.n, 100))


def _replicate(rng: Rng, name: str, setting: Setting) -> Rows:
    points, seed = len(setting.tested), rng.integers(2**63)
    X = setting.tested.repeat(setting.n // (2 * points) + 2, axis=0)
    Y, fresh = setting.respond(rng, X), setting.draw(rng, 200)
    measured = rng.permutation(points)[:MEASURED_SETS]
    for method, score in SCORES.items():
        model, sizes = (
            setting.calibrated(np.random.default_rng(seed), score),
            np.full(points, np.nan),
        )
        sizes[measured] = model.set_size(setting.tested[measured], grid=setting.grid)
        yield {
            "setting": name,
            "method": method,
            "point": np.arange(points),
            "coverage": model.contains(X, Y).reshape(points, -1).mean(axis=1),
            "size": sizes,
            "marginal": model.contains(*fresh).mean(),
        }
