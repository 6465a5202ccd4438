"""Users' arrays, checked once at the edge and read by position."""

from collections.abc import Iterator, Sized
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.SeedSequence | np.random.Generator | None

MAX_CELLS = 2**31
"""No call allocates a result with more entries than this."""


def as_floats(values: Any, name: str, *, allow_infinite: bool = False) -> Floats:
    """`values` as a float64 array of any shape, not copied if it is one already."""
    if np.ma.is_masked(values):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must hold numbers only: {_first_text(values, error)}.", field=name
        ) from None
    if array.size == 0:
        raise InputError(
            f"{name} has no rows (shape {array.shape}).", "Pass at least one.", field=name
        )
    if not np.isfinite(array).all():
        require(~np.isnan(array), array, name, "is missing", "Fill it in or remove the row.")
        if not allow_infinite:
            require(np.isfinite(array), array, name, "is infinite", "Correct it or remove the row.")
    return array


def as_vector(values: Any, name: str, *, allow_infinite: bool = False) -> Floats:
    """`values` with shape (n,). An (n, 1) column is the same thing."""
    return one_column(as_floats(values, name, allow_infinite=allow_infinite), name)


def as_matrix(values: Any, name: str) -> Floats:
    """`values` with shape (n, d). A vector is one column."""
    array = as_floats(values, name)
    if array.ndim not in (1, 2):
        raise InputError(f"{name} must have shape (n,) or (n, d), not {array.shape}.", field=name)
    return array.reshape(len(array), -1)


def one_column(array: NDArray[Any], name: str) -> NDArray[Any]:
    """Flatten (n, 1), and refuse every other shape but (n,)."""
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} must have shape (n,) or (n, 1), not {array.shape}.", field=name)
    return array.reshape(len(array))


def as_count(value: Any, name: str, minimum: int = 1) -> int:
    """A whole number that is at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < minimum:
        raise InputError(
            f"{name} must be a whole number of at least {minimum}, not {value!r}.", field=name
        )
    return int(value)


def require(
    valid: Any, values: NDArray[Any], name: str, fault: str, remedy: str, **details: Any
) -> None:
    """Raise an `InputError` that names the first row where `valid` is false."""
    if np.all(valid):
        return
    first = np.unravel_index(np.argmin(valid), np.shape(valid))
    where = f" in row {first[0]}" if first else ""
    details = {"field": name, "row": int(first[0]) if first else None, "fault": fault} | details
    raise InputError(f"{name} {fault}{where} ({values[first]}).", remedy, **details)


def require_same_length(**arrays: Sized) -> None:
    """Raise unless all the named arrays have equally many rows."""
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise InputError(f"The numbers of rows differ: {lengths}.", "Rows are matched by position.")


def require_fits(cells: int, what: str, remedy: str) -> None:
    """Refuse a result past `MAX_CELLS` before it is allocated."""
    if cells > MAX_CELLS:
        raise InputError(
            f"{what} would have {cells:,} entries; the limit is {MAX_CELLS:,}.", f"{remedy}"
        )


def row_blocks(rows: int, width: int = 1, cells: int = 2**16) -> Iterator[slice]:
    """Slices of `rows` rows, each small enough to stay in the processor's cache."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def _first_text(values: Any, error: Exception) -> str:
    """Say where the first cell that is no number stands."""
    for index, cell in np.ndenumerate(np.atleast_1d(np.asarray(values, dtype=object))):
        try:
            float(cell)
        except (TypeError, ValueError):
            return f"row {index[0]} has {cell!r}"
    return str(error)
