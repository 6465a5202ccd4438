"""What a report is made of. All text is plain: each format escapes it for itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np


@dataclass(frozen=True)
class Alert:
    """A paragraph that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Bars:
    """What a page draws under one `column` of a table, in percent of the cell's width."""

    column: int
    target: float
    rows: list[tuple[float, float, float]]
    """Each row's two ends, and its dot. NaN for a row that has none."""
    key: str

    @classmethod
    def of(cls, column: int, target: float, rows: Any, key: str = "") -> Self:
        values = np.reshape(rows, (-1, 3)).astype(np.float64)
        values[:, :2].sort(axis=1)
        low, high = np.nanmin(values, initial=target), np.nanmax(values, initial=target)
        scale = 100 / (high - low or 1)
        scaled = ((values - low) * scale).round(1).tolist()
        return cls(column, round((target - low) * scale, 1), list(map(tuple, scaled)), key)


@dataclass(frozen=True)
class Table:
    """The first cell of each row names it. The other cells are figures, unless it is `prose`."""

    header: list[str]
    rows: list[list[str]]
    prose: bool = False
    marked: Sequence[int] = ()
    """The rows that are a reason for the verdict."""
    bars: Bars | None = None


Block: TypeAlias = str | Alert | Table


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    blocks: list[Block]
