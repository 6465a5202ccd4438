"""Data frames of any library, read through Narwhals."""

from typing import Any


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
