"""The revision's table: risk control under a tilted covariate.

The heteroskedastic model, with n = 200, alpha = 0.1, confidence 0.95, and test covariates tilted by
exp(x); 10,000 trials. A logistic ratio is fitted on separate samples of 200 each. WBCP is the
`scaled` law, with the mean ratio over the test covariates as its test weight. The last row is not
in the paper: it takes the ratio's largest value as the test weight.

The published lengths are a little above ours, as they would be if thresholds were rounded up to a
grid. The "grid" columns try that, with BQ-CP's threshold taken from 1,000 posterior draws. We do
not know the paper's grid: the step is **fitted** to its first four lengths, so their agreement is
no reproduction.
"""

import numpy as np
import pandas as pd
from scipy import stats

import bqcp

from ..designs.heteroskedastic import draw_scores, true_risk
from ..designs.risk_rules import exceedance
from ..drawing import panels
from ..study import (
    LOU,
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
    share_error,
)

SOURCE = Source(LOU)
N, ALPHA, CONFIDENCE = 200, 0.1, 0.95
STEPS = np.arange(1, 21) / 100
PUBLISHED = pd.DataFrame(
    [
        ("BQ-CP", 0.923, 9.35),
        ("RCPS", 0.852, 9.67),
        ("weighted CRC", 0.428, 10.98),
        ("WBCP", 0.050, 13.41),
        ("WBCP, true ratio", 0.067, 13.09),
    ],
    columns=["rule", "published_rate", "published_length"],
)


def calibrate(rng: Rng, trials: int) -> Rows:
    x, scores = draw_scores(rng, (trials, N))
    x_source = rng.uniform(0, 4, (trials, N))
    x_test = 4 - stats.truncexpon(4).rvs(x.shape, rng)
    ratios = [bqcp.DensityRatio.fit(*pair).f for pair in zip(x_source, x_test, strict=True)]
    weights = np.array([f(row) for f, row in zip(ratios, x, strict=True)])
    test_weight = np.array([f(row).mean() for f, row in zip(ratios, x_test, strict=True)])

    fitted = bqcp.Posterior(scores, weights, test_weight, law="scaled")
    known = bqcp.Posterior(scores, np.exp(x), np.exp(x_test).mean(axis=1), law="scaled")
    bounded = bqcp.Posterior(scores, np.exp(x), np.exp(4), law="scaled")
    plain = bqcp.RiskPosterior(bqcp.miscoverage_loss(scores.ravel()).split(trials))
    thresholds = {
        "BQ-CP": plain.threshold(ALPHA, CONFIDENCE),
        "RCPS": plain.rcps_threshold(ALPHA, CONFIDENCE, "hoeffding_bentkus"),
        "weighted CRC": fitted.threshold(ALPHA),
        "WBCP": fitted.threshold(ALPHA, CONFIDENCE),
        "WBCP, true ratio": known.threshold(ALPHA, CONFIDENCE),
        "true ratio and its bound": bounded.threshold(ALPHA, CONFIDENCE),
    }
    # A draw's ideal threshold has a binomial rank, so its gap masses need not be drawn.
    ranks = 1 + rng.binomial(N, 1 - ALPHA, (trials, 1000))
    rank = np.quantile(ranks, CONFIDENCE, axis=1, method="inverted_cdf")
    sampled = bqcp.Posterior(scores).threshold_at(rank)
    for rule, t in thresholds.items():
        yield {"rule": rule, "threshold": t, "unrounded": sampled if rule == "BQ-CP" else t}


def outcomes(rules: pd.Series, thresholds: Array) -> pd.DataFrame:
    trials = pd.DataFrame({"rule": rules, "alpha": ALPHA, "risk": true_risk(thresholds, tilt=1)})
    return exceedance(trials.assign(length=2 * thresholds), ["rule"], "length")


