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

from ..drawing import density, panels
from ..study import SNELL, Claim, Figures, Finding, Run, Source, Tables, as_table, histogram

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
    return {
        "summary": summary,
        "scores": pd.DataFrame({"score": run.rng.gamma(3, size=19)}),
        "coverage": histogram(draws, ["scores"], "coverage", 0.005),
    }


def draw(tables: Tables) -> Figures:
    figure, (left, middle, right) = panels(1, 3, height=2.8)
    bqcp.plots.quadrature(bqcp.Posterior(tables["scores"].score), ALPHA, rng=0, ax=left)
    left.set(title="(a) Gap masses, added up")

    for name, bins in tables["coverage"].groupby("scores", sort=False):
        density(middle, bins, "coverage", filled=False, label=name)
    law = coverage_law(N)
    middle.axvline(law.mean(), color="k", ls="--", lw=0.8, label="mean")
    middle.axvline(law.ppf(0.05), color="k", ls="-.", lw=0.8, label="5% quantile")
    name, posterior = f"Beta({law.a:.0f}, {law.b:.0f})", bqcp.Posterior(np.arange(N))
    bqcp.plots.coverage_posterior(posterior, ALPHA, label=name, color="k", lw=0.9, ax=middle)
    middle.set(title=f"(b) n = {N}", xlim=(0.76, 1))

    bqcp.plots.calibration_fan(ALPHA, label="5% quantile", ax=right)
    right.set(title="(c) The middle 50% and 90%")
    for axes in (left, middle, right):
        axes.legend(
            loc="upper center",
            bbox_to_anchor=(0.45, -0.24),
            ncols=2,
            columnspacing=0.8,
            handlelength=1.4,
        )
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"]
    errors = abs(table["mean"] - table.exact_mean) / table.mean_se
    return [
        Claim(
            "Realized coverage follows the Beta law (Kolmogorov-Smirnov p at least 0.001)",
            (table.KS_p_value >= 0.001).all(),
            f"The smallest p is {table.KS_p_value.min():.2g}",
        ),
        Claim(
            "Its mean is k / (n + 1), within 3 standard errors",
            errors.max() <= 3,
            f"The largest difference is {errors.max():.1f}",
        ),
    ]
