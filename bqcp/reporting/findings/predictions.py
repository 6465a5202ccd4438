"""A predictor's answers on test rows, under both rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.calibration.kept import sample_of
from bqcp.evaluation.rules import Both, Levels
from bqcp.predictors.base import Predictor
from bqcp.reporting.findings.audit import digest
from bqcp.weighting.base import Context


@dataclass(frozen=True)
class Trial:
    """What one rule gave. `outcomes` is each row's hit or loss, if y is known."""

    measure: str
    sizes: NDArray[Any] | None
    outcomes: NDArray[Any] | None
    sha256: str
    """Of the predictions and y. X itself can be anything, so it has no one form to hash."""


def trials_of(
    predictor: Predictor, outputs: NDArray[Any], y: Any, context: Context | None, levels: Levels
) -> Both[Trial]:
    def under(confidence: float | None) -> Trial:
        answers = predictor.answers(predictor.question(levels.alpha, confidence), context)
        sets = predictor.nested_sets(outputs, answers["threshold"])[..., 0]
        outcomes = None if y is None else predictor.evaluate(sets, y)
        most = predictor.most_measured
        sizes = predictor.sizes(sets if most is None else sets[sample_of(len(sets), most)])
        packed = np.packbits(sets) if sets.dtype == bool else sets
        known = y if np.ndim(y) == 1 else outcomes
        return Trial(predictor.measure, sizes, outcomes, digest([packed, known]))

    return Both(*map(under, levels.rules))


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
