"""Whatever table the model reads, as numbers that trees can split."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints, as_array
from bqcp.inputs.columns import meaning
from bqcp.inputs.errors import CalibrationWarning, InputError, warn
from bqcp.inputs.frames import as_frame
from bqcp.inputs.labels import MISSING_SPELLINGS, listed
from bqcp.storage.objects import Stored

MOST_COLUMNS = 500
"""A wider X holds pixels, words or embeddings, and only the model's prediction is used."""
MOST_CATEGORIES, FEWEST_ROWS = 64, 4
"""A column keeps this many categories, each seen in so many rows."""
GAP = -np.inf


@dataclass(frozen=True, eq=False)
class Features(Stored):
    """The numbers and dates in the columns of X, and a flag for each common text and for gaps.

    Each cell is read by itself, whatever its column's type, so all libraries and batches agree.
    Images, sparse matrices and the like have no columns.
    """

    names: list[str] | None
    width: int
    numeric: list[int]
    """The columns that held numbers."""
    categories: dict[int, list[str]]
    """The common texts in each column that has some. A gap is the empty text."""

    @classmethod
    def fit(cls, X: Any, rows: Ints) -> Self:
        """What these `rows` of X show."""
        names, columns = _columns(X)
        numeric, categories = [], {}
        for place, column in enumerate(columns):
            numbers, codes, texts = _cells(column[rows])
            if (numbers > GAP).any():
                numeric.append(place)
            spelt, counts = np.unique(texts[codes[numbers == GAP]], return_counts=True)
            ranked = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
            if common := spelt[ranked[counts[ranked] >= FEWEST_ROWS]].tolist():
                categories[place] = common
        return cls(names, len(columns), numeric, categories)

    def read(self, X: Any, rows: int) -> Floats:
        """The numeric columns of X, and then each row's position among each column's categories."""
        used = sorted({*self.numeric, *self.categories})
        columns = _columns(X, self.names)[1] if used else []
        if used and (len(columns), len(columns and columns[0])) != (self.width, rows):
            raise InputError(
                f"The 'adaptive' score needs an X of {self.width} columns, as it learnt from, and "
                f"a row for each of the {rows} predictions; not {np.shape(X)}.",
                field="X",
            )
        numeric, categorical = [], []
        for place in used:
            numbers, codes, texts = _cells(columns[place])
            if place in self.numeric:
                numeric.append(numbers)
                if not (numbers > GAP).any():
                    self._warn_of_text(place, texts[codes])
            if place in self.categories:
                known = {text: code for code, text in enumerate(self.categories[place])}
                positions = np.array([known.get(text, -1) for text in texts])
                categorical.append(np.where(numbers == GAP, positions[codes], -1))
        return np.array(numeric + categorical, dtype=np.float64).reshape(-1, rows).T

    def _warn_of_text(self, place: int, texts: NDArray[Any]) -> None:
        usual = {"", *map(meaning, MISSING_SPELLINGS), *self.categories.get(place, ())}
        if (row := next((at for at, one in enumerate(texts) if one not in usual), None)) is None:
            return
        column = repr(self.names[place]) if self.names else place
        warn(
            CalibrationWarning(
                f"Column {column} of X held numbers or dates at calibration, and now has only text "
                f"such as {texts[row]!r}. The 'adaptive' score reads that as a gap, so coverage "
                "may be lower.",
                "Convert the column as it was converted for calibration.",
                field="X",
                row=row,
            )
        )

    def flagged(self, table: Floats) -> Floats:
        """What `read` gave, with a flag for each category. That is far wider, so pass a block."""
        count = len(self.numeric)
        flags = [
            table[:, [column]] == np.arange(len(common))
            for column, common in enumerate(self.categories.values(), count)
        ]
        return np.hstack([table[:, :count], *flags])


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


def _cells(column: NDArray[Any]) -> tuple[Floats, Ints, NDArray[Any]]:
    """Each cell's number, or `GAP`; and, for cells that have none, their codes among the texts."""
    if column.dtype.kind in "mM":
        column = (column - np.zeros((), column.dtype)) / np.timedelta64(1, "s")
    if column.dtype.kind in "biuf":
        numbers = np.fmax(np.ma.filled(column.astype(np.float64, copy=False), np.nan), GAP)
        return numbers, np.zeros(len(column), np.intp), np.array([""], dtype=object)
    import pandas as pd

    cells = pd.Series(column, dtype=object)
    codes, distinct = pd.factorize(cells.where(cells.notna(), "").astype(str))
    meant = pd.Series(list(map(meaning, distinct)), dtype=object)
    is_text = meant.map(type).eq(str)
    is_date = is_text & distinct.str.match(r"\d{4}[-/.]\d")
    dates = pd.to_datetime(distinct[is_date], errors="coerce", format="ISO8601", utc=True)
    values = meant.mask(is_text).to_numpy(np.float64, copy=True)
    values[is_date] = (dates - pd.Timestamp(0, tz="UTC")).total_seconds()
    return np.fmax(values, GAP)[codes], codes, meant.where(is_text, "").to_numpy(object)
