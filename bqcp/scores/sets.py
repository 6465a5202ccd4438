"""From probabilities to scores, and from thresholds to sets, in the same way for every score.

`shares` holds a uniform for each row if scores are randomized, and is otherwise None. Without
`allow_empty`, the most probable label takes the lowest score, so that it is in every set.
"""

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Bools, Floats, Ints, require_fits, require_same_length
from bqcp.scores.checks import require_row_by_row
from bqcp.scores.classification import Score
from bqcp.scores.probabilities import probability_blocks, row_maxima

Table = NDArray[np.generic]


def label_scores(
    score: Score, table: Table, codes: Ints, shares: Floats | None, allow_empty: bool
) -> Floats:
    """The score of the label `codes` in each row."""
    require_same_length(X=table, y=codes)
    scores, is_top = np.empty(len(codes)), np.zeros(len(codes), dtype=bool)
    for rows, p in probability_blocks(table):
        scores[rows] = score.of(p, codes[rows], _of_rows(shares, rows))
        if not allow_empty:
            is_top[rows] = p[np.arange(len(p)), codes[rows]] == row_maxima(p)
    require_row_by_row(
        scores,
        lambda rows: score.of(table[rows].astype(np.float64), codes[rows], _of_rows(shares, rows)),
    )
    return np.where(is_top, score.lowest, scores)


def every_score(score: Score, table: Table, shares: Floats | None, allow_empty: bool) -> Floats:
    """The score of every label in each row, (m, K)."""
    require_fits(table.size, "The scores", "Pass fewer rows at a time.")
    scores = np.empty(table.shape)
    for rows, p in probability_blocks(table):
        scores[rows] = score.every(p, _of_rows(shares, rows))
        if not allow_empty:
            scores[rows][p == row_maxima(p)[:, None]] = score.lowest
    return scores


def sets_at(
    score: Score,
    table: Table,
    thresholds: Floats,
    shares: Floats | None,
    allow_empty: bool,
) -> Bools:
    """(m, K, levels), from thresholds (m or 1, levels) or, by class, (m or 1, K, levels)."""
    require_fits(table.size * thresholds.shape[-1], "The sets", "Predict fewer rows at a time.")
    sets = np.empty((thresholds.shape[-1], *table.shape), dtype=bool)
    for rows, p in probability_blocks(table):
        share = _of_rows(shares, rows)
        always = np.inf if allow_empty else row_maxima(p)[:, None]
        limits = thresholds if len(thresholds) == 1 else thresholds[rows]
        cutoffs = None if limits.ndim == 3 else score.cutoffs(p, limits, share)
        if cutoffs is None:
            limits = np.moveaxis(limits, -1, 0).reshape(len(sets), len(limits), -1)
            sets[:, rows] = (score.every(p, share) <= limits) | (p >= always)
            continue
        if (always < cutoffs).any():  # otherwise one cutoff may serve all rows, and faster
            cutoffs = np.minimum(cutoffs, always)
        np.greater_equal(p, cutoffs.T[..., None], out=sets[:, rows])
    return np.moveaxis(sets, 0, -1)


def _of_rows(shares: Floats | None, rows: slice | Ints) -> Floats:
    return np.zeros(1) if shares is None else shares[rows]
