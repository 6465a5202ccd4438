"""Multilabel sets and masks whose risk of missing true labels is controlled."""

from collections.abc import Iterator
from itertools import compress
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Bools, Floats, Seed, as_floats, require, require_fits, row_blocks
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import as_labels, listed
from bqcp.posterior.risk.posterior import RiskPosterior
from bqcp.predictors.classes import in_class_order
from bqcp.predictors.estimator import Estimator
from bqcp.predictors.models import predictions_of
from bqcp.predictors.weighted_losses import WeightedLosses
from bqcp.scores.losses import LABEL_LOSSES, StepLosses, as_indicators

if TYPE_CHECKING:
    from bqcp.reporting.report import Report


class ConformalMultilabel(Estimator):
    """The labels, or the pixels, whose score 1 - p is at most a calibrated threshold.

    Parameters
    ----------
    model : fitted object with `predict_proba`, function, or None
        It gives each label's own probability: (n, K), scikit-learn's list of K arrays (n, 2), or
        masks (n, H, W, ...). With None, X is those probabilities.
    loss : {"false_negative_rate", "count", "miscoverage"}
        The share of a row's true labels that are missed, their number, or 1 if any is. A row
        without true labels has loss 0, and counts towards the average.
    classes : sequence, optional
        The name of each column. By default a data frame's column names, or 0 to K - 1.
    weighting : `Groups`, `DensityRatio`, `GeoKernel`, `Decay`, function, or None
        An adaptive kernel has no fallback here: an infinite threshold gives every label.
    law, random_state
        As for `ConformalRegressor`.

    Attributes
    ----------
    losses_ : `StepLosses`
    classes_ : (K,), or None for masks

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> p = rng.beta(0.4, 0.8, (500, 3))
    >>> tagger = ConformalMultilabel(classes=["sea", "sky", "sand"])
    >>> tagger = tagger.calibrate(p, rng.random(p.shape) < p)
    >>> tagger.predict_labels([[0.9, 0.4, 0.02]], alpha=0.1, confidence=0.95)
    [['sea', 'sky']]
    """

    losses_: StepLosses
    classes_: NDArray[Any] | None
    _weighted: WeightedLosses

    def __init__(
        self,
        model: Any = None,
        loss: str = "false_negative_rate",
        classes: Any = None,
        weighting: Any = None,
        law: str = "guarded",
        random_state: Seed = 0,
    ) -> None:
        self.model = model
        self.loss = loss
        self.classes = classes
        self.weighting = weighting
        self.law = law
        self.random_state = random_state

    def calibrate(self, X: Any, y: Any, context: Any = None) -> Self:
        """Take rows that the model was not trained on. `y` is 0 or 1 for each label or pixel."""
        if self.loss not in LABEL_LOSSES:
            raise InputError(
                f"loss must be one of {listed(list(LABEL_LOSSES))}, not {self.loss!r}.",
                field="loss",
            )
        output = self._output(X)
        classes = _infer_classes(self.classes, output, y)
        table = _by_name(output, classes)
        true = as_indicators(_by_name(y, classes) if hasattr(y, "columns") else y, "y", table.shape)
        true = true.reshape(len(true), -1)
        points = np.concatenate(
            [1 - p[true[rows]].astype(np.float64) for rows, p in _blocks(table)]
        )
        losses = LABEL_LOSSES[self.loss](points, np.count_nonzero(true, axis=1), true.shape[1])
        weighted = WeightedLosses(losses, self.weighting, self.law, self.random_state)
        self._weighted = weighted.calibrate(X, context)
        self.losses_, self.classes_ = losses, classes
        return self

    def predict_set(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> Bools:
        """Membership, in the shape of the probabilities, with a last axis for several alphas.

        The expected loss is at most alpha on average over calibration sets or, with `confidence`,
        for this calibration set with that probability. Too few rows give every label and a warning.
        """
        weighted = self._calibrated()
        table = _by_name(self._output(X), self.classes_)
        if self.loss == "count" and table[0].size > self.losses_.bound:
            raise InputError(
                f"Masks of shape {table.shape[1:]} are larger than those calibrated on, so their "
                "count has another bound.",
                "Use masks of one size.",
            )
        thresholds = weighted.thresholds(X, len(table), alpha, confidence, context)
        require_fits(table.size * thresholds.shape[1], "The sets", "Predict fewer rows at a time.")
        sets = np.empty((len(table), table[0].size, thresholds.shape[1]), dtype=bool)
        for rows, p in _blocks(table):
            scores = np.subtract(1, p, dtype=np.float64)
            for level, column in enumerate(
                (thresholds[rows] if len(thresholds) > 1 else thresholds).T
            ):
                np.less_equal(scores, column[:, None], out=sets[rows, :, level])
        return sets.reshape(table.shape + np.shape(alpha))

    def predict_labels(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> list[list[Any]]:
        """Each row's set as a list of labels; for several alphas, a list of those."""
        self._calibrated()
        if self.classes_ is None:
            raise InputError("The pixels of masks have no names.", "Use predict_set.")
        sets, names = self.predict_set(X, alpha, confidence, context), self.classes_.tolist()
        if sets.ndim == 2:
            return [list(compress(names, row)) for row in sets.tolist()]
        return [[list(compress(names, one)) for one in row] for row in sets.swapaxes(1, 2).tolist()]

    def threshold(
        self, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> Any:
        """The largest 1 - p that is in a set, in the shape of ``posterior(context)``."""
        if context is None:
            return self.posterior(None, confidence).threshold(alpha, confidence)
        thresholds = self._calibrated().thresholds(None, None, alpha, confidence, context)
        return thresholds.reshape(len(thresholds), *np.shape(alpha))

    def posterior(self, context: Any = None, confidence: float | None = None) -> RiskPosterior:
        """The posterior behind the thresholds, as in `ConformalRegressor.posterior`."""
        return self._calibrated().posterior(context, confidence)

    def loss_of(self, sets: Any, y: Any) -> Floats:
        """Each row's loss, for `sets` from `predict_set` and the true labels `y`."""
        self._calibrated()
        missing = ~as_indicators(sets, "sets", np.shape(sets))
        given = _by_name(y, self.classes_) if hasattr(y, "columns") else y
        true = as_indicators(given, "y", missing.shape)
        # With a score of 1 for a missing label and 0 for the rest, the set is that of threshold 0.
        counts = np.count_nonzero(true.reshape(len(true), -1), axis=1)
        losses = LABEL_LOSSES[self.loss](missing[true].astype(np.float64), counts, true[0].size)
        return RiskPosterior(losses).losses(0.0)

    def report(
        self,
        X: Any = None,
        y: Any = None,
        alpha: float = 0.1,
        confidence: float = 0.95,
        context: Any = None,
        *,
        margin: float | None = None,
    ) -> "Report":
        """What this calibration set supports, as in `ConformalRegressor.report` but for risk."""
        from bqcp.reporting.findings.gather import of_predictor
        from bqcp.reporting.report import Report

        return Report(of_predictor(self, X, y, alpha, confidence, context, margin))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the calibration, without the model or any other code, for `bqcp.load`."""
        from bqcp.predictors import storage

        storage.save(self, path)

    def _calibrated(self) -> WeightedLosses:
        if not hasattr(self, "losses_"):
            raise InputError("This ConformalMultilabel is not calibrated.", "Call calibrate first.")
        return self._weighted

    def _output(self, X: Any) -> Any:
        output = predictions_of(self.model, "predict_proba", X)
        if not (isinstance(output, list) and hasattr(self.model, "classes_")):
            return output
        # scikit-learn gives a table for each label, with one column if training saw one value.
        pairs = zip(output, self.model.classes_, strict=True)
        return np.column_stack([table @ (np.asarray(values) == 1) for table, values in pairs])


def _infer_classes(given: Any, output: Any, y: Any) -> NDArray[Any] | None:
    if np.ndim(output) != 2:
        if given is not None:
            raise InputError(
                f"classes names the columns of (n, K), not of {np.shape(output)}.", field="classes"
            )
        return None
    choices = (given, getattr(output, "columns", None), getattr(y, "columns", None))
    names = next((list(one) for one in choices if one is not None), range(np.shape(output)[1]))
    return as_labels(names, "classes") if isinstance(names, list) else np.array(names)


def _by_name(values: Any, classes: NDArray[Any] | None) -> NDArray[Any]:
    """An array in its own numeric type: columns in the order of `classes`, or masks."""
    if classes is not None and len(classes) > 1 and np.ndim(values) == 2:
        return in_class_order(values, classes, None)
    table = np.asarray(values)
    if table.dtype.kind not in "fiub" or table.size == 0 or np.ma.is_masked(values):
        table = as_floats(values, "probabilities")
    if table.ndim < 3 if classes is None else table.shape[1:] != classes.shape:
        expected = "(n, K) or, for masks, (n, H, W)" if classes is None else f"(n, {len(classes)})"
        raise InputError(f"probabilities has shape {table.shape}, and must have {expected}.")
    return table


def _blocks(table: NDArray[Any]) -> Iterator[tuple[slice, Floats]]:
    """Checked rows, flattened, a few at a time."""
    for rows in row_blocks(len(table), table[0].size):
        p = table[rows].reshape(-1, table[0].size)
        if not (p.min() >= 0 and p.max() <= 1):
            seen = as_floats(table[: rows.stop], "probabilities")
            remedy = "Apply scipy.special.expit to logits, or divide percentages by 100."
            require((seen >= 0) & (seen <= 1), seen, "probabilities", "is not in [0, 1]", remedy)
        yield rows, p
