"""The columns and rows of data frames: columns are matched by name, and rows by position."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Ints
from bqcp.inputs.errors import InputError
from bqcp.inputs.frames import as_frame
from bqcp.inputs.labels import listed

MOST_CONTEXTS = 100
"""A list may hold a context for each of several weightings. A longer one holds rows."""


def column_names(table: Any) -> list[str] | None:
    """None for anything but a data frame."""
    frame = as_frame(table)
    return None if frame is None else list(map(str, frame.columns))


def in_known_order(table: Any, known: Sequence[Any] | None, name: str) -> Any:
    """A data frame with the `known` columns, in their order. Without names, positions count."""
    if known is None or (frame := as_frame(table)) is None:
        return table
    order = column_order(frame.columns, known, name)
    return table if order is None else frame[:, order].to_native()


def column_order(
    names: Sequence[Any], known: Sequence[Any], name: str, what: str = "columns"
) -> list[int] | None:
    """Where each of `known` stands among the columns `names`, or None if positions count.

    >>> column_order(["P(spam)", "P(ham)"], ["ham", "spam"], "probabilities")
    [1, 0]
    >>> column_order(["2", "1"], [1.0, 2.0], "probabilities")
    [1, 0]
    >>> print(column_order(["a", "b"], ["ham", "spam"], "probabilities"))
    None
    """
    found, wanted = list(map(str, names)), list(map(str, known))
    if found == wanted:
        return None
    places = list(range(len(found)))
    order = _positions(found, wanted)
    if -1 in order:
        meant = _positions(
            list(map(meaning, _without_affixes(found, wanted))), map(meaning, wanted)
        )
        if sorted(meant) == places:
            order = meant
    if sorted(order) == places:
        return None if order == places else order
    if list(names) != places and any(column not in (-1, at) for at, column in enumerate(order)):
        raise InputError(
            f"{name} has the columns {listed(names)}, where {listed(known)} were expected: "
            f"they name only some of the {what}.",
            "Rename them, or pass an array in that order.",
            field=name,
        )
    return None


def meaning(name: Any) -> Any:
    """The number or boolean that a column's name spells, or else the name in lower case."""
    text = str(name).strip().casefold()
    for read in (int, float):
        try:
            return read(text)
        except ValueError:
            pass
    return {"true": True, "false": False}.get(text, text)


def row_count(values: Any) -> int:
    """`len`, but also for a sparse matrix."""
    return int(values.shape[0] if hasattr(values, "shape") else len(values))


def take_rows(values: Any, rows: Ints) -> Any:
    """Some rows of an array, a list, a sparse matrix or any data frame, in the same container."""
    if hasattr(values, "iloc"):
        return values.iloc[rows]
    if hasattr(values, "tocsr"):
        return values.tocsr()[rows]
    if hasattr(values, "to_pylist"):
        return values.take(rows)
    return values[rows] if hasattr(values, "shape") else [values[row] for row in rows]


def rising_rows(values: Any, rows: Ints | slice) -> Any:
    """`take_rows` for rows in rising order. It takes no copy if they are all the rows."""
    if isinstance(rows, slice):
        if isinstance(values, np.ndarray):
            return values[rows]
        rows = np.arange(*rows.indices(len(values)))
    return values if len(rows) == len(values) else take_rows(values, rows)


def require_aligned(**arguments: Any) -> None:
    """Refuse pandas arguments whose indexes hold the same labels in different orders.

    Rows are read by position, so one of them was sorted or shuffled without the others.
    """
    if isinstance(context := arguments.get("context"), list | tuple):
        arguments |= {f"context[{at}]": one for at, one in enumerate(context[:MOST_CONTEXTS])}
    indexed = [(name, one.index) for name, one in arguments.items() if hasattr(one, "iloc")]
    for (first, known), (name, index) in combinations(indexed, 2):
        if index.equals(known) or len(index) != len(known) or index.nlevels != known.nlevels:
            continue
        codes = known.append(index).factorize(use_na_sentinel=False)[0].reshape(2, -1)
        moved = codes[0] != codes[1]
        if moved.any() and np.array_equal(np.bincount(codes[0]), np.bincount(codes[1])):
            by_label = (
                f"pass {name}.loc[{first}.index]" if index.is_unique else "sort them together"
            )
            raise InputError(
                f"{name} has the index labels of {first} in another order.",
                f"To match rows by label, {by_label}; to match them by position, pass "
                f"{name}.to_numpy().",
                field=name.removesuffix("]").partition("[")[0],
                row=int(moved.argmax()),
                fault="is out of order",
            )


def row_labels(values: Any) -> Any:
    """What `require_aligned` needs of `values`, for an argument that comes in a later call."""
    return values.index.to_series() if hasattr(values, "iloc") else None


def _positions(found: list[Any], wanted: Any) -> list[int]:
    columns = {one: column for column, one in enumerate(found)}
    return [columns.get(one, -1) for one in wanted]


def _without_affixes(found: list[str], wanted: list[str]) -> list[str]:
    """Turn "p_ham" and "p_spam" into "ham" and "spam". Columns that only count up stay."""
    lower = [one.casefold() for one in found]
    counting = [[str(start + place) for place in range(len(found))] for start in (0, 1)]
    for label in filter(None, wanted if found else ()):
        before, inside, after = lower[0].rpartition(label.casefold())
        if inside and all(one.startswith(before) and one.endswith(after) for one in lower):
            cores = [one.removeprefix(before).removesuffix(after) for one in lower]
            if cores not in counting and set(map(meaning, cores)) == set(map(meaning, wanted)):
                return cores
    return found
