"""Coverage when the classes' shares change.

The population is the cross-validated probabilities for CIFAR-10's test set, from cleanlab's
label-errors. In the target, each class is r times as common as the next easier one. Each of 400
trials draws 2,000 balanced rows to calibrate and, for "estimated", 2,000 more and 2,000 unlabelled
target rows. The score is LAC, at alpha 0.05, and sets may be empty. Coverage of the target is
exact. "Failure" is the share of trials in which the rule with confidence 0.9 covers less than 95%.
"""

import numpy as np

import bqcp

from ..data import fetch
from ..drawing import legend_below, panels, target
from ..study import OWN, Array, Figures, Finding, Rng, Rows, Run, Source, Tables, means

SOURCE = Source(OWN)
ALPHA, CONFIDENCE = 0.05, 0.9


def trial(rng: Rng, p: Array, y: Array) -> Rows:
    calibration, source = rng.integers(len(y), size=(2, 2000))
    difficulty = np.bincount(y, p.argmax(axis=1) != y).argsort().argsort()
    for ratio in (1.0, 1.2, 1.5, 2.0):
        shares = ratio**difficulty
        weights = (shares / np.bincount(y))[y] / shares.sum()
        unlabelled = p[rng.choice(len(y), 2000, p=weights)]
        methods = {
            "no weights": None,
            "known shares": bqcp.LabelShift(shares),
            "estimated": bqcp.LabelShift.fit(p[source], y[source], unlabelled),
            "by class": bqcp.ByClass(),
        }
        for method, weighting in methods.items():
            clf = bqcp.ConformalClassifier(score="lac", allow_empty=True, weighting=weighting)
            clf.calibrate(p[calibration], y[calibration])
            usual, confident = (clf.predict_set(p, ALPHA, one) for one in (None, CONFIDENCE))
            yield {
                "r": ratio,
                "method": method,
                "coverage": weights @ clf.evaluate(usual, y),
                "size": weights @ usual.sum(axis=1),
                "failure": weights @ clf.evaluate(confident, y) < 1 - ALPHA,
            }


def compute(run: Run) -> Tables:
    data = [np.load(fetch(f"cifar10_test_set_{one}.npy")) for one in ("pyx", "original_labels")]
    trials = run.repeat(trial, run.size(400, 3), *data)
    return {"summary": means(trials, ["r", "method"], ["coverage", "size", "failure"])}


def draw(tables: Tables) -> Figures:
    figure, row = panels(1, 3)
    names = {
        "coverage": "coverage",
        "size": "mean set size",
        "failure": "failures at confidence 0.9",
    }
    for axes, (column, name) in zip(row, names.items(), strict=True):
        methods = tables["summary"].groupby("method", sort=False)
        for marker, (method, rows) in zip("os^D", methods, strict=True):
            style = {"fmt": f"-{marker}", "mfc": "none", "label": method}
            axes.errorbar(rows.r, rows[column], 2 * rows[f"{column}_se"], **style)
        axes.set(xlabel="skew, r", ylabel=name)
    target(row[0], 1 - ALPHA)
    target(row[2], 1 - CONFIDENCE)
    legend_below(figure, row[0])
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"]
    plain = table[table.method == "no weights"].coverage.min()
    return [
        Finding(
            f"Label shift with {shares} shares restores coverage",
            bool((rows.coverage >= 1 - ALPHA - 3 * rows.coverage_se).all()),
            f"It is at least {rows.coverage.min():.1%}, where no weights give {plain:.1%}; the "
            f"confidence rule fails at most {rows.failure.max():.1%} of the time",
        )
        for shares in ("known", "estimated")
        for rows in [table[table.method.str.startswith(shares)]]
    ]
