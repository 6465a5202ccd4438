"""Daily taxi flows in Manhattan, as networks.

727 days of trips between 13 regions, with 12 covariates (NYC taxi records, aggregated by Zhou, Iao
& Müller). Each day's flows are scaled by their largest entry; their matrix exponential is the
response, under the log-Cholesky metric. 100 splits of 4:4:2 at coverage 0.95. The splits share
their days, so the errors of the groups are over days. The lower panels are for one test day: its
local Fréchet mean, and the held-out networks that score lowest and highest at its covariates.
"""

import numpy as np
import pandas as pd
from scipy import linalg

import bqcp

from ..data import read_r
from ..drawing import mosaic, target
from ..study import (
    QIU,
    Array,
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


def calibrated(rng: Rng, X: Array, Y: Array) -> tuple[bqcp.MetricConformal, Array]:
    """A model, and the days that it has not seen."""
    train, calibration, test = bqcp.three_way_split(
        X, Y, np.arange(len(X)), sizes=(4, 4, 2), rng=rng
    )
    model = bqcp.MetricConformal("log_cholesky", random_state=rng)
    return model.fit(*train[:2]).calibrate(*calibration[:2]), test[2]


def split(rng: Rng, X: Array, Y: Array) -> Rows:
    model, days = calibrated(rng, X, Y)
    covered = model.contains(X[days], Y[days], ALPHA)
    yield {"day": days, "coverage": covered, "overall": covered.mean()}


def compute(run: Run) -> Tables:
    laplacians, covariates = (
        read_r(f"taxi_{x}_2017_2018.RData") for x in ("laplacian", "predictor")
    )
    X, dates = covariates.to_numpy(), pd.to_datetime(list(laplacians))
    flows = (-np.array(list(laplacians.values()))).clip(0)
    flows /= flows.max(axis=(1, 2), keepdims=True)
    Y = linalg.expm((flows + flows.mT) / 2)

    count = run.size(100, 2)
    splits = run.repeat(split, count, X, Y)
    days = splits.groupby("day").coverage.mean().to_frame()
    rain = np.where(covariates["total_precipitation"] > 0, "rain", "dry")
    groups = [days.assign(group=of[days.index]) for of in (dates.day_name().str[:3], rain)]
    groups[0] = groups[0].iloc[np.argsort(dates.day_of_week[days.index])]
    table = means(pd.concat(groups), "group", ["coverage"])
    overall = {"coverage": splits.coverage.mean(), "coverage_se": splits.overall.std() / count**0.5}
    summary = pd.concat([as_table([{"group": "all"} | overall | {"published": PUBLISHED}]), table])

    model, test = calibrated(run.rng, X, Y)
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
    table = tables["summary"]
    axes["a"].errorbar(table.group, table.coverage, 2 * table.coverage_se, fmt="o")
    axes["a"].set(ylabel="held-out coverage")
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
    table = tables["summary"].set_index("group")
    overall, groups = table.loc["all"], table.drop("all")
    return [
        Finding(
            "Coverage is at least 95%, within 3 standard errors",
            overall.coverage + 3 * overall.coverage_se >= 1 - ALPHA,
            f"It is {overall.coverage:.4f}; the paper has {overall.published} on its own data",
        ),
        Finding(
            "So is coverage on each weekday, and with and without rain",
            (groups.coverage + 3 * groups.coverage_se >= 1 - ALPHA).all(),
            f"The lowest is {groups.coverage.min():.3f} ({groups.coverage.idxmin()})",
        ),
    ]
