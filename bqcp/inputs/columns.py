"""The column names of data frames, which must mean later what they meant at first."""

from itertools import combinations
from typing import Any

from bqcp.inputs.arrays import Ints
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed


def column_names(table: Any) -> list[str] | None:
    """None for anything but a data frame."""
    return list(map(str, table.columns)) if hasattr(table, "columns") else None


def in_known_order(table: Any, known: list[str] | None, name: str) -> Any:
    """A data frame with the `known` columns, in their order. Without names, positions count."""
    names = column_names(table)
    if names is None or known is None or names == known:
        return table
    if sorted(names) == sorted(set(known)):
        original = dict(zip(names, table.columns, strict=True))
        return table[[original[column] for column in known]]
    places = {column: place for place, column in enumerate(known)}
    if any(places.get(column, place) != place for place, column in enumerate(names)):
        raise InputError(
            f"{name} has the columns {listed(names)}, where {listed(known)} were expected.",
            "Rename them, or pass an array in that order.",
            field=name,
        )
    return table


def require_aligned(**arguments: Any) -> None:
    """Refuse pandas arguments whose indexes hold the same labels in different orders.

    Rows are read by position, so one of them was sorted or shuffled without the others.
    """
    indexed = [(name, one.index) for name, one in arguments.items() if hasattr(one, "iloc")]
    for (first, known), (name, index) in combinations(indexed, 2):
        if len(index) != len(known) or index.equals(known):
            continue
        if index.isin(known).all() and known.isin(index).all():
            raise InputError(
                f"{name} has the index labels of {first} in another order.",
                f"To match rows by label, pass {name}.loc[{first}.index]; to match them by "
                f"position, pass {name}.to_numpy().",
                field=name,
                row=int((index.to_numpy() != known.to_numpy()).argmax()),
                fault="is out of order",
            )


def take_rows(values: Any, rows: Ints) -> Any:
    """Some rows of an array, a list, a sparse matrix or any data frame, in the same container."""
    from sklearn.utils import _safe_indexing

    return _safe_indexing(values, rows)
