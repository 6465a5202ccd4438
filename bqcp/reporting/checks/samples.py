"""The calibration rows and the test rows, in the one form that checks read."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bqcp.calibration.calibration import Calibration
from bqcp.calibration.kept import KeptRows, rows_to_keep
from bqcp.calibration.question import Question
from bqcp.inputs.arrays import Floats, Ints
from bqcp.inputs.columns import take_rows
from bqcp.inputs.errors import collected_warnings
from bqcp.inputs.sampling import random_rows
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.dependence.design_effect import as_units
from bqcp.posterior.dependence.sorting import is_grouped, is_sorted
from bqcp.predictors.base import Predictor
from bqcp.reporting.checks.check import Promise
from bqcp.reporting.checks.counting import RowWorth, Tally
from bqcp.reporting.checks.features import as_features
from bqcp.reporting.findings.places import MOST_PLACES
from bqcp.weighting.base import Context

HARD_SHARE = 0.25
"""Misses are rare, so a trend shows sooner in the rows that a much looser alpha would miss."""


@dataclass(frozen=True)
class Sample:
    """Some of a table's `total` rows. Without outcomes there are no scores and no losses."""

    total: int
    kept: KeptRows
    rows: RowWorth
    features: pd.DataFrame
    context: Context | None
    scores: Floats | None = None
    losses: Floats | None = None
    """Under the mean rule, as shares of the bound."""
    by_class: Tally | None = None
    """Of the whole table."""
    hard: Floats | None = None
    """The losses at an alpha of `HARD_SHARE`."""
    times: Ints | None = None
    """Numbers in the order of time, or else of the rows."""
    design_effect: float = 1.0
    """Of the losses of all the rows that were examined."""

    def __len__(self) -> int:
        return len(self.kept.rows)


def calibration_sample(predictor: Predictor, focus: BasePosterior, promise: Promise) -> Sample:
    calibration = predictor.calibration
    total, units, entries = len(calibration), focus.units, calibration.weighting.entries
    kept, examined = calibration.kept or KeptRows(rows_to_keep(total)), np.arange(total)
    rows = RowWorth(row_weights(calibration), units)
    if entries in ("place", "row"):  # each row's threshold takes a pass over the others
        examined = kept.rows[random_rows(len(kept.rows), MOST_PLACES)]
        kept, rows = kept.subset(examined, total), rows.take(examined)
    alphas = promise.bound * np.array([promise.loss, max(promise.loss, HARD_SHARE)])
    thresholds = _thresholds(predictor, focus, alphas, examined)
    evidence = calibration.evidence if len(examined) == total else calibration.evidence[examined]
    losses, some = evidence.losses_at(thresholds[:, 0]) / promise.bound, examined[kept.rows]
    times = units.codes if units is not None and units.basis == "series" else calibration.steps
    return Sample(
        total,
        kept,
        rows.take(kept.rows),
        as_features(kept.features),
        None if calibration.context is None else calibration.context[some],
        calibration.evidence.largest[some],
        losses[kept.rows],
        _by_class(kept, rows, losses),
        evidence[kept.rows].losses_at(thresholds[kept.rows, 1]) / promise.bound,
        some if times is None else times[some],
        rows.effect(losses),
    )


def unlabelled_sample(kept: KeptRows, rows: RowWorth, context: Context | None) -> Sample:
    some, total = None if context is None else context[kept.rows], len(rows.weights)
    sampled = rows.take(kept.rows)
    # A sample holds fewer rows of each unit.
    least = 1 + (rows.least_effect - 1) * len(kept.rows) / total
    return Sample(
        total, kept, replace(sampled, least_effect=least), as_features(kept.features), some
    )


def labelled_sample(
    sample: Sample,
    rows: RowWorth,
    losses: Floats,
    predictor: Predictor,
    outputs: NDArray[Any],
    y: Any,
) -> Sample:
    some = sample.kept.rows
    if len(some) < len(outputs):
        outputs, y = outputs[some], take_rows(y, some)
    scores, by_class = predictor.evidence(outputs, y).largest, _by_class(sample.kept, rows, losses)
    return replace(sample, scores=scores, losses=losses[some], by_class=by_class)


def rows_of_test(
    total: int, kept: KeptRows, losses: Floats | None, units: Any, calibration_effect: float
) -> RowWorth:
    """Unless their `units` are given, test rows are at least as dependent as calibration rows."""
    if units is not None:
        return RowWorth(
            np.ones(total), as_units(units, np.zeros(total) if losses is None else losses)
        )
    found = None if losses is None or sorted_by(kept) else as_units(None, losses)
    return RowWorth(np.ones(total), found, calibration_effect)


def row_weights(calibration: Calibration) -> Floats:
    """The part of the calibration rows' weights that is the same for all test rows."""
    weights = np.ones(len(calibration))
    for one in calibration.weigher.factors():
        if one.weighting.entries == "weight":
            weights *= one.weights(one.typical(None), False).dense(len(weights))[0].reshape(-1)
    return weights


def sorted_by(kept: KeptRows, scores: Floats | None = None) -> str | None:
    """What the rows are sorted by, if that alone makes neighbours alike."""
    size = len(kept.rows)
    for name, column in (("score", scores), ("prediction", kept.predicted)):
        if column is not None and is_sorted(column):
            return name
    if kept.observed is None:
        return None
    if kept.classes:
        return "class" if is_grouped(kept.observed.__getitem__, size) else None
    return "outcome" if is_sorted(kept.observed) else None


def _thresholds(predictor: Predictor, focus: BasePosterior, alphas: Floats, rows: Ints) -> Floats:
    """(rows, alphas): what the mean rule gives each of these calibration rows."""
    calibration = predictor.calibration
    weighting, context = calibration.weighting, calibration.context
    if context is None or (weighting.entries == "weight" and not weighting.by_label):
        return np.broadcast_to(focus.threshold_at(focus.rank(alphas)), (len(rows), len(alphas)))
    with collected_warnings():  # the statement has given its own
        if weighting.by_label:
            by_class = predictor.answers(Question(alphas, None), None)["threshold"][0]
            return np.asarray(by_class[context[rows]])
        return predictor.answers(Question(alphas, None), context[rows])["threshold"]


def _by_class(kept: KeptRows, rows: RowWorth, losses: Floats) -> Tally | None:
    if kept.every_class is None:
        return None
    return rows.tally(losses, kept.every_class, len(kept.classes))
