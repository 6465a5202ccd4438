"""CELR beside CPS, split conformal and the oracle: coverage and size at a setting's test points."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import bqcp

from ..drawing import target
from ..study import Array, Claim, Finding, Rng, Rows, Run, Tables, means
from .object_laws import COVERAGE
from .objects import ALONG_X, SPLIT, Setting

COMPARED = ("CELR", "CPS", SPLIT)
METHOD = ["setting", "method"]
POINTS_PER_REPLICATION = 10


def replicate(
    run: Run, settings: dict[str, Setting], methods: Sequence[str] = COMPARED
) -> pd.DataFrame:
    """Coverage and size for each of 100 replications, each method and each point it measures."""
    replications, cases = run.size(100, 2), []
    for name, setting in settings.items():
        # The replications take the test points in turn, so each is measured equally often.
        order = run.rng.permutation(len(setting.tested))
        turns = np.resize(order, (replications, POINTS_PER_REPLICATION))
        sized = replace(setting, n=run.size(setting.n, 100))
        cases += [(name, sized, methods, *turn) for turn in enumerate(turns)]
    return run.table(_replicate, cases)


def compare(run: Run, settings: dict[str, Setting]) -> Tables:
    """A summary of each setting and method, and a row for each test point."""
    table = replicate(run, settings)
    points = means(table[[*METHOD, "point", "coverage", "size"]], [*METHOD, "point"], ["coverage"])
    points = points.sort_values("point", kind="stable").round(4)
    return {"summary": summarise(table, settings), "points": points}


def examples(setting: Setting) -> Iterator[tuple[str, bqcp.MetricConformal]]:
    """One calibration of each method, always on the same rows, for a picture of its sets."""
    return zip(COMPARED, setting.calibrated(np.random.default_rng(0), COMPARED), strict=True)


def draw_along_x(
    left: Axes, right: Axes, points: pd.DataFrame, setting: Setting, size: str
) -> None:
    """Coverage and size against the one covariate."""
    x = ALONG_X[:, 0]
    for marker, method in zip("os^", COMPARED, strict=True):
        rows = points[points.method == method]
        left.errorbar(x, rows.coverage, 2 * rows.coverage_se, marker=marker, ms=2.5)
        right.plot(x, rows["size"], marker=marker, ms=2.5, label=method)
    oracle = [setting.law.oracle_size(row[None], setting.grid) for row in ALONG_X]
    right.plot(x, oracle, ":", color="0.2", label="oracle", clip_on=False)
    target(left, COVERAGE)
    left.set(xlabel="x", ylabel="coverage at x")
    right.set(xlabel="x", ylabel=size, ylim=(0, None))


def judge_comparison(tables: Tables) -> list[Finding]:
    table = tables["summary"].set_index(["method", "setting"])
    celr, cps, split = (table.loc[method] for method in COMPARED)
    return [
        Claim(
            "Every method covers at least 90% overall, within 3 standard errors",
            (table.marginal + 3 * table.marginal_se >= COVERAGE).all(),
            f"Coverage runs from {table.marginal.min():.1%} to {table.marginal.max():.1%}",
        ),
        Claim(
            "CELR's sets are no larger than CPS's, within 3 standard errors",
            (celr.over_CPS <= 1 + 3 * celr.over_CPS_se).all(),
            f"Their size over CPS's is {_span(celr.over_CPS)}, and over split conformal's "
            f"{_span(celr['size'] / split['size'])}",
        ),
        Finding(
            "CELR's local gap is at most 0.03",
            celr.local_gap.max() <= 0.03,
            f"The largest is {celr.local_gap.max():.3f} ({celr.local_gap.idxmax()}), against "
            f"{cps.local_gap.max():.3f} for CPS and {split.local_gap.max():.3f} for {SPLIT}",
            "Coverage at a point is promised only as n grows.",
        ),
    ]


def _span(ratios: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{ratio:.2f}" for ratio in ratios.agg(["min", "max"])))


def summarise(table: pd.DataFrame, settings: dict[str, Setting]) -> pd.DataFrame:
    """The columns that `celr-line` explains."""
    table = table.assign(local_gap=(table.coverage - COVERAGE) ** 2)
    each = means(table, [*METHOD, "replication"])
    of_cps = each["size"].where(each.method == "CPS").groupby([each.setting, each.replication])
    each["over_CPS"] = each["size"] / of_cps.transform("max")
    measures = ["marginal", "size", "over_CPS", "local_gap"]
    summary = means(each[[*METHOD, *measures]], METHOD, measures)
    summary["local_gap"] **= 0.5
    summary["local_gap_se"] /= 2 * summary.local_gap
    oracle = {name: one.law.oracle_size(one.tested, one.grid) for name, one in settings.items()}
    summary.insert(summary.columns.get_loc("over_CPS"), "oracle", summary.setting.map(oracle))
    return summary


def _replicate(
    rng: Rng, name: str, setting: Setting, methods: Sequence[str], replication: int, points: Array
) -> Rows:
    fresh = setting.draw(rng, 100)
    for method, predictor in zip(methods, setting.calibrated(rng, methods), strict=True):
        coverage, size = setting.measure(predictor, setting.tested[points])
        yield {
            "setting": name,
            "method": method,
            "replication": replication,
            "point": points,
            "coverage": coverage,
            "size": size,
            "marginal": predictor.contains(*fresh).mean(),
        }
