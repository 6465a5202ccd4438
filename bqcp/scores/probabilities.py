"""Class probabilities, checked a block at a time so that no large copy is made."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, as_floats, require, row_blocks
from bqcp.inputs.errors import InputError

SUM_TOLERANCE = 0.05
"""Wide enough for float16, and for probabilities rounded in a table."""


def as_probability_table(values: Any) -> NDArray[Any]:
    """An (n, K) array in its own numeric type. `checked_blocks` checks the values."""
    table = np.asanyarray(values)
    if table.dtype.kind not in "fiub" or table.size == 0 or np.ma.is_masked(table):
        table = as_floats(values, "probabilities")
    if table.ndim != 2 or table.shape[1] < 2:
        raise InputError(
            f"probabilities must have shape (n, K), a column for each class; not {table.shape}.",
            "For two classes, pass np.column_stack([1 - p, p]).",
        )
    return np.asarray(table)


def checked_blocks(table: NDArray[Any]) -> Iterator[tuple[slice, Floats, Floats]]:
    """The table's rows in float64 blocks that fit the cache, with each row's largest value."""
    ones = np.ones(table.shape[1])
    for rows in row_blocks(len(table), table.shape[1] + 8, 2**17):
        p = np.ascontiguousarray(table[rows], dtype=np.float64)
        off = np.abs(p @ ones - 1).max()
        # Read as unsigned integers, floats keep their order and negative ones come out on top.
        # So one pass finds the largest value and checks the signs.
        top = _row_maxima(p.view(np.uint64)).view(np.float64)
        if not (top.min() > 0 and off <= SUM_TOLERANCE):
            if not (p.min() == 0 and off <= SUM_TOLERANCE):
                _explain(table[: rows.stop])
            top = _row_maxima(p)  # the sign was that of -0.0, which is harmless
        yield rows, p, top


def _row_maxima(block: NDArray[Any]) -> NDArray[Any]:
    """NumPy reduces short rows slowly, so those go column by column."""
    return np.asarray((np.asfortranarray(block) if block.shape[1] < 64 else block).max(axis=1))


def _explain(table: NDArray[Any]) -> NoReturn:
    p = as_floats(table, "probabilities")
    softmax = "If these are logits, apply scipy.special.softmax(x, axis=1) first."
    require(p >= 0, p, "probabilities", "has a negative value", softmax)
    sums = p.sum(axis=1)
    row = int(np.argmax(np.abs(sums - 1) > SUM_TOLERANCE))
    percentages = abs(sums[row] / 100 - 1) <= SUM_TOLERANCE
    remedy = "These look like percentages: divide by 100." if percentages else softmax
    raise InputError(
        f"probabilities must sum to 1, but row {row} sums to {sums[row]:.4g}.", f"{remedy}"
    )
