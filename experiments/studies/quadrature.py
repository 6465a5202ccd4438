"""The quadrature picture: gap masses, the law of coverage, and its narrowing with n.

(a) 19 scores cut the line into 20 gaps, whose masses are Dir(1, ..., 1). Adding them up gives the
coverage at each score, and split conformal prediction stops where the mean reaches 1 - alpha.
(b) Realized coverage over 20,000 fresh calibrations of 100 scores, at alpha 0.1, follows
Beta(k, n + 1 - k) whatever the scores' law. (c) Quantiles of that Beta law against n.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import bqcp

from ..drawing import density, panels, target
from ..study import SNELL, Figures, Finding, Run, Source, Tables, as_table, histogram

SOURCE = Source(SNELL)
SCORE_LAWS = {
    "half-normal": stats.halfnorm(),
    "half-Cauchy": stats.halfcauchy(),
    "bimodal": stats.dgamma(6, loc=20),
}
N, ALPHA = 100, 0.1


def coverage_law(n: int) -> Any:
    return bqcp.Posterior(np.arange(n)).coverage(ALPHA)


def compute(run: Run) -> Tables:
    trials, law = run.size(20_000, 500), coverage_law(N)
    checks = {
        name: bqcp.simulate_coverage(scores, N, ALPHA, trials=trials, rng=run.rng)
        for name, scores in SCORE_LAWS.items()
    }
    summary = as_table(
        {
            "scores": name,
            "mean": check.draws.mean(),
            "mean_se": stats.sem(check.draws),
            "exact_mean": law.mean(),
            "5%_quantile": np.quantile(check.draws, 0.05),
            "exact_5%_quantile": law.ppf(0.05),
            "KS_p_value": check.p_value,
        }
        for name, check in checks.items()
    )
    draws = as_table({"scores": name, "coverage": check.draws} for name, check in checks.items())
    small = bqcp.Posterior(run.rng.gamma(3, size=19))
    masses = pd.DataFrame(small.sample(25, run.rng).T).add_prefix("draw_")
    return {
        "summary": summary,
        "gaps": masses.assign(gap_end=[*small.scores, np.inf], threshold=small.threshold(ALPHA)),
        "coverage": histogram(draws, ["scores"], "coverage", 0.005),
    }


def draw(tables: Tables) -> Figures:
    figure, (left, middle, right) = panels(1, 3, height=2.7)
    gaps = tables["gaps"]
    scores, threshold = gaps.gap_end[:-1].to_numpy(), gaps.threshold[0]
    edges = np.r_[0, scores, 1.12 * scores[-1]]
    for mass in gaps.filter(like="draw_").to_numpy().T:
        left.stairs(
            np.r_[0, mass.cumsum()[:-1]], edges, baseline=None, color="C0", alpha=0.2, lw=0.6
        )
    means = np.arange(len(gaps)) / len(gaps)
    left.stairs(means, edges, baseline=None, color="C0", lw=1.5, label="mean, and draws")
    left.plot(scores, 0 * scores, "k|", clip_on=False, label="sorted scores")
    left.axvline(threshold, color="C1", label="threshold")
    target(left, 1 - ALPHA)
    left.set(title="(a) Gap masses, added up", xlabel="score", ylabel="coverage", ylim=(0, 1))

    law, x = coverage_law(N), np.linspace(0.76, 1, 200)
    for name, bins in tables["coverage"].groupby("scores", sort=False):
        density(middle, bins, "coverage", filled=False, label=name)
    middle.plot(x, law.pdf(x), "k", lw=0.9, label=f"Beta({law.a:.0f}, {law.b:.0f})")
    middle.axvline(law.mean(), color="k", ls="--", lw=0.8, label="mean")
    middle.axvline(law.ppf(0.05), color="k", ls=":", lw=0.8, label="5% quantile")
    middle.set(title=f"(b) n = {N}", xlabel="realized coverage", ylabel="density", xlim=x[[0, -1]])

    sizes = np.unique(np.geomspace(2, 1000, 60).astype(int)) * 10 - 1  # the mean is just 0.9
    for share in (0.98, 0.9, 0.5):
        ends = np.transpose(
            [coverage_law(n).ppf([(1 - share) / 2, (1 + share) / 2]) for n in sizes]
        )
        right.fill_between(sizes, *ends, color="C0", alpha=1.15 - share, lw=0, label=f"{share:.0%}")
    target(right, 1 - ALPHA)
    right.set(title="(c) Central intervals", xscale="log", xlabel="n", ylabel="realized coverage")
    for axes in (left, middle, right):
        axes.legend(loc="upper center", bbox_to_anchor=(0.45, -0.26), ncols=2, columnspacing=1)
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"]
    errors = abs(table["mean"] - table.exact_mean) / table.mean_se
    return [
        Finding(
            "Realized coverage follows the Beta law (Kolmogorov-Smirnov p at least 0.001)",
            (table.KS_p_value >= 0.001).all(),
            f"The smallest p is {table.KS_p_value.min():.2g}",
        ),
        Finding(
            "Its mean is k / (n + 1), within 3 standard errors",
            errors.max() <= 3,
            f"The largest difference is {errors.max():.1f}",
        ),
    ]
