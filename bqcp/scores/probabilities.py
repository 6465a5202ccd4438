"""Class probabilities, checked a block at a time so that no large copy is made."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints, as_floats, as_numbers, one_column, require, row_blocks
from bqcp.inputs.errors import InputError

SUM_TOLERANCE = 0.05
"""Wide enough for float16, and for probabilities rounded in a table."""
AS_LOGITS = {"logits": True}


def as_probability_table(values: Any) -> NDArray[Any]:
    """An (n, K) array in its own numeric type. `probability_blocks` checks the values."""
    table = as_numbers(values, "probabilities")
    if table.ndim != 2 or table.shape[1] < 2:
        raise InputError(
            f"probabilities must have shape (n, K), a column for each class; not {table.shape}.",
            "For two classes, pass np.column_stack([1 - p, p]).",
            field="probabilities",
        )
    return table


def from_log_odds(log_odds: Any) -> Floats:
    """Logits (n, 2), from the log odds (n,) of the second of two classes."""
    odds = one_column(as_floats(log_odds, "logits", allow_infinite=True), "logits")
    return np.column_stack([np.minimum(-odds, 0), np.minimum(odds, 0)])


def softmax(logits: Any) -> Floats:
    """Probabilities from logits (n, K)."""
    table = as_floats(logits, "logits", allow_infinite=True)
    top = row_maxima(as_probability_table(table))
    require(np.isfinite(top), top, "logits", "is infinite", "Correct it or remove the row.")
    p: Floats = np.subtract(table, top[:, None], order="C")
    np.exp(p, out=p)
    p /= p.sum(axis=1, keepdims=True)
    return p


def probability_blocks(table: NDArray[Any]) -> Iterator[tuple[slice, Floats]]:
    """The table's rows, checked, in float64 blocks that fit the cache."""
    ones = np.ones(table.shape[1])
    for rows in row_blocks(len(table), table.shape[1] + 8, 2**17):
        p = np.ascontiguousarray(table[rows], dtype=np.float64)
        # The sums come first, because they bring the block into the cache fastest.
        if not (np.abs(p @ ones - 1).max() <= SUM_TOLERANCE and p.min() >= 0):
            _explain(table[: rows.stop])
        yield rows, p


def likeliest(table: NDArray[Any], rows: Ints) -> Ints:
    """The most probable class in each of these rows, without a copy of them all."""
    blocks = row_blocks(len(rows), table.shape[1])
    return np.concatenate([table[rows[block]].argmax(axis=1) for block in blocks])


def row_maxima(block: NDArray[Any]) -> NDArray[Any]:
    """NumPy reduces short rows slowly, so those go column by column."""
    return np.asarray((np.asfortranarray(block) if block.shape[1] < 64 else block).max(axis=1))


def _explain(table: NDArray[Any]) -> NoReturn:
    logits = "If these are logits, pass logits=True."
    p = as_floats(table, "probabilities", allow_infinite=True)
    require(p >= 0, p, "probabilities", "has a negative value", logits, settings=AS_LOGITS)
    sums = as_floats(p, "probabilities").sum(axis=1)
    row = int(np.argmax(np.abs(sums - 1) > SUM_TOLERANCE))
    percentages = abs(sums[row] / 100 - 1) <= SUM_TOLERANCE
    raise InputError(
        f"probabilities must sum to 1, but row {row} sums to {sums[row]:.4g}.",
        "These look like percentages: divide by 100." if percentages else logits,
        field="probabilities",
        row=row,
        fault=f"sums to {sums[row]:.4g}, not to 1",
        settings=None if percentages else AS_LOGITS,
    )
