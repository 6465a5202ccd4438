"""A predictor's answers on test rows, under both rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.evaluation.metrics import covered
from bqcp.predictors.classifier import ConformalClassifier
from bqcp.predictors.multilabel import ConformalMultilabel
from bqcp.predictors.regressor import ConformalRegressor
from bqcp.reporting.findings.audit import digest
from bqcp.reporting.findings.places import sample_of
from bqcp.reporting.findings.rules import Both, Levels

MEASURED_SETS = 100
"""A set in a metric space is slow to measure, so the price is taken on this many rows."""


@dataclass(frozen=True)
class Trial:
    """What one rule gave. `outcomes` is each row's hit or loss, if y is known."""

    measure: str
    sizes: NDArray[Any] | None
    outcomes: NDArray[Any] | None
    sha256: str
    """Of the predictions and y. X itself can be anything, so it has no one form to hash."""


def trials_of(predictor: Any, X: Any, y: Any, context: Any, levels: Levels) -> Both[Trial]:
    runs = {ConformalRegressor: _intervals, ConformalClassifier: _sets, ConformalMultilabel: _masks}
    run = next((run for kind, run in runs.items() if isinstance(predictor, kind)), _metric_sets)
    return Both(*(run(predictor, X, y, (levels.alpha, rule), context) for rule in levels.rules))


def are_calibration_rows(predictor: Any, X: Any, y: Any) -> bool:
    """Whether the rows score just as the calibration rows did, in any order."""
    if not isinstance(predictor, ConformalMultilabel):
        known = predictor.scores_
        return len(y) == len(known) and _same(predictor.conformity_scores(X, y), known)
    if len(y) != len(predictor.losses_):
        return False
    again = ConformalMultilabel(predictor.model, predictor.loss, predictor.classes_).calibrate(X, y)
    return _same(again.losses_.points, predictor.losses_.points)


def _same(scores: Any, others: Any) -> bool:
    # Heavily tied scores can agree by chance once they are sorted, so those must agree row by row.
    if np.array_equal(scores, others):
        return bool(np.any(scores != scores[:1]))
    if not np.isclose(scores[np.isfinite(scores)].sum(), others[np.isfinite(others)].sum()):
        return False
    return np.array_equal(np.sort(scores), np.sort(others)) and len(np.unique(scores)) > 20


def _intervals(predictor: Any, X: Any, y: Any, rule: tuple[Any, Any], context: Any) -> Trial:
    intervals = predictor.predict_interval(X, *rule, context)
    hits = None if y is None else covered(y, intervals)
    return Trial("width", intervals[:, 1] - intervals[:, 0], hits, digest([intervals, y]))


def _sets(predictor: Any, X: Any, y: Any, rule: tuple[Any, Any], context: Any) -> Trial:
    sets = predictor.predict_set(X, *rule, context)
    hits = None if y is None else covered(y, sets, predictor.classes_)
    return Trial("set size", np.count_nonzero(sets, axis=1), hits, digest([np.packbits(sets), y]))


def _masks(predictor: Any, X: Any, y: Any, rule: tuple[Any, Any], context: Any) -> Trial:
    sets = predictor.predict_set(X, *rule, context)
    losses = None if y is None else predictor.loss_of(sets, y)
    sizes = np.count_nonzero(sets.reshape(len(sets), -1), axis=1)
    true = None if y is None else np.packbits(np.asarray(y, dtype=bool))
    return Trial("set size", sizes, losses, digest([np.packbits(sets), true]))


def _metric_sets(predictor: Any, X: Any, y: Any, rule: tuple[Any, Any], context: Any) -> Trial:
    from sklearn.utils import _safe_indexing

    hits = None if y is None else predictor.contains(X, y, *rule, context)
    sha256 = digest([X, hits])
    try:
        predictor.grid()
    except ValueError:  # this space has no grid, and so no measure of size
        return Trial("size", None, hits, sha256)
    rows = sample_of(len(X), MEASURED_SETS)
    some, where = (None if one is None else _safe_indexing(one, rows) for one in (X, context))
    return Trial("size", predictor.set_size(some, *rule, where), hits, sha256)
