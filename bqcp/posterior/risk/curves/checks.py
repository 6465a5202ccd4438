"""Checks of a table of losses, which has a column for each threshold of `grid`."""

import math
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Bools, Floats
from bqcp.inputs.errors import InputError

ROUNDING = 1e-12
"""How far, as a share of the bound, a loss may rise or leave its range by rounding."""


def require_bounded(losses: NDArray[Any], grid: Floats, bound: float, first_row: int = 0) -> None:
    """Raise unless all `losses` lie between 0 and `bound`."""
    if 0 <= losses.min() <= losses.max() <= bound:
        return
    values, slack = losses.astype(np.float64), _slack(losses, bound)
    for faulty, fault, remedy in (
        (np.isnan(values), "is missing", "Fill it in or remove the row."),
        (
            values > bound + slack,
            f"exceeds its bound of {bound:g}",
            "Clip the loss, or raise bound=.",
        ),
        (values < -slack, "is negative", "Shift the loss, alpha and bound by the same amount."),
    ):
        if faulty.any():
            _refuse(values, grid, first_row, faulty, fault, remedy)


def require_falling(losses: NDArray[Any], grid: Floats, bound: float, first_row: int = 0) -> None:
    """Raise unless every row of `losses` falls along `grid`, from at most `bound` to at least 0."""
    # One comparison of neighbours covers it all: a NaN fails it, and the extremes are at the ends.
    if _falls(losses) and losses[:, 0].max() <= bound and losses[:, -1].min() >= 0:
        return
    require_bounded(losses, grid, bound, first_row)
    values = losses.astype(np.float64)
    rises = values > np.minimum.accumulate(values, axis=1) + _slack(losses, bound)
    if rises.any():
        remedy = (
            "The guarantee needs losses that fall as the threshold rises: reverse the threshold's "
            "sign, or pass monotone=False to test every threshold."
        )
        _refuse(values, grid, first_row, rises, "rises", remedy)


def _falls(losses: NDArray[Any]) -> bool:
    if not losses.flags.c_contiguous:
        return bool((losses[:, 1:] <= losses[:, :-1]).all())
    # One long comparison is several times faster than one for each row.
    flat, width = losses.reshape(-1), losses.shape[1]
    falls = flat[1:] <= flat[:-1]
    falls[width - 1 :: width] = True
    return bool(falls.all())


def _slack(losses: NDArray[Any], bound: float) -> float:
    precision = float(np.finfo(losses.dtype).eps) if losses.dtype.kind == "f" else 0
    return bound * max(ROUNDING, math.ldexp(precision, 1))


def _refuse(
    values: Floats, grid: Floats, first_row: int, faulty: Bools, fault: str, remedy: str
) -> NoReturn:
    place, column = np.unravel_index(np.argmax(faulty), faulty.shape)
    row = first_row + int(place)
    raise InputError(
        f"losses {fault} in row {row} at threshold {grid[column]:g} ({values[place, column]:g}).",
        remedy,
        field="losses",
        row=row,
        fault=fault,
    )
