"""What the guarantee needs of every score, checked on the rows that it is given."""

from collections.abc import Callable

import numpy as np

from bqcp.inputs.arrays import Floats, Ints
from bqcp.inputs.errors import InputError
from bqcp.inputs.sampling import spaced_rows

ROUNDING = 1e-5
"""A relative difference that arithmetic in float32 can explain."""


def require_row_by_row(scores: Floats, score_again: Callable[[Ints], Floats]) -> None:
    """Refuse a score that gives a row another value in other company.

    Such a score looks across rows or is random, so calibration says nothing about new rows.
    """
    if len(scores) < 3:
        return
    sample = spaced_rows(len(scores), 32)
    by_score = sample[np.argsort(scores[sample])]
    size = np.abs(scores[sample][np.isfinite(scores[sample])]).max(initial=0)
    for rows in (by_score[:2], by_score[::-1][: len(sample) // 2 + 1]):
        before, now = scores[rows], score_again(rows)
        if np.array_equal(before, now):
            continue
        if not (same := np.isclose(before, now, rtol=0, atol=ROUNDING * size)).all():
            at = np.argmin(same)
            raise InputError(
                f"The score of row {rows[at]} is {before[at]:.6g} among all rows, but "
                f"{now[at]:.6g} among a few.",
                "A score must treat each row by itself, and must not be random.",
                field="score",
                row=int(rows[at]),
                fault="has a score that depends on other rows or on chance",
            )
