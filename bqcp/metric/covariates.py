"""The numbers from which local weights are learnt."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from bqcp.inputs.arrays import Floats, as_matrix, require_same_length
from bqcp.inputs.columns import column_names, in_known_order
from bqcp.inputs.errors import InputError
from bqcp.inputs.frames import as_frame
from bqcp.storage.objects import Stored


class CovariateReader(Protocol):
    """What `fit` learnt about the form of X."""

    def read(self, X: Any, predictions: Any) -> Floats:
        """X as a table of numbers, with a row for each of the model's `predictions`, if any."""


@dataclass(frozen=True, eq=False)
class AllColumns(Stored):
    """Without a model, X is a table of `width` columns of numbers, with none missing."""

    names: list[str] | None
    width: int

    @classmethod
    def fit(cls, X: Any) -> Self:
        return cls(column_names(X), as_matrix(X, "X").shape[1])

    def read(self, X: Any, predictions: Any) -> Floats:
        X = in_known_order(X, self.names, "X")
        table, names = _of_width(as_matrix(X, "X"), self.width), column_names(X)
        if names and self.names and names != self.names:
            raise InputError(f"X has the columns {names}, but fit saw {self.names}.", field="X")
        return table


@dataclass(frozen=True, eq=False)
class NumericColumns(Stored):
    """Beside a model, X is whatever the model reads, and any columns of numbers in it are used.

    A missing number counts as its column's training median.
    """

    names: list[str] | None
    medians: Floats

    @classmethod
    def fit(cls, X: Any, predictions: Any) -> Self:
        names, table = _numeric_part(X, len(predictions))
        known = (column[np.isfinite(column)] for column in table.T)
        return cls(names, np.array([np.median(each) if each.size else 0.0 for each in known]))

    def read(self, X: Any, predictions: Any) -> Floats:
        if not self.medians.size:
            return np.empty((len(predictions), 0))
        names, table = _numeric_part(X, len(predictions))
        if names is not None and self.names is not None:
            if absent := [name for name in self.names if name not in names]:
                raise InputError(
                    f"X has no numbers in the columns {absent}, where fit saw them.", field="X"
                )
            table = table[:, list(map(names.index, self.names))]
        require_same_length(X=table, predictions=predictions)
        return np.where(np.isfinite(_of_width(table, len(self.medians))), table, self.medians)


def _numeric_part(X: Any, rows: int) -> tuple[list[str] | None, Floats]:
    """The names and values of X's columns of numbers. Texts, images and the like have none."""
    if (frame := as_frame(X)) is not None:
        from narwhals import Float64, selectors

        numbers = frame.select((selectors.numeric() | selectors.boolean()).cast(Float64))
        values = numbers.to_numpy() if numbers.columns else np.empty((rows, 0))
        return list(map(str, numbers.columns)), values
    try:
        values = np.asarray(X, dtype=np.float64)
    except (TypeError, ValueError):
        return None, np.empty((rows, 0))
    return None, values.reshape(len(values), -1) if values.ndim in (1, 2) else np.empty((rows, 0))


def _of_width(table: Floats, width: int) -> Floats:
    if table.shape[1] != width:
        raise InputError(
            f"X has {table.shape[1]} columns of numbers, but fit saw {width} columns.",
            "Put each x in a row, also if there is only one.",
            field="X",
        )
    return table
