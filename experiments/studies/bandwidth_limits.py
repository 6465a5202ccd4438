"""GeoBCP at very wide and very narrow bandwidths.

One calibration of 1,000 rows on the unit square, with noise that grows eastward, and 500 test
places; Gaussian kernel, `kish` law, alpha 0.1, confidence 0.9. "Same as BQ-CP" is the share of
places whose threshold is exactly the unweighted one, and "same as nearest" the share whose
threshold is the nearest row's score. The ridges are the coverage posterior at the map's centre.
"""

import numpy as np
import pandas as pd
from scipy import spatial, stats

import bqcp

from ..drawing import N_EFF, panels, target
from ..study import LOU, Array, Claim, Figures, Finding, Run, Source, Tables, as_table

SOURCE = Source(LOU, "reconstructed")
N = 1000


def calibrated(bandwidth: float, errors: Array, places: Array) -> bqcp.ConformalRegressor:
    regressor = bqcp.ConformalRegressor(weighting=bqcp.GeoKernel(bandwidth), law="kish")
    return regressor.calibrate(np.zeros(N), errors, places)


def compute(run: Run) -> Tables:
    places, test = run.rng.random((N, 2)), run.rng.random((run.size(500, 20), 2))
    errors = run.rng.normal(scale=0.5 + 2 * places[:, 0])
    nearest = abs(errors)[spatial.KDTree(places).query(test)[1]]
    unweighted, rows = bqcp.Posterior(abs(errors)).threshold(0.1, 0.9), []
    for bandwidth in [1e-4, 1e-3, 0.01, 0.02, 0.04, 0.07, 0.1, 0.2, 0.4, 1, 2, 4, 10, 100, 1e4]:
        posterior = calibrated(bandwidth, errors, places).posterior(test)
        thresholds = posterior.threshold(0.1, 0.9)
        low, high = np.quantile(thresholds / unweighted, [0.05, 0.95], method="nearest")
        rows.append(
            {
                "bandwidth": bandwidth,
                "mean_n_eff": posterior.n_eff.mean(),
                "infinite": np.isinf(thresholds).mean(),
                "same_as_BQ-CP": np.mean(thresholds == unweighted),
                "same_as_nearest": np.mean(thresholds == nearest),
                "ratio_5%": low,
                "ratio_95%": high,
            }
        )
    covered = stats.halfnorm.cdf(nearest, scale=0.5 + 2 * test[:, 0])
    return {
        "summary": as_table(rows),
        "nearest": pd.DataFrame({"coverage": [covered.mean()]}),
        "rows": pd.DataFrame({"x": places[:, 0], "y": places[:, 1], "error": errors}),
    }


def draw(tables: Tables) -> Figures:
    table = tables["summary"]
    figure, ((left, middle), (right, ridges)) = panels(2, 2, height=2.2)
    left.loglog(table.bandwidth, table.mean_n_eff, "o-")
    target(left, N + 1)
    left.set(ylabel=f"mean {N_EFF}")
    middle.plot(table.bandwidth, table.infinite, "o-", color="C1", label="infinite")
    middle.plot(table.bandwidth, table["same_as_BQ-CP"], "s-", color="C2", label="as BQ-CP")
    middle.set(ylabel="share of thresholds")
    middle.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, columnspacing=1)
    right.fill_between(table.bandwidth, table["ratio_5%"], table["ratio_95%"], alpha=0.5, lw=0)
    target(right, 1)
    right.set(ylabel="threshold over BQ-CP's\n(middle 90% of places)")
    for axes in (left, middle, right):
        axes.set(xlabel="bandwidth h", xscale="log", xlim=left.get_xlim())
    rows = tables["rows"]
    posteriors = {
        f"h = {h:g}": calibrated(h, rows.error, rows[["x", "y"]]).posterior([[0.5, 0.5]])
        for h in (0.001, 0.04, 0.07, 0.1, 0.2, 10)
    }
    bqcp.plots.ridge(posteriors, 0.1, 0.9, ax=ridges)
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    narrow, wide = tables["summary"].iloc[0], tables["summary"].iloc[-1]
    return [
        Claim(
            "As h grows, GeoBCP becomes BQ-CP",
            wide["same_as_BQ-CP"] == 1 and abs(wide.mean_n_eff - (N + 1)) < 0.01,
            f"At h = {wide.bandwidth:,g}, {wide['same_as_BQ-CP']:.0%} of thresholds are the same, "
            f"and n_eff is {wide.mean_n_eff:,.2f}",
        ),
        Claim(
            "As h shrinks to 0, GeoBCP becomes nearest-neighbour conformal prediction",
            narrow.same_as_nearest == 1,
            f"At h = {narrow.bandwidth:g}, {narrow.same_as_nearest:.0%} of thresholds are the "
            f"nearest row's score, and {narrow.infinite:.0%} are infinite",
            "The last gap, which ends at +inf, keeps the test point's weight while all the others "
            "vanish. The paper's Dirichlet has no such gap. Without it the threshold would be the "
            f"nearest row's score, which covers {tables['nearest'].coverage[0]:.0%} here, not 90%.",
        ),
    ]
