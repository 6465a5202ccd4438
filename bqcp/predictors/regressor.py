"""Prediction intervals."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bqcp.inputs.arrays import Floats, Seed, as_vector, require_same_length, row_blocks
from bqcp.inputs.columns import column_names, in_known_order
from bqcp.predictors.base import ConformalPredictor
from bqcp.predictors.models import predictions_of
from bqcp.scores.regression import as_score, covering_scores

if TYPE_CHECKING:
    import pandas as pd


class ConformalRegressor(ConformalPredictor):
    """Intervals around a fitted model's predictions.

    Parameters
    ----------
    model : fitted object with `predict`, function, pair of those, or None
        A pair gives the two columns that "normalized" and "cqr" need. With None, X is the
        predictions: (n,) points, (n, 2) point and scale, or (n, 2) lower and upper quantile.
    score : {"absolute", "normalized", "cqr"} or `RegressionScore`
    weighting : `Groups`, `DensityRatio`, `GeoKernel`, `Decay`, function, or None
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

    def __init__(
        self,
        model: Any = None,
        score: Any = "absolute",
        weighting: Any = None,
        law: str = "guarded",
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.score = score
        self.weighting = weighting
        self.law = law
        self.random_state = random_state
        self.n_jobs = n_jobs

    def calibrate(self, X: Any, y: Any, context: Any = None) -> Self:
        """Score rows that the model was not trained on. This replaces any earlier calibration."""
        output = self._output(X)
        self._calibrate(self._scores(as_score(self.score).read(output), y), X, context)
        self._columns = column_names(output)
        return self

    def conformity_scores(self, X: Any, y: Any) -> Floats:
        """The score of each observed `y`. If it is at most the threshold, the interval holds y."""
        return self._scores(self._predictions(X), y)

    def predict(self, X: Any) -> Floats:
        """The point predictions; for "cqr", midway between the quantiles."""
        return as_score(self.score).point(self._predictions(X)).copy()

    def predict_interval(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> Floats:
        """Closed intervals, (m, 2), with a last axis for several alphas.

        Coverage is at least 1 - alpha on average over calibration sets or, with `confidence`, for
        this calibration set with that probability. Too few rows give the whole line and a warning.
        """
        predictions = self._predictions(X)
        thresholds = self._answers(X, len(predictions), alpha, confidence, context)["threshold"]
        return self._intervals(predictions, thresholds).reshape(-1, 2, *np.shape(alpha))

    def predict_frame(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> "pd.DataFrame":
        """A row for each prediction and alpha: its interval, and what the posterior says of it.

        The columns are prediction, lower, upper, alpha, confidence, threshold, n_eff, bandwidth,
        threshold_std, p_infinite, coverage_mean, coverage_lower, fallback, kind and coverage_of.
        `coverage_lower` holds with probability `confidence`, or 0.95. Both coverage columns are
        averages over `coverage_of`: with a kernel, the neighbourhood and not the place.
        """
        predictions = self._predictions(X)
        answers = self._answers(X, len(predictions), alpha, confidence, context, diagnose=True)
        intervals = self._intervals(predictions, answers["threshold"])
        point = as_score(self.score).point(predictions)[:, None]
        own = {"prediction": point, "lower": intervals[:, 0], "upper": intervals[:, 1]}
        return self._frame(X, own, answers, alpha, confidence)

    def _output(self, X: Any) -> Any:
        if isinstance(self.model, tuple | list):
            columns = [predictions_of(one, "predict", X) for one in self.model]
            return np.column_stack([as_vector(column, "predictions") for column in columns])
        return predictions_of(self.model, "predict", X)

    def _predictions(self, X: Any) -> Floats:
        output = in_known_order(self._output(X), self._columns, "predictions")
        return as_score(self.score).read(output)

    def _scores(self, predictions: Floats, y: Any) -> Floats:
        score, y = as_score(self.score), as_vector(y, "y")
        require_same_length(X=predictions, y=y)
        scores = np.empty(len(y))
        for rows in row_blocks(len(y), cells=2**14):
            scores[rows] = covering_scores(score, predictions[rows], y[rows])
        return scores

    def _intervals(self, predictions: Floats, thresholds: Floats) -> Floats:
        score, levels = as_score(self.score), thresholds.shape[1]
        thresholds = np.broadcast_to(thresholds, (len(predictions), levels))
        intervals = np.empty((len(predictions), 2, levels))
        for rows in row_blocks(len(predictions), cells=2**14):
            for level in range(levels):
                ends = score.interval(predictions[rows], thresholds[rows, level])
                intervals[rows, 0, level], intervals[rows, 1, level] = ends
        return intervals
