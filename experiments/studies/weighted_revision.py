"""The revision's table: risk control under a tilted covariate.

The heteroskedastic model, with n = 200, alpha = 0.1, confidence 0.95, and test covariates tilted by
exp(x); 10,000 trials. A logistic ratio is fitted on separate samples of 200 each. WBCP is the
`scaled` law, with the mean ratio over the test covariates as its test weight. The last row is not
in the paper: it takes the ratio's largest value as the test weight.
"""

import numpy as np
import pandas as pd
from scipy import stats

import bqcp

from ..designs.heteroskedastic import draw_scores, true_risk
from ..designs.risk_rules import exceedance
from ..drawing import legend_below, panels, target
from ..study import LOU, Figures, Finding, Rng, Rows, Run, Source, Tables, share_error

SOURCE = Source(LOU)
N, ALPHA, CONFIDENCE = 200, 0.1, 0.95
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
    for rule, t in thresholds.items():
        length = np.where(t < np.inf, 2 * t, np.nan)
        yield {"rule": rule, "alpha": ALPHA, "risk": true_risk(t, tilt=1), "length": length}


def compute(run: Run) -> Tables:
    trials = run.repeat(calibrate, run.size(20, 1), run.size(500, 30))
    infinite = trials.length.isna().groupby(trials.rule).mean().rename("infinite")
    summary = exceedance(trials, ["rule"], "length").join(infinite, on="rule")
    return {"summary": summary.merge(PUBLISHED, how="left")}


def draw(tables: Tables) -> Figures:
    table = tables["summary"]
    figure, (left, right) = panels(1, 2, height=2.2, sharey=True)
    for axes, ours, theirs in ((left, "exceed_rate", "rate"), (right, "mean_length", "length")):
        axes.plot(table[ours], table.rule, "o", label="bqcp")
        axes.plot(table[f"published_{theirs}"], table.rule, "|", ms=11, mew=1.3, label="published")
    target(left, 1 - CONFIDENCE, vertical=True)
    left.set(xlabel="share of calibrations whose risk exceeds 0.1", ylim=(len(table) - 0.5, -0.5))
    right.set(xlabel="mean length of the finite intervals")
    legend_below(figure, left)
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"].dropna().set_index("rule")
    # The published figures are simulated too. They are taken to have as many trials as ours.
    rate_error = np.sqrt(2) * share_error(table.published_rate, table.trials)
    rates = abs(table.exceed_rate - table.published_rate) / rate_error
    lengths = abs(table.mean_length - table.published_length) / np.sqrt(2) / table.mean_length_se
    others, true = table.index[:-1], table.iloc[-1]
    shares = abs(table.mean_length / table.published_length - 1)[others]
    return [
        Finding(
            "WBCP exceeds alpha in at most 5% of calibrations, within 3 standard errors",
            table.exceed_rate["WBCP"] <= 0.05 + 3 * share_error(0.05, true.trials),
            f"It does in {table.exceed_rate['WBCP']:.1%}, and unweighted BQ-CP in "
            f"{table.exceed_rate['BQ-CP']:.1%}",
        ),
        Finding(
            "The first four rates are within 3 standard errors of the published ones",
            rates[others].max() <= 3,
            f"The largest difference is {rates[others].max():.1f}",
        ),
        Finding(
            "So are the first four lengths",
            lengths[others].max() <= 3,
            f"The largest difference is {lengths[others].max():.1f}, and none passes "
            f"{shares.max():.1%} of the length",
            "The cause is not known. The errors assume that the paper also ran 10,000 trials.",
        ),
        Finding(
            "So are the rate and length with the true ratio",
            max(rates[true.name], lengths[true.name]) <= 3,
            f"They are {true.exceed_rate:.1%} and {true.mean_length:.2f}, against "
            f"{true.published_rate:.1%} and {true.published_length}",
            "With the paper's stated test weight, a separate simulation gave 4.7% and 13.38.",
        ),
    ]
