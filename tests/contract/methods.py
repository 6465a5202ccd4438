"""Every score, weighting and predictor, and one of each that is written from docs/extending.md."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression

import bqcp


class Root:
    def __call__(self, predictions, y):
        return abs(y - predictions) / np.sqrt(predictions)

    def interval(self, predictions, threshold):
        radius = threshold * np.sqrt(predictions)
        return predictions - radius, predictions + radius


def margin(probabilities):
    return probabilities.max(axis=1, keepdims=True) - probabilities


@dataclass(frozen=True)
class Triangle(bqcp.Weighting):
    reach: float = 0.8
    averages_over = "rows of similar x"
    assumes = "Errors change slowly with x."

    def weights(self, context, calibration_context):
        return np.maximum(1 - abs(context[:, None] - calibration_context) / self.reach, 0), 1.0


class Ball(bqcp.Predictor):
    """A disc around a point in the plane, in units that it learns from the predictions."""

    def __init__(self, power=2, weighting=None, law="guarded", n_jobs=None):
        self.power, self.weighting, self.law, self.n_jobs = power, weighting, law, n_jobs

    def calibration_outputs(self, X, y):
        self.units_ = np.ptp(X, axis=0).round()
        return self.outputs(X)

    def outputs(self, X):
        return np.asarray(X, dtype=float)

    def scores(self, outputs, y):
        return np.linalg.norm((y - outputs) / self.units_, self.power, axis=1)

    def sets(self, outputs, thresholds):
        return np.column_stack([outputs, np.broadcast_to(thresholds, len(outputs))])

    def evaluate(self, sets, y):
        return self.scores(sets[:, :2], y) <= sets[:, 2]


def points(rng, n):
    X = 5 + rng.random(n)
    return X, X + rng.normal(size=n)


def pairs(rng, n):
    return rng.random((n, 2)) + 0.1, rng.normal(size=n)


def plane(rng, n):
    X = rng.random((n, 2))
    return X, X + rng.normal(size=(n, 2))


def classes(rng, n):
    X = rng.dirichlet([1, 1, 1], n)
    return X, rng.multinomial(1, X).argmax(axis=1)


def tags(rng, n):
    X = rng.beta(0.7, 0.7, (n, 4))
    return X, rng.random((n, 4)) < X


def fitted_metric(**options):
    smoother = bqcp.MetricForest(10)
    X, y = points(np.random.default_rng(0), 60)
    return bqcp.MetricConformal(smoother=smoother, **options).fit(X, y)


def regressor(score, draw=points, **options):
    return partial(bqcp.ConformalRegressor, score=score, **options), draw


def classifier(score, **options):
    return partial(bqcp.ConformalClassifier, score=score, **options), classes


def cross_regressor(score, method):
    return partial(bqcp.CrossConformalRegressor, LinearRegression(), 3, score, method), pairs


def cross_classifier(method):
    return partial(bqcp.CrossConformalClassifier, LogisticRegression(), 3, "aps", method), classes


PREDICTORS = {
    "absolute": regressor("absolute"),
    "normalized": regressor("normalized", pairs),
    "cqr": regressor("cqr", pairs),
    "relative": regressor("relative"),
    "log": regressor("log"),
    "adaptive": regressor("adaptive", pairs),
    "upper bound": regressor("absolute", side="upper", bounds=(0, None)),
    "lower bound": regressor("absolute", side="lower"),
    "equal tails": regressor("absolute", side="equal_tails"),
    "box": regressor("absolute", plane),
    "pooled regressor": cross_regressor("adaptive", "pooled"),
    "CV+": cross_regressor("absolute", "plus"),
    "pooled classifier": cross_classifier("pooled"),
    "cross-conformal sets": cross_classifier("plus"),
    "own interval score": regressor(Root()),
    **{name: classifier(name) for name in ("lac", "aps", "aps_inclusive", "raps", "top_k")},
    "randomized aps": classifier("aps", randomized=True),
    "own class score": classifier(margin),
    "multilabel": (bqcp.ConformalMultilabel, tags),
    "metric": (fitted_metric, points),
    "own predictor": (Ball, plane),
}
"""How to make each from its weighting and law, and how to draw rows for it."""


def halves(x):
    return x > 0.5


WEIGHTINGS = {
    "none": (None, lambda x: None),
    "groups": (bqcp.Groups(), halves),
    "by class": (bqcp.ByClass(), lambda x: None),
    "pooled classes": (bqcp.ByClass(pool=70), lambda x: None),
    "label shift": (bqcp.LabelShift([1, 2, 3]), lambda x: None),
    "ratio": (bqcp.DensityRatio(np.exp, target=np.linspace(0, 1, 500)), np.asarray),
    "bounded ratio": (bqcp.DensityRatio(np.exp, bound=3), np.asarray),
    "decay": (bqcp.Decay(2), np.asarray),
    "adaptive kernel": (bqcp.GeoKernel(), lambda x: np.column_stack([x, 7 * x % 1])),
    "fixed kernel": (bqcp.GeoKernel(0.5), np.asarray),
    "randomized kernel": (bqcp.GeoKernel(0.5, randomized=True), np.asarray),
    "product": (
        [bqcp.Groups(), bqcp.Decay(2)],
        lambda x: [halves(x).astype(str).astype(object), x],
    ),
    "function": (np.equal.outer, halves),
    "own weighting": (Triangle(), np.asarray),
}
"""Each, and its context from a uniform number for each row."""

CODE = {
    "own interval score": {"score": Root()},
    "own class score": {"score": margin},
    "ratio": {"ratio": np.exp},
    "bounded ratio": {"ratio": np.exp},
    "function": {"weighting": np.equal.outer},
}
"""What `load` must be given."""
BY_LABEL = ("by class", "pooled classes", "label shift")
