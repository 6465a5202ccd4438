"""Risk control on the binomial and heteroskedastic models.

10,000 calibrations of each. `crc` is conformal risk control, `rcps` uses Hoeffding's bound, and
`hpd` is the posterior's rule; the last two have confidence 0.95. "Exceed rate" is the share of
calibrations whose true risk is above alpha, with its 95% Clopper-Pearson interval. In the binomial
model (n = 10, alpha = 0.4) the length is the threshold itself; in the heteroskedastic one (n = 200,
alpha = 0.1) it is the interval's. The exact columns are for fresh independent data, except that the
binomial `hpd` value comes from 40,000 simulated trials. The oracle knows the true risk.
"""

from typing import Any

import numpy as np
import pandas as pd

import bqcp

from ..designs.heteroskedastic import draw_scores, true_risk
from ..designs.risk_rules import draw_risks, exceedance
from ..drawing import legend_below, panels
from ..study import (
    SNELL,
    Claim,
    Figures,
    Finding,
    Rng,
    Run,
    Source,
    Tables,
    histogram,
    share_error,
)

SOURCE = Source(SNELL)
ALPHA = {"binomial": 0.4, "heteroskedastic": 0.1}
REFERENCE = pd.DataFrame(
    [
        ("binomial", "crc", 0.2120, None, 0.2112, None),
        ("binomial", "rcps", 0, None, 0, None),
        ("binomial", "hpd", 0.0003, None, 0.0006, None),
        ("heteroskedastic", "crc", 0.4619, 7.99, 0.4655, 7.878),
        ("heteroskedastic", "rcps", 0, 14.29, 0, 14.150),
        ("heteroskedastic", "hpd", 0.0342, 9.50, 0.03205, 9.345),
    ],
    columns=["setting", "rule", "published_rate", "published_length", "exact_rate", "exact_length"],
)


def binomial_losses(rng: Rng, shape: tuple[int, int]) -> bqcp.StepLosses:
    return bqcp.step_loss(rng.random((np.prod(shape), 4)), drops=1 / 4)


def heteroskedastic_losses(rng: Rng, shape: tuple[int, int]) -> bqcp.StepLosses:
    return bqcp.miscoverage_loss(draw_scores(rng, shape)[1].ravel())


def rcps(trial: Any) -> Any:
    return trial.posterior().rcps_threshold(trial.alpha, trial.confidence, "hoeffding")


RULES = {"crc": ("guarded", None), "rcps": rcps, "hpd": "guarded"}
DESIGNS = {
    "binomial": bqcp.SimulatedScores(binomial_losses, 10, lambda t: 1 - t),
    "heteroskedastic": bqcp.SimulatedScores(
        heteroskedastic_losses, 200, true_risk, size=lambda t: 2 * t
    ),
}


def compute(run: Run) -> Tables:
    trials = pd.concat(
        run.compare(RULES, design, ALPHA[setting], 0.95, trials=run.size(10_000, 300))
        .trials.assign(setting=setting)
        .rename(columns={"method": "rule", "size": "length"})
        for setting, design in DESIGNS.items()
    )
    by = ["setting", "rule"]
    return {
        "summary": exceedance(trials, by, "length").merge(REFERENCE, how="left"),
        "risks": histogram(trials[trials.rule != "oracle"], by, "risk", 0.005),
    }


def draw(tables: Tables) -> Figures:
    figure, both = panels(1, 2)
    for axes, (setting, risks) in zip(both, tables["risks"].groupby("setting"), strict=True):
        draw_risks(axes, risks, ALPHA[setting])
        axes.set(title=setting, xlabel="true risk")
    legend_below(figure, both[0])
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"].query("rule != 'oracle'")
    lengths, hpd = table.dropna(), table[table.rule == "hpd"]
    rate_error = share_error(table.exact_rate, table.trials).clip(lower=1e-9)
    exact = pd.concat(
        [
            (table.exceed_rate - table.exact_rate) / rate_error,
            (lengths.mean_length - lengths.exact_length) / lengths.mean_length_se,
        ]
    ).abs()
    # The published figures are simulated too, so a difference has both errors.
    rates = abs(table.exceed_rate - table.published_rate) / rate_error / np.sqrt(2)
    gaps = lengths.published_length - lengths.mean_length
    return [
        Finding(
            "Every rate and length is within 3 standard errors of its exact value",
            exact.max() <= 3,
            f"The largest difference is {exact.max():.1f}",
        ),
        Claim(
            "The `hpd` rule exceeds alpha in at most 5% of calibrations",
            (hpd.exceed_rate <= 0.05).all(),
            f"Its rates are {' and '.join(f'{rate:.2%}' for rate in hpd.exceed_rate)}",
        ),
        Claim(
            "The rates are within 3 standard errors of the published ones",
            rates.max() <= 3,
            f"The largest difference is {rates.max():.1f}",
        ),
        Claim(
            "The lengths are within 3 standard errors of the published ones",
            (abs(gaps) <= 3 * np.sqrt(2) * lengths.mean_length_se).all(),
            f"The published lengths are {gaps.min():.2f} to {gaps.max():.2f} above ours",
            "The authors' code resplits one fixed pool of data, shares 1,000 Dirichlet draws "
            "between all trials, and gives the worst-case loss the first mass in place of the "
            "last. Fresh data give the exact column.",
        ),
    ]
