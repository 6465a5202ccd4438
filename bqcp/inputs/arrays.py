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


def as_array(values: Any) -> NDArray[Any]:
    """`values` in their own type, with any mask. Tensors leave their graph and their device."""
    if isinstance(values, list | tuple) and values and hasattr(type(values[0]), "detach"):
        values = [as_array(one) for one in values]
    elif hasattr(type(values), "detach"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()  # NumPy has no bfloat16
    elif hasattr(type(values), "to_pylist") and getattr(values, "null_count", None):
        values = values.to_pylist()  # pyarrow gives NumPy a category in place of a null
    return values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)


def as_numbers(values: Any, name: str) -> NDArray[Any]:
    """An array in its own numeric type, for callers that check large tables a block at a time."""
    try:
        array = as_array(values)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length.", field=name) from None
    is_plain = array.dtype.kind in "fiub" and array.size and not np.ma.is_masked(array)
    return np.asarray(array) if is_plain else as_floats(array, name, allow_infinite=True)


def as_floats(values: Any, name: str, *, allow_infinite: bool = False) -> Floats:
    """`values` as a float64 array of any shape, not copied if it is one already."""
    try:
        array = as_array(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        array = np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except (TypeError, ValueError) as error:
        raise _not_numbers(values, name, error) from None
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


def as_records(fields: dict[str, NDArray[Any]]) -> NDArray[Any]:
    """Arrays of any shapes as the fields of one. After the first, a single row stands for all."""
    kinds = [(name, one.dtype, one.shape[1:]) for name, one in fields.items()]
    records = np.empty(len(next(iter(fields.values()))), kinds)
    for name, one in fields.items():
        records[name] = one
    return records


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
        first = len(next(iter(arrays.values())))
        odd = next(name for name, array in arrays.items() if len(array) != first)
        remedy = "Rows are matched by position."
        raise InputError(f"The numbers of rows differ: {lengths}.", remedy, field=odd)


def require_fits(cells: int, what: str, remedy: str) -> None:
    """Refuse a result past `MAX_CELLS` before it is allocated."""
    if cells > MAX_CELLS:
        raise InputError(
            f"{what} would have {cells:,} entries; the limit is {MAX_CELLS:,}.", remedy
        )


def row_blocks(rows: int, width: int = 1, cells: int = 2**16) -> Iterator[slice]:
    """Slices of `rows` rows, each small enough to stay in the processor's cache."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def ratio(numerator: Any, denominator: Any) -> Floats:
    """0 where there is no weight to divide by."""
    return np.asarray(numerator / np.where(denominator > 1e-280, denominator, np.inf))


def _not_numbers(values: Any, name: str, error: Exception) -> InputError:
    """Say where the first cell that is no number stands."""
    problem = f"{name} must hold numbers only"
    for (row, *_), cell in np.ndenumerate(np.atleast_1d(np.asarray(values, dtype=object))):
        try:
            float(cell)
        except (TypeError, ValueError):
            fault = "is not a number"
            return InputError(
                f"{problem}: row {row} has {cell!r}.", field=name, row=row, fault=fault
            )
    return InputError(f"{problem}: {error}.", field=name)
