"""Unweighted and Mondrian prediction: calibrate plus predict, beside MAPIE and crepes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import crepes
import numpy as np
from mapie.classification import SplitConformalClassifier
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin

import bqcp
from experiments.benchmarks.harness import Case, Size, pick


class Precomputed(ClassifierMixin, BaseEstimator):
    """A fitted model whose input is its probabilities, since MAPIE needs a model."""

    def fit(self, X: Any, y: Any) -> "Precomputed":
        self.classes_, self.n_features_in_ = np.arange(X.shape[1]), X.shape[1]
        return self

    def predict_proba(self, X: Any) -> Any:
        return X

    def predict(self, X: Any) -> Any:
        return X.argmax(axis=1)


def cases(size: Size) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    yield from sets(*pick(size, (1000, 10), (10_000, 1000), (100_000, 1000)), rng)
    if size == "usual":
        yield from sets(1_000_000, 3, rng)
    yield from intervals(pick(size, 1000, 1_000_000, 10_000_000), rng)


def sets(rows: int, classes: int, rng: np.random.Generator) -> Iterator[Case]:
    p, new = special.softmax(3 * rng.normal(size=(2, rows, classes)), axis=-1)
    y = (p.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1).clip(max=classes - 1)
    y[:classes] = np.arange(classes)  # MAPIE needs every class in the calibration set
    model = Precomputed().fit(p, y)

    def ours(score: str) -> Any:
        return bqcp.ConformalClassifier(model, score).calibrate(p, y).predict_set(new)

    def mapie(score: str) -> Any:
        peer = SplitConformalClassifier(model, 0.9, conformity_score=score, random_state=0)
        return peer.conformalize(p, y).predict_set(new)

    for score in ("lac", "aps", "raps"):
        yield Case(
            f"{score.upper()} sets",
            f"{rows:,} x {classes:,}",
            partial(ours, score),
            "MAPIE",
            partial(mapie, score),
        )


def intervals(rows: int, rng: np.random.Generator) -> Iterator[Case]:
    f, new, noise = rng.normal(size=(3, rows))
    y, count = f + noise, min(1000, rows // 100)
    groups, new_groups = rng.integers(count, size=(2, rows))
    yield Case(
        "intervals",
        f"{rows:,} rows",
        lambda: bqcp.ConformalRegressor().calibrate(f, y).predict_interval(new),
        "crepes",
        lambda: crepes.ConformalRegressor().fit(y - f).predict_int(new, confidence=0.9),
    )
    mondrian = bqcp.ConformalRegressor(weighting=bqcp.Groups())

    def ours(old: Any, later: Any) -> Any:
        return mondrian.calibrate(f, y, old).predict_interval(new, context=later)

    def peer() -> Any:
        fitted = crepes.ConformalRegressor().fit(y - f, bins=groups)
        return fitted.predict_int(new, bins=new_groups, confidence=0.9)

    data = f"{rows:,} rows, {count:,} groups"
    names = np.array([f"shop {group}" for group in range(count)])
    for feature, labels, against in (
        ("intervals by group", (groups, new_groups), "crepes"),
        (
            "intervals by group, text labels",
            (names[groups], names[new_groups]),
            "crepes, on numbers",
        ),
    ):
        yield Case(feature, data, partial(ours, *labels), against, peer)
