"""Whatever table the model reads, as numbers that trees can split."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints, as_array
from bqcp.inputs.errors import InputError
from bqcp.inputs.frames import as_frame
from bqcp.inputs.labels import listed
from bqcp.storage.objects import Stored

MOST_COLUMNS = 500
"""A wider X holds pixels, words or embeddings, and only the model's prediction is used."""
MOST_CATEGORIES, FEWEST_ROWS = 64, 4
"""A text column keeps this many categories, each seen in so many rows."""
GAP = -np.inf


@dataclass(frozen=True, eq=False)
class Features(Stored):
    """The columns of X: numbers and dates as they are, and a flag for each category and for gaps.

    Texts, images, sparse matrices and the like have no columns. Flags multiply the width of a
    table, so `read` leaves them out, and `flagged` adds them to a block of its rows.
    """

    names: list[str] | None
    categories: list[list[str] | None]
    """For each column, its common values if it holds text."""
    sources: Ints
    """For each flag, the column that it looks at."""
    codes: Floats
    """For each flag, the value that sets it."""

    @classmethod
    def fit(cls, X: Any, rows: Ints) -> Self:
        """What these `rows` of X show."""
        names, columns = _columns(X)
        categories = [_categories(column[rows]) for column in columns]
        flags = [
            (place, code)
            for place, (column, common) in enumerate(zip(columns, categories, strict=True))
            for code in (range(len(common)) if common is not None else [GAP])
            if common is not None or (_numbers(column[rows]) == GAP).any()
        ]
        sources, codes = np.reshape(flags, (-1, 2)).T
        return cls(names, categories, sources.astype(np.intp), codes.astype(np.float64))

    def read(self, X: Any, rows: int) -> Floats:
        """X as (rows, columns), with each text as its position among the categories."""
        table = np.empty((rows, len(self.categories)), order="F")
        for place, column in enumerate(self._matched(X) if self.categories else ()):
            if len(column) != rows:
                raise InputError(f"X has {len(column)} rows, but {rows} predictions.", field="X")
            common = self.categories[place]
            table[:, place] = _numbers(column) if common is None else _positions(column, common)
        return table

    def flagged(self, table: Floats) -> Floats:
        numbers = [common is None for common in self.categories]
        return np.hstack([table[:, numbers], table[:, self.sources] == self.codes])

    def _matched(self, X: Any) -> list[NDArray[Any]]:
        columns = _columns(X, self.names)[1]
        if len(columns) != len(self.categories):
            raise InputError(
                f"X has {len(columns)} columns, but the 'adaptive' score learnt from "
                f"{len(self.categories)}.",
                field="X",
            )
        return columns


def _columns(X: Any, known: list[str] | None = None) -> tuple[list[str] | None, list[NDArray[Any]]]:
    """The names and the values of X's columns. Of a data frame, only those that are `known`."""
    if (frame := as_frame(X)) is not None:
        plain = {str(name): name for name, kind in frame.schema.items() if not kind.is_nested()}
        if absent := [name for name in known or () if name not in plain]:
            raise InputError(
                f"X lacks the columns {listed(absent)}, which the 'adaptive' score learnt from.",
                field="X",
            )
        names = known or (list(plain) if len(plain) <= MOST_COLUMNS else [])
        return names, [frame.get_column(plain[name]).to_numpy() for name in names]
    table = np.array(X, dtype=object) if isinstance(X, list | tuple) else as_array(X)
    if table.ndim not in (1, 2) or table.size > MOST_COLUMNS * len(table):
        return None, []
    return None, list(table.reshape(len(table), -1).T)


def _numbers(column: NDArray[Any]) -> Floats:
    if column.dtype.kind in "mM":
        origin = np.zeros((), column.dtype)
        column = (column - origin) / np.timedelta64(1, "s")
    elif column.dtype.kind not in "biuf":
        import pandas as pd

        column = pd.to_numeric(pd.Series(column, dtype=object), errors="coerce")
        column = column.to_numpy(np.float64, na_value=np.nan)  # type: ignore[attr-defined]
    return np.fmax(np.ma.filled(column.astype(np.float64), np.nan), GAP)


def _categories(column: NDArray[Any]) -> list[str] | None:
    """None for a column of numbers, also if they are stored as objects or as text."""
    import pandas as pd

    if column.dtype.kind in "biufmM" or (pd.isna(column) | (_numbers(column) > GAP)).all():
        return None
    counts = _texts(column).value_counts().sort_index().nlargest(MOST_CATEGORIES)
    return list(counts.index[counts >= FEWEST_ROWS])


def _positions(column: NDArray[Any], common: list[str]) -> Any:
    import pandas as pd

    return pd.Index(common, dtype=object).get_indexer(_texts(column))


def _texts(column: NDArray[Any]) -> Any:
    """A gap is the empty text, however its library spells it."""
    import pandas as pd

    cells = pd.Series(column, dtype=object)
    return cells.where(cells.notna(), "").astype(str)
