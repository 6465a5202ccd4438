"""Class and group labels of any type, turned into integer codes."""

import datetime as dt
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Bools, Ints, as_array, one_column, require, row_blocks
from bqcp.inputs.codes import dense_ranks
from bqcp.inputs.errors import CalibrationWarning, InputError, warn
from bqcp.inputs.frames import as_frame

MANY_ROWS = 2**14
"""From here on, it pays to avoid making or hashing a Python object for each row."""
MISSING_SPELLINGS = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"}
HOLDS_TIME = (dt.date, dt.timedelta, np.datetime64, np.timedelta64, tuple)


class LabelSet(list[Any]):
    """A row's predicted labels: a list, which no metric mistakes for an interval or a mask."""

    __slots__ = ()


def as_labels(values: Any, name: str) -> NDArray[Any]:
    """`values` with shape (n,), each label keeping its type. Several columns give tuples.

    >>> as_labels([["shop", 1], ["shop", 2]], "context").tolist()
    [('shop', 1), ('shop', 2)]
    """
    if (frame := as_frame(values)) is not None:
        return _joined([column.to_native() for column in frame.iter_columns()], name)
    if (coded := _coded_by_its_library(values)) is not None:
        return coded[1][coded[0]]
    if isinstance(values, list | tuple) and values and isinstance(values[0], str | tuple | list):
        array = np.array(values, dtype=object)
    elif (array := as_array(values)).dtype.kind == "U" and not isinstance(values, np.ndarray):
        array = np.asarray(values, dtype=object)  # or NumPy would turn 1 and NaN into text
    if array.size == 0:
        raise InputError(f"{name} has no rows.", "Pass at least one.", field=name)
    if np.ma.is_masked(array):
        _require_present(~np.ma.getmaskarray(array), array, name)
    if array.ndim == 2 and array.shape[1] > 1:
        return _joined(list(array.T), name)
    return one_column(np.asarray(array), name)


def factorize(values: Any, name: str) -> tuple[Ints, list[Any]]:
    """Each row's position among the distinct labels, and those in order of appearance."""
    codes, distinct = _coded_by_its_library(values) or _coded(as_labels(values, name), name)
    return codes, list(distinct) if distinct.dtype.kind in "mM" else distinct.tolist()


def encode(values: Any, positions: dict[Any, int], name: str) -> Ints:
    """Each row's code in `positions`, or -1. A date is the same label in every library's type."""
    if (count := _counting_up_to(values)) and count <= 4 * len(positions):
        table = np.array([positions.get(label, -1) for label in range(count)], np.intp)
        return np.asarray(table.take(values))
    codes, distinct = factorize(values, name)
    if any(isinstance(label, HOLDS_TIME) and label not in positions for label in distinct):
        positions = {_comparable(label): code for label, code in positions.items()}
        distinct = list(map(_comparable, distinct))
    return np.array([positions.get(label, -1) for label in distinct], dtype=np.intp)[codes]


def sorted_codes(values: Any, name: str) -> tuple[Ints, list[Any]]:
    """As `factorize`, with the labels sorted: numbers first, then the rest as text."""
    if _counting_up_to(values):
        codes, numbers = dense_ranks(values)
        return codes, numbers.tolist()
    codes, distinct = factorize(values, name)
    order = sorted(range(len(distinct)), key=lambda position: _sort_key(distinct[position]))
    return np.argsort(order)[codes], [distinct[position] for position in order]


def group_codes(values: Any, name: str) -> tuple[Ints, list[Any]]:
    """As `sorted_codes`, with a warning for a group whose name spells a missing value."""
    codes, labels = sorted_codes(values, name)
    if suspects := [code for code, label in enumerate(labels) if _spells_missing(label)]:
        rows = np.flatnonzero(np.isin(codes, suspects))
        warn(
            CalibrationWarning(
                f"{name} has {listed([labels[code] for code in suspects])} in {len(rows):,} of "
                f"{len(codes):,} rows. That is taken as a group, but may mean a missing value.",
                "Fill it in or, if it is a group, give it another name.",
                field=name,
                row=int(rows[0]),
                fault="may be missing",
            )
        )
    return codes, labels


def label_sets(members: Bools, classes: NDArray[Any]) -> NDArray[Any]:
    """A `LabelSet` for each row and level of (m, K, levels) booleans, as objects (m, levels)."""
    flat = members.transpose(0, 2, 1).reshape(-1, len(classes))
    labels = iter(classes[np.nonzero(flat)[1]].tolist())
    sets = (LabelSet(islice(labels, size)) for size in flat.sum(axis=1).tolist())
    return np.fromiter(sets, object, len(flat)).reshape(len(members), -1)


def listed(labels: Sequence[Any], most: int = 8) -> str:
    """A few labels, for a message."""
    rest = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(repr(label) for label in labels[:most]) + rest


