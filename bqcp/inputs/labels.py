"""Class and group labels of any type, turned into integer codes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Ints, one_column, require
from bqcp.inputs.errors import InputError


def as_labels(values: Any, name: str) -> NDArray[Any]:
    """`values` with shape (n,), each label keeping its type."""
    array = np.asarray(values)
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        array = np.asarray(values, dtype=object)  # or NumPy would turn 1 and NaN into text
    if array.size == 0:
        raise InputError(f"{name} has no rows.", "Pass at least one.", field=name)
    return one_column(array, name)


def factorize(values: Any, name: str) -> tuple[Ints, list[Any]]:
    """The distinct labels, in order of appearance, and each row's position among them."""
    import pandas as pd

    labels = as_labels(values, name)
    codes, distinct = pd.factorize(labels)
    require(codes >= 0, labels, name, "is missing", "Fill it in or remove the row.")
    return codes, list(distinct) if distinct.dtype.kind in "mM" else distinct.tolist()


def encode(values: Any, positions: dict[Any, int], name: str) -> Ints:
    """Each row's code in `positions`, or -1 for a label that is not there."""
    codes, distinct = factorize(values, name)
    return np.array([positions.get(label, -1) for label in distinct], dtype=np.intp)[codes]


def sorted_codes(values: Any, name: str) -> tuple[Ints, list[Any]]:
    """As `factorize`, with the labels sorted: numbers first, then the rest as text."""
    codes, distinct = factorize(values, name)
    keys = [(0, one, "") if isinstance(one, int | float) else (1, 0, str(one)) for one in distinct]
    order = sorted(range(len(distinct)), key=keys.__getitem__)
    return np.argsort(order)[codes], [distinct[position] for position in order]


def listed(labels: Sequence[Any], most: int = 8) -> str:
    """A few labels, for a message."""
    rest = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(repr(label) for label in labels[:most]) + rest
