"""The probability of each label, or each pixel, by itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, as_array, as_floats, require, row_blocks
from bqcp.inputs.errors import InputError
from bqcp.scores.losses import as_indicators
from bqcp.scores.probabilities import AS_LOGITS, SUM_TOLERANCE


def one_column_each(output: Any, values: Any) -> Any:
    """(n, K) from scikit-learn's list of a table for each label. Other output stays as it is.

    `values` is the model's `classes_`, if it has any: what the columns of each table stand for.
    """
    if not isinstance(output, list | tuple) or not output:
        return output
    if not all(getattr(one, "ndim", 0) == 2 and one.shape[1] <= 2 for one in output):
        return output
    tables = [as_array(one) for one in output]
    if len(set(map(len, tables))) > 1 or not all(map(_sums_to_one, tables)):
        return output  # narrow masks
    if values is None:
        for label in np.flatnonzero([table.shape[1] == 1 for table in tables])[:1]:
            raise InputError(
                f"The table of label {label} has one column, as when training saw one value, and "
                "nothing says which.",
                "Pass the model itself, or probabilities of shape (n, K).",
                field="probabilities",
            )
        return np.column_stack([table[:, 1] for table in tables])
    pairs = zip(tables, map(np.asarray, values), strict=True)
    return np.column_stack([table @ _means_present(seen) for table, seen in pairs])


def label_blocks(table: NDArray[Any]) -> Iterator[tuple[slice, Floats]]:
    """Checked rows, flattened, a few at a time."""
    for rows in row_blocks(len(table), table[0].size):
        p = table[rows].reshape(-1, table[0].size)
        if not (p.min() >= 0 and p.max() <= 1):
            seen = as_floats(table[: rows.stop], "probabilities")
            remedy = "For logits, pass logits=True; divide percentages by 100."
            valid = (seen >= 0) & (seen <= 1)
            require(valid, seen, "probabilities", "is not in [0, 1]", remedy, settings=AS_LOGITS)
        yield rows, p


def _sums_to_one(table: NDArray[Any]) -> bool:
    """NaN passes here, so that `label_blocks` names its row."""
    return not (np.abs(table @ np.ones(table.shape[1]) - 1) > SUM_TOLERANCE).any()


def _means_present(values: NDArray[Any]) -> Any:
    if values.dtype.kind in "biuf":
        return values == 1
    return as_indicators(values, "model.classes_", values.shape)
