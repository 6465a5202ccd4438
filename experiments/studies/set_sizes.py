"""Coverage and set size of each classification score.

Cross-validated probabilities for CIFAR-10 and 20 Newsgroups, from cleanlab's label-errors, are
resplit 100 times into 1,000 calibration rows and the rest. Both models are right more than 90% of
the time, so at alpha 0.1 a set that may not be empty is the top label, and covers more than the
posterior mean ("stated"). "Below bound" is the share of splits whose held-out coverage is under
the 5% quantile that the posterior predicts for a test set of that size.
"""

from typing import Any

import numpy as np

import bqcp

from ..data import fetch
from ..drawing import legend_below, panels, target
from ..study import OWN, Array, Figures, Finding, Rng, Rows, Run, Source, Tables, means

SOURCE = Source(OWN)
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


def resplit(rng: Rng, data: str, probabilities: Array, labels: Array) -> Rows:
    calibration, test = np.split(rng.permutation(len(labels)), [1000])
    for score, classifier in SCORES.items():
        classifier.set_params(random_state=rng)
        classifier.calibrate(probabilities[calibration], labels[calibration])
        for alpha in (0.1, 0.02):
            sets = classifier.predict_set(probabilities[test], alpha)
            coverage = bqcp.coverage(labels[test], sets)
            law: Any = classifier.posterior().coverage(alpha)
            yield {
                "data": data,
                "alpha": alpha,
                "score": score,
                "coverage": coverage,
                "size": bqcp.mean_set_size(sets),
                "stated": law.mean(),
                "below_bound": coverage < bqcp.PredictiveLaw(law, len(test)).ppf(0.05),
            }


def compute(run: Run) -> Tables:
    cases = [
        (data, *(np.load(fetch(f"{stem}_test_set_{x}.npy")) for x in ("pyx", "original_labels")))
        for data, stem in DATA.items()
    ]
    trials = run.table(resplit, cases * run.size(100, 2))
    table = means(trials, ["data", "alpha", "score"], ["coverage", "size", "below_bound"])
    return {"summary": table.sort_values(["data", "alpha"], ascending=False, kind="stable")}


def draw(tables: Tables) -> Figures:
    figure, grid = panels(2, 2, height=2.0, sharey=True)
    for (left, right), (alpha, table) in zip(
        grid[::-1], tables["summary"].groupby("alpha"), strict=True
    ):
        for marker, (data, rows) in zip("os", table.groupby("data"), strict=True):
            for axes, column in ((left, "coverage"), (right, "size")):
                style = {"xerr": 2 * rows[f"{column}_se"], "fmt": marker, "mfc": "none"}
                axes.errorbar(rows[column], rows.score, label=data, **style)
        target(left, 1 - alpha, vertical=True)
        left.set(xlabel=rf"held-out coverage at $\alpha$ = {alpha}")
        left.yaxis.set_inverted(True)
        left.locator_params(axis="x", nbins=4)
        right.set(xlabel=rf"labels in a set at $\alpha$ = {alpha}")
    legend_below(figure, grid[0, 0])
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"]
    default = table.set_index(["data", "alpha", "score"]).loc["CIFAR-10", 0.1, "aps (default)"]
    return [
        Finding(
            "The default's CIFAR-10 sets average at most 1.1 labels at alpha 0.1",
            default["size"] <= 1.1,
            f"They hold {default['size']:.3f}, and cover {default.coverage:.1%}",
        ),
        Finding(
            "Mean coverage is at least what is stated, within 3 standard errors",
            (table.coverage >= table.stated - 3 * table.coverage_se).all(),
            f"The smallest excess is {(table.coverage - table.stated).min():+.4f}",
        ),
        Finding(
            "At most 5% of splits fall below the bound, within 3 standard errors",
            (table.below_bound <= 0.05 + 3 * table.below_bound_se).all(),
            f"The largest share is {table.below_bound.max():.0%}",
        ),
    ]
