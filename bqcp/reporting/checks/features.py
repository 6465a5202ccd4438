"""The columns by which rows are sliced, from whatever table a user has."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bqcp.inputs.arrays import Ints, as_array
from bqcp.inputs.columns import column_names, take_rows
from bqcp.inputs.errors import InputError
from bqcp.inputs.frames import as_frame
from bqcp.inputs.labels import listed
from bqcp.predictors.keeping import MOST_FEATURES


def named_columns(slices: Any, *tables: Any) -> list[str] | None:
    """`slices` as names of columns of the `tables`; None if it is a table itself."""
    names = [slices] if isinstance(slices, str) else slices
    if not (isinstance(names, list | tuple) and names and all(isinstance(n, str) for n in names)):
        return None
    known = list(dict.fromkeys(name for table in tables for name in column_names(table) or ()))
    if unknown := [name for name in names if name not in known]:
        if tables[0] is not None and len(names) == len(tables[0]):
            return None
        raise InputError(
            f"slices names {listed(unknown)}, but X has {listed(known, 20) or 'no names'}.",
            "Name columns of X, or pass a table with a row for each test row.",
            field="slices",
        )
    return list(names)


def sampled_features(
    table: Any, rows: Ints, total: int, field: str, names: list[str] | None = None
) -> pd.DataFrame:
    """These `rows` of a table that must have `total`; with `names`, only such columns."""
    if names is not None:
        if not set(names) <= set(column_names(table) or ()):
            return as_features(None)
        table = as_frame(table).select(names).to_native()
    if isinstance(table, Mapping):
        columns = [sampled_features(one, rows, total, field).iloc[:, 0] for one in table.values()]
        return pd.DataFrame(dict(zip(map(str, table), columns, strict=True)))
    if np.isscalar(table) or not hasattr(table, "__len__") or hasattr(table, "tocsr"):
        remedy = "Pass a data frame, a dict of columns or a dense array."
        raise InputError(f"{field} cannot be a {type(table).__name__}.", remedy, field=field)
    if len(table) != total:
        side = "test" if field == "slices" else "calibration"
        problem = f"{field} has {len(table):,} rows, but there are {total:,} {side} rows."
        raise InputError(problem, "Give one for each, in the same order.", field=field)
    features = as_features(take_rows(table, rows))
    if features.shape[1] > MOST_FEATURES:
        problem = f"{field} has {features.shape[1]:,} columns, and the limit is {MOST_FEATURES}."
        raise InputError(problem, "Pass those that could name a slice.", field=field)
    return features


def as_features(table: Any) -> pd.DataFrame:
    """A pandas frame whose columns have distinct names. None has no columns."""
    if table is None:
        return pd.DataFrame()
    if hasattr(table, "iloc"):
        frame = pd.DataFrame(table).reset_index(drop=True)
    elif (other := as_frame(table)) is not None:
        frame = pd.DataFrame({name: other.get_column(name).to_numpy() for name in other.columns})
    else:
        array = np.array(table, dtype=object) if isinstance(table, list) else as_array(table)
        frame = pd.DataFrame(array.reshape(len(array), -1))
        if isinstance(name := getattr(table, "name", None), str) and name:
            frame.columns = [name]
    names = [name if isinstance(name, str) else f"column {name}" for name in frame.columns]
    frame = frame.set_axis(names, axis=1).infer_objects()
    return frame.loc[:, ~frame.columns.duplicated()]
