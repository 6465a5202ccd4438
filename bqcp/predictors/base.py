"""The predictor protocol, and the one path from a model's outputs to sets."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bqcp.calibration.question import Columns, Question
from bqcp.inputs.arrays import Floats
from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import InputError
from bqcp.posterior.levels import as_confidence
from bqcp.predictors.calibrated import Calibrated
from bqcp.predictors.frames import as_objects, prediction_frame
from bqcp.predictors.p_values import p_values_of

if TYPE_CHECKING:
    import pandas as pd

    from bqcp.reporting.report import Report


class Predictor(Calibrated):
    """A model and a score around a `Calibration`.

    A subclass writes four methods: `outputs`, `scores`, `sets` and `evaluate`. Weightings, frames,
    reports, saving and online service then work. Its constructor stores each argument under its
    own name, and what it learns goes into attributes whose names end in an underscore.

    >>> class UpperBound(Predictor):
    ...     def outputs(self, X):
    ...         return np.asarray(X, dtype=float)
    ...     def scores(self, outputs, y):
    ...         return y - outputs
    ...     def sets(self, outputs, thresholds):
    ...         return outputs + thresholds
    ...     def evaluate(self, sets, y):
    ...         return y <= sets
    >>> UpperBound().calibrate(np.zeros(200), np.arange(1, 201)).predict_set([1000])
    array([1181.])
    """

    measure = "size"
    """What `sizes` measures."""
    most_measured: int | None = None
    """If sizes are slow to measure: on how many rows a report does so."""

    # The protocol, after `outputs` and `scores`

    @abstractmethod
    def sets(self, outputs: NDArray[Any], thresholds: Floats) -> NDArray[Any]:
        """For each row, every y whose score is at most its threshold, which may be +inf.

        `thresholds` is (m,), or (1,) for all rows. Under a weighting by label it has K columns.
        """

    @abstractmethod
    def evaluate(self, sets: NDArray[Any], y: Any) -> NDArray[Any]:
        """Whether each row's set holds its y; or, if `scores` gives losses, its loss."""

    # What a subclass may add

    def sizes(self, sets: NDArray[Any]) -> NDArray[Any] | None:
        """The size of each set, if sets have one."""
        return None

    def columns(self, outputs: NDArray[Any], sets: NDArray[Any]) -> Columns:
        """The leading columns of `predict_frame`, each (m,)."""
        sizes = self.sizes(sets)
        return {"set": as_objects(sets)} | ({} if sizes is None else {"size": sizes})

    def nested_sets(self, outputs: NDArray[Any], thresholds: Floats) -> NDArray[Any]:
        """`sets` for thresholds that have a last axis of alphas, as the result then has."""
        sets = [np.asarray(self.sets(outputs, one)) for one in np.moveaxis(thresholds, -1, 0)]
        return sets[0][..., None] if len(sets) == 1 else np.stack(sets, axis=-1)

    def class_scores(self, outputs: NDArray[Any]) -> Floats:
        """If y is one of K classes: the score of each, (m, K)."""
        raise InputError(
            f"A {type(self).__name__} has no classes to give p-values for.", "Pass y.", field="y"
        )

    @property
    def threshold_measure(self) -> str:
        """What twice a threshold is, such as "width"; or "threshold" if it is nothing more."""
        return "threshold"

    # Questions

    @property
    def coverage_of(self) -> str:
        """Which rows a prediction's coverage or risk is an average over, in words."""
        return self.calibration.weighting.averages_over

    def conformity_scores(self, X: Any, y: Any) -> Any:
        """The score of each row's `y`. If that is at most the threshold, the set holds it."""
        require_aligned(X=X, y=y)
        return self.scores(self.outputs(X), y)

    def p_values(
        self, X: Any, y: Any = None, confidence: float | None = None, context: Any = None
    ) -> Floats:
        """How usual each row's `y` is, (m,); for a classifier without `y`, each class, (m, K).

        A true y has a p-value of at most alpha with probability at most alpha: on average over
        calibration sets or, with `confidence`, for this one and every alpha, with that probability.
        Like coverage, that is approximate where the posterior's `kind` is.
        """
        require_aligned(X=X, y=y, context=context)
        return p_values_of(self, X, y, as_confidence(confidence), context)

    def predict_set(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> NDArray[Any]:
        """Each row's set, with a last axis for several alphas.

        Coverage is at least 1 - alpha, or risk at most alpha, on average over calibration sets or,
        with `confidence`, for this calibration set with that probability. Too few calibration rows
        give sets that rule nothing out, and a warning. Under `ByClass`, `alpha` may map each class
        to its own.
        """
        sets = self._predicted(self.question(alpha, confidence), X, context)[1]
        return sets if np.ndim(alpha) else sets[..., 0]

    def predict_frame(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> "pd.DataFrame":
        """A row for each prediction and alpha: its set, and what the posterior says of it.

        After the predictor's own `columns` come alpha, confidence, threshold, n_eff, bandwidth,
        threshold_std, p_infinite, coverage_mean, coverage_lower, fallback, kind and coverage_of.
        `coverage_lower` holds with probability `confidence`, or 0.95. Risk has risk_mean,
        risk_upper and risk_of instead, and no ideal threshold. Under `ByClass`, each column shows
        the worst class.
        """
        question = self.question(alpha, confidence, diagnose=True)
        outputs, sets, answers = self._predicted(question, X, context)
        own = [self.columns(outputs, one) for one in np.moveaxis(sets, -1, 0)]
        return prediction_frame(X, own, answers, question, self.calibration)

    def report(
        self,
        X: Any = None,
        y: Any = None,
        alpha: float = 0.1,
        confidence: float = 0.95,
        context: Any = None,
        *,
        margin: float | None = None,
        units: Any = None,
        slices: Any = None,
        calibration_slices: Any = None,
    ) -> "Report":
        """What this calibration set supports, to print, show or save.

        Test rows `X` give the price of confidence in width or set size and, with `y`, realized
        coverage or risk. `margin` asks how many points would keep that so close to its target.
        `units` is as for `calibrate`, but for the test rows.

        The weakest slices are sought among the features in X, if there is a model. `slices` may
        name some of those, or be a table of other columns with a row for each test row.
        `calibration_slices` is the same table for the calibration rows.
        """
        from bqcp.reporting.report import report_on_predictor

        rows = {"X": X, "y": y, "context": context, "units": units}
        features = {"slices": slices, "calibration_slices": calibration_slices}
        return report_on_predictor(self, alpha, confidence, margin, **rows, **features)

    def _predicted(
        self, question: Question, X: Any, context: Any
    ) -> tuple[NDArray[Any], NDArray[Any], Columns]:
        outputs = self.outputs(X)
        answers = self._answers_for(question, X, len(outputs), context)
        return outputs, self.nested_sets(outputs, answers["threshold"]), answers