def _counting_up_to(values: Any) -> int:
    """If `values` are whole numbers that can index a table no longer than they are: its length."""
    if type(values) is not np.ndarray or values.ndim != 1 or values.dtype.kind != "i":
        return 0
    count = int(values.max(initial=-1)) + 1
    return count if 0 < count <= len(values) and values.min() >= 0 else 0


def _joined(columns: list[Any], name: str) -> NDArray[Any]:
    """One label for each row of several columns. Equal rows share one tuple."""
    import pandas as pd

    if len(columns) < 2:
        return as_labels(columns[0] if columns else [], name)
    coded = [factorize(column, name) for column in columns]
    codes = coded[0][0]
    for more, distinct in coded[1:]:
        codes = pd.factorize(codes * len(distinct) + more)[0]
    rows = _a_row_of_each(codes)
    parts = [map(distinct.__getitem__, own[rows].tolist()) for own, distinct in coded]
    tuples: NDArray[Any] = np.fromiter(zip(*parts, strict=True), object, len(rows))[codes]
    return tuples


def _coded_by_its_library(values: Any) -> tuple[Ints, NDArray[Any]] | None:
    """The codes and labels of a long column of text, with nothing missing; otherwise None."""
    if not (hasattr(values, "to_numpy") and len(values) > MANY_ROWS):
        return None
    import narwhals as nw

    column = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(column, nw.Series) or column.dtype not in (
        nw.String,
        nw.Categorical,
        nw.Enum,
    ):
        return None
    if column.implementation.is_pandas():
        codes, distinct = values.factorize()
        return (codes, np.asarray(distinct)) if codes.min() >= 0 else None
    if column.null_count() or not isinstance(column[0], str):
        return None
    column = column.cast(nw.String)
    distinct = column.unique(maintain_order=True).to_list()
    positions = column.replace_strict(distinct, list(range(len(distinct))), return_dtype=nw.Int64)
    return positions.to_numpy().astype(np.intp), np.array(distinct, dtype=object)


def _coded(labels: NDArray[Any], name: str) -> tuple[Ints, NDArray[Any]]:
    import pandas as pd

    if len(labels) > MANY_ROWS and (repeats := _repeats(labels)) is not None:
        codes, distinct = pd.factorize(labels[_a_row_of_each(repeats)])
        codes = codes[repeats]
    else:
        try:
            codes, distinct = pd.factorize(labels)
        except TypeError as error:
            remedy = "Use numbers, text, dates or tuples of those."
            raise InputError(f"{name} must hold labels: {error}.", remedy, field=name) from None
    _require_present(codes >= 0, labels, name)
    if labels.dtype.kind == "O" and isinstance(distinct[0], tuple):
        whole = [not isinstance(one, tuple) or not any(map(pd.isna, one)) for one in distinct]
        if not all(whole):
            _require_present(np.array(whole)[codes], labels, name)
    return codes, distinct


def _repeats(labels: NDArray[Any]) -> Ints | None:
    """Codes that only equal labels share, where integers can stand in for text or objects."""
    import pandas as pd

    codes: Ints
    if labels.dtype.kind == "O":
        addresses = np.frombuffer(labels.tobytes(), np.intp)
        if 2 * len(pd.unique(addresses[:MANY_ROWS])) < MANY_ROWS:
            codes = pd.factorize(addresses)[0]
            return codes
    elif labels.dtype.kind == "U":
        letters = np.ascontiguousarray(labels).view(np.uint32).reshape(len(labels), -1)
        factors = np.random.default_rng(0).integers(2**32, size=letters.shape[1], dtype=np.uint32)
        codes = pd.factorize(letters @ factors)[0]
        distinct, blocks = letters[_a_row_of_each(codes)], row_blocks(*letters.shape)
        if all((distinct.take(codes[rows], axis=0) == letters[rows]).all() for rows in blocks):
            return codes
    return None


def _a_row_of_each(codes: Ints) -> Ints:
    rows = np.empty(codes.max() + 1, np.intp)
    rows[codes] = np.arange(len(codes))
    return rows


def _require_present(present: Any, labels: NDArray[Any], name: str) -> None:
    require(present, labels, name, "is missing", "Fill it in or remove the row.")


def _comparable(label: Any) -> Any:
    """Dates and durations in pandas' types, in UTC where they have a zone. The rest as it is."""
    import pandas as pd

    if isinstance(label, tuple):
        return tuple(map(_comparable, label))
    if isinstance(label, dt.date | np.datetime64):
        moment = pd.Timestamp(label)
        return moment if moment.tz is None else moment.tz_convert(None)
    if isinstance(label, dt.timedelta | np.timedelta64):
        return pd.Timedelta(label)
    return label


def _sort_key(label: Any) -> tuple[Any, ...]:
    if isinstance(label, tuple):
        return 2, tuple(map(_sort_key, label))
    return (0, label) if isinstance(label, int | float) else (1, str(label))


def _spells_missing(label: Any) -> bool:
    if isinstance(label, tuple):
        return any(map(_spells_missing, label))
    return isinstance(label, str) and label.strip() in MISSING_SPELLINGS
