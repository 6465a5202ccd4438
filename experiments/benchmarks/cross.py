"""Cross-conformal prediction around a cheap model, fits included, beside MAPIE."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from mapie.classification import CrossConformalClassifier
from mapie.regression import CrossConformalRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB

import bqcp
from experiments.benchmarks.harness import Case, Size, pick

FOLDS = KFold(10, shuffle=True, random_state=0)
MOST_PEER_ROWS = 5000
"""MAPIE holds a value for each pair of a test row and a training row."""


def cases(size: Size) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    rows, tests = pick(size, (500, 500), (5000, 5000), (5000, 1_000_000))
    X, new = rng.normal(size=(rows, 10)), rng.normal(size=(tests, 10))
    y = X[:, 0] + np.exp(X[:, 1] / 2) * rng.normal(size=rows)
    labels = (X[:, :5] + rng.normal(size=(rows, 5))).argmax(axis=1)
    some = new[:MOST_PEER_ROWS]

    def intervals(score: str, method: Any) -> Any:
        reg = bqcp.CrossConformalRegressor(LinearRegression(), FOLDS, score, method)
        return reg.fit(X, y).predict_interval(new)

    def mapie_intervals() -> Any:
        peer = CrossConformalRegressor(LinearRegression(), 0.9, cv=FOLDS)
        return peer.fit_conformalize(X, y).predict_interval(some)

    def sets() -> Any:
        clf = bqcp.CrossConformalClassifier(GaussianNB(), FOLDS, "lac", "plus")
        return clf.fit(X, labels).predict_set(new)

    def mapie_sets() -> Any:
        peer = CrossConformalClassifier(GaussianNB(), 0.9, "lac", cv=FOLDS)
        return peer.fit_conformalize(X, labels).predict_set(some, agg_scores="crossval")

    def forest() -> Any:
        return ExtraTreesRegressor(min_samples_leaf=8).fit(X, y).predict(new)

    data, share = f"{rows:,} rows, 10 folds, {tests:,} test rows", len(some) / tests
    plus = partial(intervals, "absolute", "plus")
    yield Case("CV+", data, plus, "MAPIE", mapie_intervals, share)
    yield Case("cross-conformal sets", data, sets, "MAPIE", mapie_sets, share)
    adaptive = partial(intervals, "adaptive", "pooled")
    yield Case("pooled, adaptive", data, adaptive, "one scikit-learn forest", forest)
