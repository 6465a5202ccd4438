"""A predictor's answers on test rows, under both rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.evaluation.rules import Both, Levels
from bqcp.inputs.arrays import Floats
from bqcp.inputs.sampling import random_rows
from bqcp.predictors.base import Predictor
from bqcp.reporting.findings.audit import digest
from bqcp.weighting.base import Context

ENDS = ("lower", "upper")
BAND_STEPS = 40


@dataclass(frozen=True)
class Predictions:
    """One rule's sets for the test rows. `outcomes` is each row's hit or loss, if y is known."""

    measure: str
    sizes: NDArray[Any] | None
    outcomes: NDArray[Any] | None
    band: Floats | None
    """For intervals, (3, steps): rising predictions, and the median ends of those around each."""
    sha256: str
    """Of the predictions and y. X itself can be anything, so it has no one form to hash."""


def predictions_on(
    predictor: Predictor, outputs: NDArray[Any], y: Any, context: Context | None, levels: Levels
) -> Both[Predictions]:
    def under(confidence: float | None) -> Predictions:
        answers = predictor.answers(predictor.question(levels.alpha, confidence), context)
        sets = predictor.nested_sets(outputs, answers["threshold"])[..., 0]
        outcomes = None if y is None else predictor.evaluate(sets, y)
        most = predictor.most_measured
        sizes = predictor.sizes(sets if most is None else sets[random_rows(len(sets), most)])
        measure = predictor.measure
        if bounded_side is not None:
            measure, sizes = f"{bounded_side} bound", predictor.columns(outputs, sets)[bounded_side]
        packed = np.packbits(sets) if sets.dtype == bool else sets
        known = y if np.ndim(y) == 1 else outcomes
        band = None if confidence else _band(predictor, outputs, sets)
        return Predictions(measure, sizes, outcomes, band, digest([packed, known]))

    bounded_side = _bounded_side(predictor, outputs)
    return Both(*map(under, levels.rules))


def _band(predictor: Predictor, outputs: NDArray[Any], sets: NDArray[Any]) -> Floats | None:
    if predictor.point_predictions(outputs[:1]) is None:
        return None
    rows = random_rows(len(outputs), 100 * BAND_STEPS)
    points = np.asarray(predictor.point_predictions(outputs[rows]))
    if points.ndim > 1 or (ends := _interval_ends(predictor, outputs[rows], sets[rows])) is None:
        return None
    columns = np.vstack([points, ends])[:, np.argsort(points)]
    steps = np.array_split(columns, min(BAND_STEPS, len(rows)), axis=1)
    return np.transpose([np.quantile(one, 0.5, axis=1, method="lower") for one in steps])


def _interval_ends(
    predictor: Predictor, outputs: NDArray[Any], sets: NDArray[Any]
) -> Floats | None:
    """The lower and the upper ends, (2, m), if the sets are intervals."""
    columns = predictor.columns(outputs, sets)
    is_interval = all(end in columns and columns[end].ndim == 1 for end in ENDS)
    return np.array([columns[end] for end in ENDS]) if is_interval else None


def _bounded_side(predictor: Predictor, outputs: NDArray[Any]) -> str | None:
    """The one end of a one-sided interval, whose width is infinite at any threshold."""
    scores, some = predictor.scores_[random_rows(len(predictor.scores_), 100)], outputs[:100]
    if predictor.point_predictions(some) is None or not np.isfinite(scores).any():
        return None
    sets = predictor.sets(some, scores[np.isfinite(scores)].max(keepdims=True))
    if (ends := _interval_ends(predictor, some, sets)) is None:
        return None
    bounded = np.isfinite(ends).any(axis=1)
    return ENDS[bounded.argmax()] if bounded.sum() == 1 else None


def are_calibration_rows(predictor: Predictor, outputs: NDArray[Any], y: Any) -> bool:
    """Whether the rows score just as the calibration rows did, in any order."""
    known = predictor.scores_
    return len(outputs) == len(known) and _same(predictor.evidence(outputs, y).largest, known)


def _same(scores: Any, others: Any) -> bool:
    # Heavily tied scores can agree by chance once they are sorted, so those must agree row by row.
    if np.array_equal(scores, others):
        return bool(np.any(scores != scores[:1]))
    if not np.isclose(scores[np.isfinite(scores)].sum(), others[np.isfinite(others)].sum()):
        return False
    return np.array_equal(np.sort(scores), np.sort(others)) and len(np.unique(scores)) > 20
