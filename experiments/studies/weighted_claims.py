"""The four claims about Dir(n_eff w), checked by simulation.

The weights are fixed, exp(3 x) on an even grid of x in [0, 1], and the score at x is half-normal
with scale exp(g x). With g = 0 weights and scores are unrelated; with g = 3 the heavy points are
the noisy ones, and with g = -3 the quiet ones. The truth is the weighted mixture of the score laws.
There are 4,000 calibrations at each size, under the `kish` law at alpha 0.1. "Variance ratio" is
the variance over calibrations of the weighted share of scores below the true 90% quantile, over the
posterior's. "Below 5%" is how often true coverage is under the posterior's 5% quantile. "Gain" is
the coverage that confidence 0.9 adds to the mean rule.
"""

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator
from scipy import interpolate, stats

import bqcp

from ..drawing import N_EFF, legend_below, panels, target
from ..study import LOU, Claim, Figures, Finding, Rng, Rows, Run, Source, Tables, share_error

SOURCE = Source(LOU, "reconstructed")
DESIGNS = {"unrelated": 0, "heavy points noisy": 3, "heavy points quiet": -3}


def calibrate(rng: Rng, design: str, n: int, trials: int) -> Rows:
    x = (np.arange(n) + 0.5) / n
    weights, scales = np.exp(3 * x), np.exp(DESIGNS[design] * x)
    grid = np.geomspace(1e-2, 6 * scales.max(), 400)
    mixture = stats.halfnorm.cdf(grid[:, None] / scales) @ weights / weights.sum()
    true_coverage = interpolate.PchipInterpolator(grid, mixture)

    posterior = bqcp.Posterior(abs(rng.normal(size=(trials, n))) * scales, weights)
    at_quantile = posterior.coverage_at(np.interp(0.9, mixture, grid))
    plain, confident = (
        true_coverage(np.minimum(posterior.threshold(0.1, confidence), grid[-1]))
        for confidence in (None, 0.9)
    )
    ratio = at_quantile.mean().var(ddof=1) / np.mean(at_quantile.std() ** 2)
    below = np.mean(plain < posterior.coverage(0.1).ppf(0.05))
    yield {
        "design": design,
        "n_eff": posterior.n_eff[0],
        "variance_ratio": ratio,
        "variance_ratio_se": ratio * np.sqrt(2 / trials),
        "threshold_sd": posterior.threshold_distribution(0.1).std().mean()
        / np.interp(0.9, mixture, grid),
        "below_5%": below,
        "below_5%_se": share_error(below, trials),
        "gain": np.mean(confident - plain),
        "gain_se": stats.sem(confident - plain),
    }


def compute(run: Run) -> Tables:
    sizes, trials = run.size([250, 500, 1000, 2000, 4000], [250, 500]), run.size(4000, 100)
    return {"summary": run.table(calibrate, [(d, n, trials) for d in DESIGNS for n in sizes])}


def draw(tables: Tables) -> Figures:
    figure, grid = panels(2, 2, height=2.1, sharex=True)
    labels = {
        "variance_ratio": ("1. Variance", "sampling over posterior"),
        "threshold_sd": ("2. Threshold's posterior sd", "share of the threshold"),
        "below_5%": ("3. Dominance", "share below the 5% quantile"),
        "gain": ("4. Gain of the confidence rule", "coverage"),
    }
    for axes, (column, (title, label)) in zip(grid.flat, labels.items(), strict=True):
        for design, rows in tables["summary"].groupby("design", sort=False):
            error = 2 * rows.get(f"{column}_se", 0)
            axes.errorbar(rows.n_eff, rows[column], error, marker="o", label=design)
        axes.set(title=title, ylabel=label, xscale="log")
    for axes, column in zip(grid[:, 1], ("threshold_sd", "gain"), strict=True):
        guide = 0.8 * tables["summary"][column].min() * (rows.n_eff.max() / rows.n_eff) ** 0.5
        axes.plot(rows.n_eff, guide, "k:", label="slope -1/2")
        axes.set(yscale="log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    target(grid[0, 0], 1)
    target(grid[1, 0], 0.05)
    for axes in grid[1]:
        axes.set(xlabel=N_EFF)
        axes.set_xticks(rows.n_eff, rows.n_eff.round().astype(int))
        axes.set_xticks([], minor=True)
    legend_below(figure, grid[0, 1])
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"]
    designs = table.groupby("design", sort=False)
    mismatched = abs(table.variance_ratio - 1) > 3 * table.variance_ratio_se
    undominated = table["below_5%"] > 0.05 + 3 * table["below_5%_se"]

    def by_design(column: str, failed: pd.Series, style: str) -> str:
        return "; ".join(
            f"{rows[column].min():{style}} to {rows[column].max():{style}} for {design} "
            f"({failed[rows.index].sum()} of {len(rows)} sizes fail)"
            for design, rows in designs
        )

    def falls(what: str, column: str) -> Claim:
        slopes = [
            stats.linregress(np.log(rows.n_eff), np.log(rows[column])).slope for _, rows in designs
        ]
        return Claim(
            f"{what} falls as 1 / sqrt(n_eff): a slope within 0.1 of -0.5",
            np.allclose(slopes, -0.5, rtol=0, atol=0.1),
            f"The slopes are {', '.join(f'{slope:.2f}' for slope in slopes)}",
        )

    return [
        Claim(
            "(1) n_eff matches the sampling variance in every row, within 3 standard errors",
            not mismatched.any(),
            f"The ratios are {by_design('variance_ratio', mismatched, '.2f')}",
            "Kish's n_eff looks at the weights alone, not at which scores carry them. At small n "
            "the last gap also widens the posterior.",
        ),
        falls("(2) The posterior's sd", "threshold_sd"),
        Claim(
            "(3) True coverage dominates the posterior in every row, within 3 standard errors",
            not undominated.any(),
            f"The shares below its 5% quantile are {by_design('below_5%', undominated, '.1%')}",
            "The posterior is too narrow where heavy points are noisy. The `guarded` law widens "
            "it: see `law-audit`.",
        ),
        falls("(4) The gain", "gain"),
    ]
