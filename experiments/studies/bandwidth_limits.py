"""GeoBCP at very wide and very narrow bandwidths.

One calibration of 1,000 rows on the unit square, with noise that grows eastward, and 500 test
places; Gaussian kernel, `kish` law, alpha 0.1, confidence 0.9. "Same as BQ-CP" is the share of
places whose threshold is exactly the unweighted one.
"""

import numpy as np

import bqcp

from ..drawing import N_EFF, panels, target
from ..study import LOU, Figures, Finding, Run, Source, Tables, as_table

SOURCE = Source(LOU, "reconstructed")
N = 1000


def compute(run: Run) -> Tables:
    places, test = run.rng.random((N, 2)), run.rng.random((run.size(500, 20), 2))
    errors = run.rng.normal(scale=0.5 + 2 * places[:, 0])
    unweighted, rows = bqcp.Posterior(abs(errors)).threshold(0.1, 0.9), []
    for bandwidth in [1e-4, 1e-3, 0.01, 0.02, 0.04, 0.07, 0.1, 0.2, 0.4, 1, 2, 4, 10, 100, 1e4]:
        regressor = bqcp.ConformalRegressor(weighting=bqcp.GeoKernel(bandwidth), law="kish")
        posterior = regressor.calibrate(np.zeros(N), errors, places).posterior(test)
        thresholds = posterior.threshold(0.1, 0.9)
        low, high = np.quantile(thresholds / unweighted, [0.05, 0.95], method="nearest")
        rows.append(
            {
                "bandwidth": bandwidth,
                "mean_n_eff": posterior.n_eff.mean(),
                "infinite": np.isinf(thresholds).mean(),
                "same_as_BQ-CP": np.mean(thresholds == unweighted),
                "ratio_5%": low,
                "ratio_95%": high,
            }
        )
    return {"summary": as_table(rows)}


def draw(tables: Tables) -> Figures:
    table = tables["summary"]
    figure, (left, middle, right) = panels(1, 3, height=2.2, sharex=True)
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
        axes.set(xlabel="bandwidth h")
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    narrow, wide = tables["summary"].iloc[0], tables["summary"].iloc[-1]
    return [
        Finding(
            "As h grows, GeoBCP becomes BQ-CP",
            wide["same_as_BQ-CP"] == 1 and abs(wide.mean_n_eff - (N + 1)) < 0.01,
            f"At h = {wide.bandwidth:,g}, {wide['same_as_BQ-CP']:.0%} of thresholds are the same, "
            f"and n_eff is {wide.mean_n_eff:,.2f}",
        ),
        Finding(
            "As h shrinks, n_eff falls to 1 and the posterior knows nothing",
            narrow.infinite == 1 and narrow.mean_n_eff < 1.01,
            f"At h = {narrow.bandwidth:g}, n_eff is {narrow.mean_n_eff:.3f} and "
            f"{narrow.infinite:.0%} of thresholds are infinite",
        ),
    ]
