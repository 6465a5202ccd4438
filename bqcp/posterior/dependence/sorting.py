"""Whether a table is simply sorted by a column. Neighbours are then alike, yet independent."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Ints

GLIMPSE = 64
"""So few rows settle the usual case, in which nothing is sorted."""

Column = Callable[[slice], NDArray[Any]]
"""Gives some rows of a column, or of several side by side."""


def is_sorted(values: NDArray[Any], groups: Ints | None = None) -> bool:
    """`column_is_sorted`, for values that are at hand."""
    return column_is_sorted(values.__getitem__, len(values), groups)


def column_is_sorted(column: Column, size: int, groups: Ints | None = None) -> bool:
    """Whether a column rises or falls throughout, or within each run of equal `groups`.

    A constant does neither.
    """
    ends, glimpse, whole = (slice(0, size, max(1, step)) for step in (size - 1, size // GLIMPSE, 1))
    if all(_monotone(column(rows), varies=rows is not glimpse) for rows in (ends, glimpse, whole)):
        return True
    if groups is None or 2 * np.count_nonzero(np.diff(groups[:GLIMPSE])) > GLIMPSE:
        return False
    return all(
        _monotone(column(rows), rows.stop == size, np.diff(groups[rows]) == 0)
        for rows in (slice(GLIMPSE), slice(size))
    )


def is_grouped(column: Column, size: int) -> bool:
    """Whether there are several classes, and the rows of each stand together."""

    def runs(rows: slice) -> int:
        """Their number, or 0 if a class comes back."""
        labels = column(rows)
        firsts = labels[np.append(True, labels[1:] != labels[:-1])].tolist()
        return len(firsts) * (len(set(firsts)) == len(firsts))

    return runs(slice(0, size, max(1, size // (4 * GLIMPSE)))) > 0 and runs(slice(size)) > 1


def _monotone(values: NDArray[Any], varies: bool = False, pairs: Any = slice(None)) -> bool:
    rises, falls = (values[1:] > values[:-1])[pairs], (values[1:] < values[:-1])[pairs]
    rises, falls = rises.any(axis=0), falls.any(axis=0)
    return bool((rises != falls if varies else ~(rises & falls)).any())
