"""Rows by integer codes, which count from 0: their order, their positions and their sums."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints


def dense_ranks(values: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """Each value's position among the distinct values, and those in rising order."""
    if values.dtype.kind == "i" and values.size:
        lowest, highest = int(values.min()), int(values.max())
        if highest - lowest < 4 * values.size:  # counting is several times faster than sorting
            shifted = np.subtract(values, lowest, dtype=np.intp)
            present = np.zeros(highest - lowest + 1, dtype=bool)
            present[shifted] = True
            ranks = shifted if present.all() else (np.cumsum(present) - 1)[shifted]
            return ranks, np.flatnonzero(present) + lowest
    distinct, ranks = np.unique(values, return_inverse=True)
    return ranks.reshape(values.shape), distinct


def joint_codes(columns: Iterable[Ints]) -> Ints:
    """One code for each distinct combination of the columns' codes, which may also be -1.

    >>> joint_codes([np.array([1, 0, 1, 1]), np.array([0, 0, -1, 0])])
    array([2, 0, 1, 2])
    """
    joint = np.zeros(1, np.intp)
    for codes in columns:
        joint = dense_ranks(joint * (codes.max() + 2) + codes)[0]
    return joint


def stable_order(codes: Ints) -> Ints:
    """The rows by rising code. NumPy's stable sort is a radix sort on small integer types."""
    return np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0))), kind="stable")


def rows_by_code(codes: Ints, count: int = 0) -> list[Ints]:
    """The rows that have each code, in their order, for at least `count` codes.

    >>> [rows.tolist() for rows in rows_by_code(np.array([2, 0, 2]), 4)]
    [[1], [], [0, 2], []]
    """
    return np.split(stable_order(codes), np.bincount(codes, minlength=count).cumsum()[:-1])


def rows_alike(values: NDArray[Any]) -> list[Ints]:
    """The rows that share each of the distinct `values`, from the lowest value to the highest."""
    return rows_by_code(dense_ranks(values)[0]) if len(values) else []


def sum_by(codes: Ints, count: int, values: Floats) -> Floats:
    """The sums of `values` (..., n) by `codes`, which broadcast against them: (..., count)."""
    leading = values.shape[:-1]
    rows = int(np.prod(leading))
    cells = codes if rows == 1 else codes + count * np.arange(rows).reshape(*leading, 1)
    sums = np.bincount(cells.reshape(-1), values.reshape(-1), rows * count)
    return sums.astype(np.float64, copy=False).reshape(*leading, count)
