"""Conformal p-values, for any predictor whose rows have scores."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from bqcp.calibration.calibration import Calibration
from bqcp.inputs.arrays import Floats, Ints
from bqcp.inputs.errors import InputError
from bqcp.weighting.base import Context

if TYPE_CHECKING:
    from bqcp.posterior.posterior import Posterior
    from bqcp.predictors.base import Predictor


def p_values_of(
    predictor: "Predictor", X: Any, y: Any, confidence: float | None, context: Any
) -> Floats:
    calibration, outputs = predictor.calibration, predictor.outputs(X)
    if calibration.evidence.quantity.name != "coverage":
        raise InputError(f"A {type(predictor).__name__} has losses, and p-values need scores.")
    read = calibration.read(context, X, len(outputs))
    scores = predictor.class_scores(outputs) if y is None else predictor.scores(outputs, y)
    if not calibration.weighting.by_label:
        return p_values_at(calibration, scores, read, confidence, predictor.row_numbers)
    classes = cast("Posterior", calibration.posterior(None, confidence is not None))
    if y is None:
        return np.asarray(classes.p_value(scores.T, confidence).T)
    return np.asarray(classes[predictor.label_codes(y)[0]].p_value(scores, confidence))


def p_values_at(
    calibration: Calibration,
    scores: Floats,
    context: Context | None,
    confidence: float | None,
    numbers: Ints | None = None,
) -> Floats:
    """For scores (m,) or (m, K), each row's under its own posterior."""
    confident = confidence is not None
    if context is None:
        shared = cast("Posterior", calibration.posterior(None, confident))
        return np.asarray(shared.p_value(scores, confidence))
    p_values = np.empty(np.shape(scores))
    for rows, posterior, entries in calibration.parts(context, len(scores), confident, numbers):
        in_order = np.array_equal(entries, np.arange(posterior.shape[0]))
        own = posterior if in_order else posterior[entries]
        p_values[rows] = own.p_value(scores[rows], confidence)
    return p_values