def compute(run: Run) -> Tables:
    trials = run.repeat(calibrate, run.size(20, 1), run.size(500, 30))
    rounded = {step: step * np.ceil(trials.unrounded / step) for step in STEPS}
    lengths = 2 * pd.DataFrame(rounded).groupby(trials.rule).mean()
    gaps = lengths.sub(PUBLISHED.set_index("rule").published_length[:4], axis=0)
    fits = ((gaps**2).mean() ** 0.5).rename_axis("step").rename("rms_gap")
    grid = outcomes(trials.rule, rounded[fits.idxmin()].to_numpy())
    summary = outcomes(trials.rule, trials.threshold.to_numpy()).merge(PUBLISHED, how="left")
    return {
        "summary": summary.assign(grid_rate=grid.exceed_rate, grid_length=grid.mean_length),
        "steps": fits.reset_index(),
    }


def draw(tables: Tables) -> Figures:
    table = tables["summary"]
    sources = {
        "bqcp": (table.exceed_rate, table.mean_length),
        "on a fitted grid": (table.grid_rate, table.grid_length),
        "published": (table.published_rate, table.published_length),
    }
    stacked = as_table(
        {"method": table.rule, "alpha": ALPHA, "confidence": CONFIDENCE, "source": source}
        | {"failure_rate": rate, "failure_rate_se": share_error(rate, table.trials)}
        | {"length": length, "length_se": table.mean_length_se}
        for source, (rate, length) in sources.items()
    )
    figure, axes = panels(1, 2, height=2.8)
    bqcp.plots.comparison(stacked, ["failure_rate", "length"], by="source", axes=axes)
    axes[0].set(xlabel="calibrations whose risk exceeds 0.1", ylabel="")
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"].dropna().set_index("rule")
    # The published figures are simulated too. They are taken to have as many trials as ours.
    rate_error = np.sqrt(2) * share_error(table.published_rate, table.trials)
    rates = abs(table.exceed_rate - table.published_rate) / rate_error
    lengths = abs(table.mean_length - table.published_length) / np.sqrt(2) / table.mean_length_se
    others, true = table.index[:-1], table.iloc[-1]
    shares = abs(table.mean_length / table.published_length - 1)[others]
    step = tables["steps"].set_index("step").rms_gap.idxmin()
    grid_lengths = (
        abs(table.grid_length - table.published_length) / np.sqrt(2) / table.mean_length_se
    )
    grid_rates = abs(table.grid_rate - table.published_rate) / rate_error
    return [
        Claim(
            "WBCP exceeds alpha in at most 5% of calibrations, within 3 standard errors",
            table.exceed_rate["WBCP"] <= 0.05 + 3 * share_error(0.05, true.trials),
            f"It does in {table.exceed_rate['WBCP']:.1%}, and unweighted BQ-CP in "
            f"{table.exceed_rate['BQ-CP']:.1%}",
        ),
        Claim(
            "The first four rates are within 3 standard errors of the published ones",
            rates[others].max() <= 3,
            f"The largest difference is {rates[others].max():.1f}",
        ),
        Claim(
            "So are the first four lengths",
            lengths[others].max() <= 3,
            f"The largest difference is {lengths[others].max():.1f}, and none passes "
            f"{shares.max():.1%} of the length",
            "A grid may be the cause: see below. The errors assume that the paper also ran 10,000 "
            "trials.",
        ),
        Claim(
            "So are the rate and length with the true ratio",
            max(rates[true.name], lengths[true.name]) <= 3,
            f"They are {true.exceed_rate:.1%} and {true.mean_length:.2f}, against "
            f"{true.published_rate:.1%} and {true.published_length}",
            "With the paper's stated test weight, a separate simulation gave 4.7% and 13.38.",
        ),
        Finding(
            "On a grid with a fitted step, the first four lengths are within 3 standard errors",
            grid_lengths[others].max() <= 3,
            f"The best step from {STEPS[0]} to {STEPS[-1]} is {step}, and gives "
            f"{', '.join(f'{one:.2f}' for one in table.grid_length[others])}. The largest "
            f"difference is {grid_lengths[others].max():.1f}",
        ),
        Finding(
            "So are the first four rates on that grid, to which the step was not fitted",
            grid_rates[others].max() <= 3,
            f"They are {', '.join(f'{one:.1%}' for one in table.grid_rate[others])}. The largest "
            f"difference is {grid_rates[others].max():.1f}",
            "Rounding up also lowers the risk, so a grid alone cannot be the whole cause.",
        ),
    ]
