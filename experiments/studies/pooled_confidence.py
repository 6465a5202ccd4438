"""Whether the confidence of pooled cross-conformal intervals holds, which no theorem says.

Each trial draws n rows with three uniform features, a curved mean and normal noise that grows with
one feature, and fits `CrossConformalRegressor` with five folds. It asks for 90% coverage with
confidence 0.9, so at most 10% of trials should cover less. True coverage is the noise's exact
probability, averaged over 1,024 Sobol points. Least squares is stable, a fully grown tree is not,
and five neighbours lie between. "Mean coverage" is that of the mean rule.
"""

import numpy as np
from scipy import special
from scipy.stats import qmc
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import bqcp

from ..drawing import legend_below, panels, target
from ..study import OWN, Array, Figures, Finding, Rng, Rows, Run, Source, Tables, means, share_error

SOURCE = Source(OWN)
MODELS = {
    "least squares": LinearRegression(),
    "5 neighbours": KNeighborsRegressor(),
    "tree": DecisionTreeRegressor(random_state=0),
}
TRIALS = {"absolute": 250, "adaptive": 100}


def truth(X: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation."""
    return 2 * X[:, 0] + np.sin(5 * X[:, 1]), 0.2 + X[:, 2]


def trial(rng: Rng, score: str, model: str, n: int) -> Rows:
    X, new = rng.random((n, 3)), qmc.Sobol(3, rng=rng).random(1024)
    reg = bqcp.CrossConformalRegressor(MODELS[model], conformity_score=score)
    reg.fit(X, rng.normal(*truth(X)))
    (mean, spread), outputs = truth(new), reg.outputs(new)
    usual, confident = (
        np.diff(special.ndtr((reg.sets(outputs, np.array([one])).T - mean) / spread), axis=0).mean()
        for one in (reg.threshold(0.1), reg.threshold(0.1, 0.9))
    )
    yield {
        "score": score,
        "model": model,
        "n": n,
        "mean_coverage": usual,
        "failures": confident < 0.9,
    }


def compute(run: Run) -> Tables:
    cases = [
        (score, model, n)
        for score, trials in TRIALS.items()
        for model in MODELS
        for n in run.size((50, 300, 2000), (50,))
        for _ in range(run.size(trials, 2))
    ]
    table = means(run.table(trial, cases), ["score", "model", "n"], ["mean_coverage", "failures"])
    return {"summary": table}


def draw(tables: Tables) -> Figures:
    figure, row = panels(1, 2, sharey=True)
    for axes, (score, table) in zip(row, tables["summary"].groupby("score"), strict=True):
        for place, (model, rows) in enumerate(table.groupby("model", sort=False)):
            sizes = rows.n * 1.06 ** (place - 1)
            axes.errorbar(sizes, rows.failures, 2 * rows.failures_se, fmt="o-", label=model)
        target(axes, 0.1)
        axes.set(title=f'"{score}"', xscale="log", xlabel="rows")
    row[0].set(ylabel="share under 90%")
    legend_below(figure, row[0])
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"]
    allowed = 0.1 + 2 * share_error(0.1, table.score.map(TRIALS))
    worst = table.loc[table.failures.idxmax()]
    return [
        Finding(
            "In every cell at most 10% of trials cover too little, within two standard errors",
            (table.failures <= allowed).all(),
            f'The most is {worst.failures:.1%}, for {worst.model} under "{worst.score}" with '
            f"{worst.n:,} rows",
        ),
        Finding(
            "The mean rule covers at least 0.895 in every cell",
            table.mean_coverage.min() >= 0.895,
            f"The lowest is {table.mean_coverage.min():.3f}",
        ),
    ]
