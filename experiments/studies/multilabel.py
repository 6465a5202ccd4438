"""False-negative rate of multilabel sets.

The paper uses a model's scores on MS-COCO, which `--scores FILE` takes as an .npz with the arrays
`sgmd` and `labels`. Without it the data are 593 songs with 6 emotion labels (from the R package
mldr), scored by cross-validated logistic regression; the published columns are still MS-COCO's.
Each of 10,000 trials calibrates on 1,000 rows, or on half if that is fewer, at alpha 0.1.
"Held-out" is the paper's design: the risk is measured on the other rows, and carries their noise.
Under "true", rows are drawn with replacement and the risk over the whole pool is exact. Size is the
mean number of labels over the pool.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bqcp

from ..data import MissingData, read_r
from ..designs.risk_rules import draw_risks, exceedance
from ..drawing import legend_below, panels
from ..study import (
    SNELL,
    Array,
    Claim,
    Figures,
    Finding,
    Rng,
    Rows,
    Run,
    Source,
    Tables,
    histogram,
    share_error,
)

SOURCE = Source(SNELL, "on stand-in data")
ALPHA = 0.1
PUBLISHED = pd.DataFrame(
    {
        "rule": ["crc", "rcps", "hpd"],
        "published_rate": [0.4505, 0, 0.0543],
        "published_size": [2.92, 3.57, 3.04],
    }
)


def emotions() -> tuple[Array, Array]:
    X, labels = np.hsplit(read_r("emotions.rda")["emotions"]["dataset"].to_numpy()[:, :-2], [72])
    model = make_pipeline(StandardScaler(), OneVsRestClassifier(LogisticRegression(C=0.1)))
    folds = KFold(5, shuffle=True, random_state=0)
    return cross_val_predict(model, X, labels, cv=folds, method="predict_proba"), labels


def own_scores(path: Path) -> tuple[Array, Array]:
    try:
        with np.load(path) as arrays:
            return arrays["sgmd"], arrays["labels"]
    except (KeyError, TypeError, ValueError, EOFError) as error:
        raise MissingData(f"{path} is not an .npz with the arrays sgmd and labels.") from error


def calibrate(rng: Rng, design: str, scores: Array, labels: Array, trials: int) -> Rows:
    losses, n = bqcp.false_negative_loss(scores, labels), min(1000, len(labels) // 2)
    n_test = len(labels) - n if design == "held-out" else None
    checks = bqcp.simulate_risk(losses, n, ALPHA, 0.95, trials=trials, n_test=n_test, rng=rng)
    for rule, check in checks.items():
        size = np.sort(scores, axis=None).searchsorted(check.thresholds, "right") / len(labels)
        yield {"design": design, "rule": rule, "alpha": ALPHA, "risk": check.draws, "size": size}


def compute(run: Run) -> Tables:
    probabilities, labels = own_scores(run.scores) if run.scores else emotions()
    arguments = 1 - probabilities, labels, run.size(10_000, 50)
    trials = run.table(calibrate, [(design, *arguments) for design in ("held-out", "true")])
    summary = exceedance(trials, ["design", "rule"], "size")
    return {
        "summary": summary.merge(PUBLISHED.assign(design="held-out"), how="left"),
        "risks": histogram(trials, ["design", "rule"], "risk", 0.005),
    }


def draw(tables: Tables) -> Figures:
    figure, both = panels(1, 2)
    for axes, (design, risks) in zip(both, tables["risks"].groupby("design"), strict=True):
        draw_risks(axes, risks, ALPHA)
        axes.set(xlabel=f"{design} false-negative rate")
    legend_below(figure, both[0])
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"].set_index(["design", "rule"])
    rate, size = table.exceed_rate, table.mean_size["true"]
    return [
        Claim(
            "With `hpd`, true risk exceeds alpha in at most 5% of trials, within 3 standard errors",
            rate["true", "hpd"] <= 0.05 + 3 * share_error(0.05, table.trials.min()),
            f"It does in {rate['true', 'hpd']:.2%}, against {rate['true', 'crc']:.1%} for `crc`. "
            f"The held-out risk, with its noise, does in {rate['held-out', 'hpd']:.2%}",
        ),
        Claim(
            "The sets of `hpd` lie between those of `crc` and `rcps` in size",
            size.crc < size.hpd < size.rcps,
            f"They hold {size.hpd:.2f} labels, against {size.crc:.2f} and {size.rcps:.2f}",
        ),
    ]
