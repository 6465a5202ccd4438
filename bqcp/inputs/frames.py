"""Data frames of any library, read through Narwhals."""

from typing import Any

import numpy as np

from bqcp.inputs.arrays import as_array
from bqcp.inputs.errors import InputError


def as_frame(table: Any) -> Any:
    """A Narwhals frame, or None for anything but a data frame whose columns have distinct names."""
    if not hasattr(table, "columns"):
        return None
    import narwhals as nw

    try:
        frame = nw.from_native(table, pass_through=True)
    except nw.exceptions.DuplicateError:
        return None
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return frame
    return nw.from_arrow(table, backend="pyarrow") if hasattr(table, "to_pylist") else None


def as_table(values: Any) -> Any:
    """A data frame or a sparse matrix as it is, and anything else as an array (n, d)."""
    if hasattr(values, "tocsr") or as_frame(values) is not None:
        return values
    array = as_array(values)
    return array.reshape(len(array), -1)


def stacked(**tables: Any) -> Any:
    """The rows of two `as_table`s in one, like the first. Categories are those of both."""
    import narwhals as nw
    import pandas as pd
    from scipy import sparse

    (name, first), (other, second) = tables.items()
    if first.shape[1] != second.shape[1]:
        raise InputError(
            f"{name} has shape {first.shape}, but {other} has {second.shape}.", field=other
        )
    if sparse.issparse(first) or sparse.issparse(second):
        return sparse.vstack([sparse.csr_matrix(one) for one in (first, second)], format="csr")
    top, bottom = as_frame(first), as_frame(second)
    if top is None or bottom is None:
        return np.vstack([first, second])
    if bottom.implementation != top.implementation:
        bottom = nw.from_arrow(bottom, backend=top.implementation)
    bottom = bottom.rename(dict(zip(bottom.columns, top.columns, strict=True)))
    if top.implementation.is_pandas():
        both = pd.concat([first, bottom.to_native()], ignore_index=True)
        return both.astype(dict.fromkeys(first.select_dtypes("category"), "category"))
    differing = {
        column: kind for column, kind in top.schema.items() if kind != bottom.schema[column]
    }
    common = [
        nw.col(column).cast(nw.Float64 if kind.is_numeric() else nw.Categorical)
        for column, kind in differing.items()
    ]
    return nw.concat([one.with_columns(common) for one in (top, bottom)]).to_native()
