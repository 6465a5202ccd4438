"""Dividing rows so that those which resemble each other stay together."""

from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, Ints
from bqcp.posterior.dependence.design_effect import as_units, design_effect
from bqcp.posterior.dependence.sorting import is_sorted
from bqcp.scores.adaptive import FEWEST_ROWS, MOST_ROWS

RUNS = 40
"""A series is cut into this many runs of consecutive steps."""
FEWEST_CALIBRATING = 60
"""No row is spent on learning that would leave fewer than these to calibrate."""


def blocks_of(units: Any, points: Floats, y: Floats) -> Ints:
    """A code for each row of (n, d) `points` and `y`. Rows that share one may be alike.

    Without `units`, runs of rows stay together if the residuals show that the order matters.
    """
    residuals = np.nan_to_num(y - points)
    if (known := as_units(units, residuals[:, 0])) is not None:
        return known.codes if known.independent else _runs(known.codes, known.count)
    rows = np.arange(len(y))
    is_exempt = units is not None or is_sorted(y[:, 0]) or is_sorted(points[:, 0])
    return rows if is_exempt or design_effect(residuals[:, 0]) == 1 else _runs(rows, len(rows))


def learning_and_calibrating(
    blocks: Ints, in_time: bool, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """The rows that learn a scale, about half, and the others. A series learns from its start."""
    count, rows = int(blocks.max()) + 1, len(blocks)
    turns = blocks if in_time else rng.permutation(count)[blocks]
    sizes = np.bincount(turns)
    wanted = min(rows // 2, rows - FEWEST_CALIBRATING, max(MOST_ROWS, sizes.max()))
    learns = sizes.cumsum()[turns] <= (wanted if wanted >= FEWEST_ROWS else 0)
    return np.sort(rng.permutation(np.flatnonzero(learns))[:MOST_ROWS]), np.flatnonzero(~learns)


def _runs(steps: Ints, count: int) -> Ints:
    return steps * min(RUNS, count) // count
