"""From rows to scores, and from thresholds to intervals, in the same way for every score."""

from typing import TYPE_CHECKING

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints, require, row_blocks
from bqcp.inputs.errors import InputError
from bqcp.inputs.sampling import spaced_rows
from bqcp.scores.checks import ROUNDING, require_row_by_row

if TYPE_CHECKING:
    from bqcp.scores.regression import Score

BLOCK = 2**14
INVERSE = (
    "interval(predictions, threshold) must give the lowest and then the highest y whose score is "
    "at most the threshold, also where a prediction is negative."
)


def covering_scores(score: "Score", predictions: Floats, y: Floats) -> Floats:
    """Each row's score, at which its interval holds y. A score for which it does not is refused."""
    score.require_defined(y)
    scores, outside = np.empty(len(y)), np.empty(len(y), dtype=bool)
    for rows in row_blocks(len(y), cells=BLOCK):
        scores[rows] = score(predictions[rows], y[rows])
        outside[rows] = _outside(score, predictions[rows], y[rows], scores[rows])
    if np.isnan(scores.min()):
        remedy = "Make the score defined for every prediction and y."
        require(~np.isnan(scores), scores, "The score", "is missing", remedy, field="score")
    require_row_by_row(scores, lambda rows: score(predictions[rows], y[rows]))
    # Intervals must also grow with the threshold: try one that is likely to be used.
    sample = spaced_rows(len(y), 1024)
    usual = np.maximum(scores[sample], np.sort(scores[sample])[len(sample) * 4 // 5])
    _require_inside(score, predictions, y, sample, usual, ROUNDING)
    if outside.any():
        _raise_last_bits(score, predictions, y, scores, np.flatnonzero(outside))
    return scores


def intervals_at(score: "Score", predictions: Floats, thresholds: Floats) -> Floats:
    """(m, 2, levels), from thresholds (m, levels) or (1, levels). An empty interval is a point."""
    thresholds = np.broadcast_to(thresholds, (len(predictions), thresholds.shape[1]))
    intervals = np.empty((len(predictions), 2, thresholds.shape[1]))
    for rows in row_blocks(len(predictions), cells=BLOCK):
        for level, threshold in enumerate(thresholds[rows].T):
            lower, upper = score.interval(predictions[rows], threshold)
            if not (proper := lower <= upper).all():
                _require_empty(score, predictions, thresholds[:, level], rows.start, proper)
                upper = np.maximum(lower, upper)
            intervals[rows, 0, level], intervals[rows, 1, level] = lower, upper
    return intervals


def _outside(score: "Score", predictions: Floats, y: Floats, threshold: Floats) -> Bools:
    lower, upper = score.interval(predictions, threshold)
    return ~((lower <= y) & (y <= upper)) & (threshold > -np.inf)


def _raise_last_bits(
    score: "Score", predictions: Floats, y: Floats, scores: Floats, rows: Ints
) -> None:
    """Raise the scores of `rows`, whose y rounding has left just outside their own interval.

    With rounded data many rows tie at the threshold, and such a miss would lose them all.
    """
    _require_inside(score, predictions, y, rows, scores[rows], ROUNDING)
    steps = np.abs(np.spacing(scores[rows]))
    for attempt in range(80):
        scores[rows] += steps
        still = _outside(score, predictions[rows], y[rows], scores[rows])
        if not still.any():
            return
        # In a sum such as 1 + threshold, a score near 0 needs far more than its own last bits.
        rows = rows[still]
        steps = 2 * steps[still] if attempt < 3 else np.maximum(16 * steps[still], 2.0**-256)
    _require_inside(score, predictions, y, rows, scores[rows], 0)


def _require_inside(
    score: "Score", predictions: Floats, y: Floats, rows: Ints, threshold: Floats, tolerance: float
) -> None:
    own, observed = predictions.take(rows, axis=0), y[rows]
    lower, upper = score.interval(own, threshold)
    slack = tolerance * (np.abs(observed) + np.abs(own).reshape(len(own), -1).max(axis=1))
    inside = (lower <= observed + slack) & (observed - slack <= upper) | (threshold == -np.inf)
    for at in np.flatnonzero(~inside)[:1]:
        raise InputError(
            f"In row {rows[at]}, y = {observed[at]:.6g} has a score of at most "
            f"{threshold[at]:.6g}, but lies outside the interval at that threshold, "
            f"[{lower[at]:.6g}, {upper[at]:.6g}].",
            INVERSE,
            field="score",
            row=int(rows[at]),
            fault="lies outside its own interval",
        )


def _require_empty(
    score: "Score", predictions: Floats, threshold: Floats, start: int, proper: Bools
) -> None:
    """Ends that cross must mean that no y qualifies, and not that they are swapped or NaN."""
    rows = start + np.flatnonzero(~proper)
    lower, upper = score.interval(predictions[rows], threshold[rows])
    wrong = np.isnan(lower) | np.isnan(upper)
    if (crossed := np.isfinite(lower) & np.isfinite(upper)).any():
        middle = (lower[crossed] + upper[crossed]) / 2
        apart = lower[crossed] - upper[crossed] > ROUNDING * np.abs(middle)
        qualifies = score(predictions[rows[crossed]], middle) < threshold[rows[crossed]]
        wrong[crossed] = apart & qualifies
    for at in np.flatnonzero(wrong)[:1]:
        raise InputError(
            f"The score gives row {rows[at]} the interval [{lower[at]:.6g}, {upper[at]:.6g}].",
            INVERSE,
            field="score",
            row=int(rows[at]),
            fault="has an interval whose ends are swapped or missing",
        )
