"""Multilabel sets and masks whose risk of missing true labels is controlled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bqcp.calibration.question import Columns
from bqcp.inputs.arrays import (
    Bools,
    Floats,
    Ints,
    Seed,
    as_numbers,
    require_fits,
)
from bqcp.inputs.errors import InputError
from bqcp.inputs.frames import as_frame
from bqcp.inputs.labels import label_sets, listed
from bqcp.posterior.masses.choice import LawChoice
from bqcp.posterior.risk.posterior import RiskPosterior
from bqcp.posterior.risk.step_losses import StepLosses
from bqcp.predictors.base import Predictor
from bqcp.predictors.frames import as_objects
from bqcp.predictors.models import class_outputs
from bqcp.scores.classes import as_classes, in_class_order
from bqcp.scores.losses import LABEL_LOSSES, as_indicators
from bqcp.scores.multilabel import label_blocks, one_column_each


class ConformalMultilabel(Predictor):
    """The labels, or the pixels, whose score 1 - p is at most a calibrated threshold.

    Parameters
    ----------
    model : fitted object with `predict_proba`, function, or None
        It gives each label's own probability: (n, K), scikit-learn's list of K arrays (n, 2), or
        masks (n, H, W, ...). With None, X is those probabilities.
    loss : {"false_negative_rate", "count", "miscoverage"}
        The share of a row's true labels that are missed, their number, or 1 if any is. A row
        without true labels has loss 0, and counts towards the average. If y is a masked array,
        only the labels that are not masked count.
    classes : sequence, optional
        The name of each column. By default a data frame's column names, or 0 to K - 1.
    weighting : `Groups`, `DensityRatio`, `GeoKernel`, `Decay`, function, or None
    law, random_state, n_jobs
        As for `ConformalRegressor`.
    logits : bool
        The model gives each label's log odds.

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

    measure = "set size"
    classes_: NDArray[Any] | None

    def __init__(
        self,
        model: Any = None,
        loss: str = "false_negative_rate",
        classes: Any = None,
        weighting: Any = None,
        law: LawChoice = "guarded",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        logits: bool = False,
    ) -> None:
        super().__init__(model, weighting, law, random_state, n_jobs)
        self.loss = loss
        self.classes = classes
        self.logits = logits

    @property
    def losses_(self) -> StepLosses:
        return self.calibration.evidence.steps

    def predict_labels(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> Any:
        """Each row's set as a list of labels; for several alphas, a list of those.

        `predict_set` gives the same as booleans, in the shape of the probabilities.
        """
        self.require_calibrated()
        if self.classes_ is None:
            raise InputError("The pixels of masks have no names.", "Use predict_set.")
        sets = np.atleast_3d(self.predict_set(X, alpha, confidence, context))
        return label_sets(sets, self.classes_).reshape(len(sets), *np.shape(alpha)).tolist()

    def loss_of(self, sets: Any, y: Any) -> Floats:
        """Each row's loss, for `sets` from `predict_set` and the true labels `y`."""
        self.require_calibrated()
        return self.evaluate(as_indicators(sets, "sets", np.shape(sets)), y)

    # The predictor protocol

    def outputs(self, X: Any) -> NDArray[Any]:
        bound = self.losses_.bound
        table = self._table(self._output(X))
        if self.loss == "count" and table[0].size > bound:
            raise InputError(
                f"Masks of shape {table.shape[1:]} are larger than those calibrated on, so their "
                "count has another bound.",
                "Use masks of one size.",
                field="X",
            )
        return table

    def calibration_outputs(self, X: Any, y: Any) -> NDArray[Any]:
        if self.loss not in LABEL_LOSSES:
            raise InputError(
                f"loss must be one of {listed(list(LABEL_LOSSES))}, not {self.loss!r}.",
                field="loss",
            )
        self.classes_ = _infer_classes(self.classes, output := self._output(X), y)
        return self._table(output)

    def scores(self, outputs: NDArray[Any], y: Any) -> StepLosses:
        true = self._true(y, outputs.shape)
        points = [1 - p[true[rows]].astype(np.float64) for rows, p in label_blocks(outputs)]
        return self._losses(np.concatenate(points), true)

    def sets(self, outputs: NDArray[Any], thresholds: Floats) -> Bools:
        require_fits(outputs.size, "The sets", "Predict fewer rows at a time.")
        sets = np.empty((len(outputs), outputs[0].size), dtype=bool)
        limits = np.broadcast_to(thresholds, len(outputs))[:, None]
        for rows, p in label_blocks(outputs):
            np.less_equal(np.subtract(1, p, dtype=np.float64), limits[rows], out=sets[rows])
        return sets.reshape(outputs.shape)

    def evaluate(self, sets: Bools, y: Any) -> Floats:
        # With a score of 1 for a missing label and 0 for the rest, the set is that of threshold 0.
        true = self._true(y, sets.shape)
        missing = ~sets.reshape(true.shape)[true]
        return RiskPosterior(self._losses(missing.astype(np.float64), true)).losses(0.0)

    def sizes(self, sets: Bools) -> Ints:
        return np.asarray(np.count_nonzero(sets.reshape(len(sets), -1), axis=1))

    def columns(self, outputs: NDArray[Any], sets: Bools) -> Columns:
        named = self.classes_
        cells = as_objects(sets) if named is None else label_sets(sets[..., None], named)[:, 0]
        return {"set": cells, "size": self.sizes(sets)}

    def _true(self, y: Any, shape: tuple[int, ...]) -> Bools:
        """The true labels of each row, flattened."""
        given = _by_name(y, self.classes_) if as_frame(y) is not None else y
        if np.ma.is_masked(given):  # a label that is not known cannot be missed
            given = np.ma.filled(given, 0)
        return as_indicators(given, "y", shape).reshape(shape[0], -1)

    def _losses(self, points: Floats, true: Bools) -> StepLosses:
        return LABEL_LOSSES[self.loss](points, np.count_nonzero(true, axis=1), true.shape[1])

    def _output(self, X: Any) -> Any:
        output = class_outputs(self.model, self.logits, X)
        if self.logits:
            return output
        return one_column_each(output, getattr(self.model, "classes_", None))

    def _table(self, output: Any) -> NDArray[Any]:
        table = _by_name(output, self.classes_)
        return special.expit(table, dtype=np.float64) if self.logits else table


def _infer_classes(given: Any, output: Any, y: Any) -> NDArray[Any] | None:
    if np.ndim(output) != 2:
        if given is not None:
            raise InputError(
                f"classes names the columns of (n, K), not of {np.shape(output)}.", field="classes"
            )
        return None
    if given is None:
        frames = [frame for frame in map(as_frame, (output, y)) if frame is not None]
        given = frames[0].columns if frames else None
    return np.arange(np.shape(output)[1]) if given is None else as_classes(given)


def _by_name(values: Any, classes: NDArray[Any] | None) -> NDArray[Any]:
    """An array in its own numeric type: columns in the order of `classes`, or masks."""
    if classes is not None and len(classes) > 1 and np.ndim(values) == 2:
        return in_class_order(values, classes, None)
    table = as_numbers(values, "probabilities")
    if table.ndim < 3 if classes is None else table.shape[1:] != classes.shape:
        expected = "(n, K) or, for masks, (n, H, W)" if classes is None else f"(n, {len(classes)})"
        raise InputError(f"probabilities has shape {table.shape}, and must have {expected}.")
    return table
