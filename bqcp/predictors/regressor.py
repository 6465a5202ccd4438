"""Prediction intervals."""

from typing import Any

import numpy as np

from bqcp.calibration.evidence import Scores
from bqcp.calibration.question import Columns
from bqcp.inputs.arrays import Bools, Floats, Seed, as_vector, require_same_length
from bqcp.inputs.columns import column_names, in_known_order
from bqcp.predictors.base import Predictor
from bqcp.predictors.models import predictions_of
from bqcp.scores.intervals import covering_scores, intervals_at
from bqcp.scores.regression import as_score


class ConformalRegressor(Predictor):
    """Intervals around a fitted model's predictions.

    Parameters
    ----------
    model : fitted object with `predict`, function, pair of those, or None
        A pair gives the two columns that "normalized" and "cqr" need. With None, X is the
        predictions: (n,) points, (n, 2) point and scale, or (n, 2) lower and upper quantile.
    score : {"absolute", "normalized", "cqr"} or `RegressionScore`
    weighting : `Groups`, `DensityRatio`, `GeoKernel`, `Decay`, function, `Weighting`, or None
    law : {"guarded", "kish", "scaled"}
        The law of the gap masses under unequal weights; see `Posterior`.
    random_state : int, Generator or None
        Seeds a randomized kernel.
    n_jobs : int, optional
        joblib's workers for large weighted predictions. Results do not depend on it.

    Examples
    --------
    >>> reg = ConformalRegressor().calibrate(np.zeros(200), np.arange(1, 201))
    >>> reg.predict_interval([1000.0], alpha=0.1).tolist()
    [[819.0, 1181.0]]
    >>> reg.predict_interval([1000.0], alpha=0.1, confidence=0.95).tolist()
    [[812.0, 1188.0]]
    """

    measure = "width"
    columns_: list[str] | None = None
    """The names of the predictions' columns at calibration, if they had any."""

    def __init__(
        self,
        model: Any = None,
        score: Any = "absolute",
        weighting: Any = None,
        law: str = "guarded",
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(model, weighting, law, random_state, n_jobs)
        self.score = score

    def predict(self, X: Any) -> Floats:
        """The point predictions; for "cqr", midway between the quantiles."""
        return as_score(self.score).point(self.outputs(X)).copy()

    def predict_interval(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> Floats:
        """Closed intervals, (m, 2), with a last axis for several alphas.

        Coverage is at least 1 - alpha on average over calibration sets or, with `confidence`, for
        this calibration set with that probability. Too few rows give the whole line and a warning.
        """
        return self.predict_set(X, alpha, confidence, context)

    # The predictor protocol

    def outputs(self, X: Any) -> Floats:
        return as_score(self.score).read(in_known_order(self._raw(X), self.columns_, "predictions"))

    def calibration_outputs(self, X: Any, y: Any) -> Floats:
        self.columns_ = column_names(raw := self._raw(X))
        return as_score(self.score).read(raw)

    def scores(self, outputs: Floats, y: Any) -> Floats:
        observed = as_vector(y, "y")
        require_same_length(X=outputs, y=observed)
        return covering_scores(as_score(self.score), outputs, observed)

    def evidence(self, outputs: Floats, y: Any) -> Scores:
        return Scores(self.scores(outputs, y), as_score(self.score).lowest)

    def sets(self, outputs: Floats, thresholds: Floats) -> Floats:
        return self.nested_sets(outputs, thresholds[:, None])[..., 0]

    def nested_sets(self, outputs: Floats, thresholds: Floats) -> Floats:
        return intervals_at(as_score(self.score), outputs, thresholds)

    def evaluate(self, sets: Floats, y: Any) -> Bools:
        observed = as_vector(y, "y")
        require_same_length(y=observed, intervals=sets)
        return (sets[:, 0] <= observed) & (observed <= sets[:, 1])

    def sizes(self, sets: Floats) -> Floats:
        return sets[:, 1] - sets[:, 0]

    def point_predictions(self, outputs: Floats) -> Floats:
        return as_score(self.score).point(outputs)

    def columns(self, outputs: Floats, sets: Floats) -> Columns:
        point = as_score(self.score).point(outputs)
        return {"prediction": point, "lower": sets[:, 0], "upper": sets[:, 1]}

    @property
    def threshold_measure(self) -> str:
        return as_score(self.score).measure

    def _raw(self, X: Any) -> Any:
        if isinstance(self.model, tuple | list):
            columns = [predictions_of(one, "predict", X) for one in self.model]
            return np.column_stack([as_vector(column, "predictions") for column in columns])
        return predictions_of(self.model, "predict", X)
