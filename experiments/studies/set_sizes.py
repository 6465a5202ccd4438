"""Coverage and set size of each classification score.

Cross-validated probabilities for CIFAR-10 and 20 Newsgroups, from cleanlab's label-errors, are
resplit 100 times into 1,000 calibration rows and the rest. Both models are right more than 90% of
the time, so at alpha 0.1 every set that may not be empty is the top label: those scores share one
row. "Below bound" is the share of splits whose held-out coverage is under the 5% quantile that the
posterior predicts for a test set of that size.
"""

from typing import Any

import numpy as np
import pandas as pd

import bqcp

from ..data import fetch
from ..drawing import panels
from ..study import OWN, Figures, Finding, Run, Source, Tables, share_error

SOURCE = Source(OWN)
N, ALPHAS = 1000, [0.1, 0.05, 0.02]
DATA = {"CIFAR-10": "cifar10", "20 Newsgroups": "20news"}
SCORES = {
    "lac": bqcp.ConformalClassifier(score="lac"),
    "aps (default)": bqcp.ConformalClassifier(),
    "aps, randomized": bqcp.ConformalClassifier(randomized=True),
    "aps, randomized, may be empty": bqcp.ConformalClassifier(randomized=True, allow_empty=True),
    "aps_inclusive": bqcp.ConformalClassifier(score="aps_inclusive"),
    "aps_inclusive, may be empty": bqcp.ConformalClassifier(
        score="aps_inclusive", allow_empty=True
    ),
    "raps": bqcp.ConformalClassifier(score="raps"),
    "raps, randomized": bqcp.ConformalClassifier(score="raps", randomized=True),
}


def resplit(run: Run, stem: str) -> pd.DataFrame:
    X, y = (np.load(fetch(f"{stem}_test_set_{part}.npy")) for part in ("pyx", "original_labels"))
    result = run.compare(SCORES, bqcp.Resplits(X, y, n=N), ALPHAS, trials=run.size(100, 2))
    law: Any = bqcp.Posterior(np.arange(N)).coverage
    bounds = {alpha: bqcp.PredictiveLaw(law(alpha), len(y) - N).ppf(0.05) for alpha in ALPHAS}
    below = result.trials.coverage < result.trials.alpha.map(bounds)
    shares = below.to_numpy().reshape(len(result.table), -1)
    table = result.table[["alpha", "method", "coverage", "coverage_se", "size", "size_se"]].assign(
        below_bound=shares.mean(axis=1),
        below_bound_se=share_error(shares.mean(axis=1), shares.shape[1]),
    )
    same = table.groupby(["alpha", "coverage", "size"]).method.transform("size")
    table["method"] = table.method.where(same == 1, same.map("{} scores that agree".format))
    return table.drop_duplicates().sort_values("alpha", ascending=False, kind="stable")


def compute(run: Run) -> Tables:
    tables = {data: resplit(run, stem) for data, stem in DATA.items()}
    return {"summary": pd.concat(tables, names=["data"]).reset_index(level=0)}


def draw(tables: Tables) -> Figures:
    table = tables["summary"]
    heights = table.groupby("alpha", sort=False).method.nunique()
    figure, grid = panels(len(heights), 2, height=1.9, height_ratios=heights)
    bqcp.plots.comparison(table, ["coverage", "size"], by="data", axes=grid)
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"]
    first = table.query("data == 'CIFAR-10' and alpha == 0.1")
    default = first[first.method.str.contains("default|agree")].iloc[0]
    excess = table.coverage - (1 - table.alpha)
    return [
        Finding(
            "The default's CIFAR-10 sets average at most 1.1 labels at alpha 0.1",
            default["size"] <= 1.1,
            f"They hold {default['size']:.3f}, and cover {default.coverage:.1%}",
        ),
        Finding(
            "Mean coverage is at least 1 - alpha, within 3 standard errors",
            (excess >= -3 * table.coverage_se).all(),
            f"The smallest excess is {excess.min():+.4f}",
        ),
        Finding(
            "At most 5% of splits fall below the bound, within 3 standard errors",
            (table.below_bound <= 0.05 + 3 * table.below_bound_se).all(),
            f"The largest share is {table.below_bound.max():.0%}",
        ),
    ]
