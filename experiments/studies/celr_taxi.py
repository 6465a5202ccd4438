"""Daily taxi flows in Manhattan, as networks.

727 days of trips between 13 regions, with 12 covariates (NYC taxi records, aggregated by Zhou, Iao
& Müller). Each day's flows are scaled by their largest entry; their matrix exponential is the
response, under the log-Cholesky metric. 100 splits of 4:4:2 at coverage 0.95. The splits share
their days, so the errors of the groups are over days, and the bars are 95% Jeffreys intervals.
Split conformal is a ball around the prediction of 10 extremely randomized trees. Networks have no
area and real data no oracle, so "size" is the share of all test days' networks that one day's set
holds. The lower panels are for one test day: its local Fréchet mean, and the held-out networks that
score lowest and highest at its covariates.
"""

import numpy as np
import pandas as pd
from scipy import linalg, stats
from sklearn.ensemble import ExtraTreesRegressor

import bqcp

from ..data import read_r
from ..designs.objects import SPLIT
from ..drawing import mosaic, target
from ..study import (
    QIU,
    Array,
    Claim,
    Figures,
    Finding,
    Rng,
    Rows,
    Run,
    Source,
    Tables,
    as_table,
    means,
)

SOURCE = Source(QIU, "on stand-in data")
ALPHA, PUBLISHED = 0.05, 0.9502


def calibrated(rng: Rng, X: Array, Y: Array) -> tuple[dict[str, bqcp.MetricConformal], Array]:
    """Each method on one split of the days, and the days that it has not seen."""
    train, calibration, (test,) = bqcp.three_way_split(np.arange(len(X)), sizes=(4, 4, 2), rng=rng)
    trees = ExtraTreesRegressor(10, min_samples_leaf=3, random_state=0)
    trees.fit(X[train], Y[train].reshape(-1, Y[0].size))
    methods = {
        "CELR": bqcp.MetricConformal("log_cholesky"),
        SPLIT: bqcp.MetricConformal("log_cholesky", "distance", model=trees),
    }
    for model in methods.values():
        model.fit(X[train], Y[train]).calibrate(X[calibration], Y[calibration])
    return methods, test


def split(rng: Rng, number: int, X: Array, Y: Array) -> Rows:
    methods, days = calibrated(rng, X, Y)
    for method, model in methods.items():
        yield {
            "split": number,
            "method": method,
            "day": days,
            "coverage": model.contains(X[days], Y[days], ALPHA),
            "size": model.predict_set(X[days[:10]], Y[days], ALPHA).mean(),
        }


def compute(run: Run) -> Tables:
    laplacians, covariates = (
        read_r(f"taxi_{x}_2017_2018.RData") for x in ("laplacian", "predictor")
    )
    X, dates = covariates.to_numpy(), pd.to_datetime(list(laplacians))
    flows = (-np.array(list(laplacians.values()))).clip(0)
    flows /= flows.max(axis=(1, 2), keepdims=True)
    Y = linalg.expm((flows + flows.mT) / 2)

    splits = run.table(split, [(number, X, Y) for number in range(run.size(100, 2))])
    each_split = means(splits, ["method", "split"])[["method", "coverage", "size"]]
    overall = means(each_split, "method", ["coverage", "size"]).assign(group="all", days=len(X))
    days = means(splits[["method", "day", "coverage"]], ["method", "day"])
    days = days.iloc[np.argsort(dates.day_of_week[days.day], kind="stable")]
    rain = np.where(covariates["total_precipitation"] > 0, "rain", "dry")
    groups = pd.concat(days.assign(group=of[days.day]) for of in (dates.day_name().str[:3], rain))
    by_group = groups.groupby(["group", "method"], sort=False).coverage
    table = by_group.agg(days="size", coverage="mean", coverage_se="sem").reset_index()
    summary = pd.concat([overall, table])[[*table.columns, "size", "size_se"]]

    methods, test = calibrated(run.rng, X, Y)
    model = methods["CELR"]
    ranked = test[model.candidate_radii(X[test[:1]], Y[test])[0].argsort()]
    networks = {
        f"local Fréchet mean\nfor {dates[test[0]]:%a %d %b %Y}": linalg.logm(
            model.predict(X[test[:1]])[0]
        ),
        f"lowest score:\n{dates[ranked[0]]:%a %d %b %Y}": flows[ranked[0]],
        f"highest score:\n{dates[ranked[-1]]:%a %d %b %Y}": flows[ranked[-1]],
    }
    rows = ({"network": name, "flow": matrix.ravel().round(4)} for name, matrix in networks.items())
    return {"summary": summary, "networks": as_table(rows)}


def draw(tables: Tables) -> Figures:
    figure, axes = mosaic("aaa;bcd", height=4.2, height_ratios=[3, 4])
    for index, (method, rows) in enumerate(tables["summary"].groupby("method", sort=False)):
        places, hits = np.arange(len(rows)) + 0.2 * index - 0.1, rows.coverage * rows.days
        bounds = stats.beta.interval(0.95, hits + 0.5, rows.days - hits + 0.5)
        axes["a"].vlines(places, *bounds, color=f"C{2 * index}")
        axes["a"].plot(places, rows.coverage, "o^"[index], color=f"C{2 * index}", label=method)
    axes["a"].set_xticks(range(len(rows)), rows.group)
    axes["a"].set(ylabel="held-out coverage", ylim=(None, 1))
    axes["a"].legend(loc="lower left", ncols=2)
    target(axes["a"], 1 - ALPHA)
    for key, (name, rows) in zip(
        "bcd", tables["networks"].groupby("network", sort=False), strict=True
    ):
        image = axes[key].imshow(
            rows.flow.to_numpy().reshape(13, 13), vmin=0, vmax=1, extent=(0.5, 13.5, 13.5, 0.5)
        )
        axes[key].set(title=name, xlabel="region", xticks=[1, 5, 9, 13], yticks=[1, 5, 9, 13])
    figure.colorbar(
        image, axes["d"].inset_axes((1.05, 0, 0.05, 1)), label="flow over the day's largest"
    )
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"].query("method == 'CELR'").set_index("group")
    overall, groups = table.loc["all"], table.drop("all")
    return [
        Claim(
            "Coverage is at least 95%, within 3 standard errors",
            overall.coverage + 3 * overall.coverage_se >= 1 - ALPHA,
            f"It is {overall.coverage:.4f}; the paper has {PUBLISHED} on its own data",
        ),
        Finding(
            "So is coverage on each weekday, and with and without rain",
            (groups.coverage + 3 * groups.coverage_se >= 1 - ALPHA).all(),
            f"The lowest is {groups.coverage.min():.3f} ({groups.coverage.idxmin()})",
        ),
    ]
