"""Weights that fade with age."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, as_vector, one_column, require
from bqcp.inputs.errors import InputError
from bqcp.weighting.base import CalibrationRows, Context, Weigher, Weighting
from bqcp.weighting.shared import SharedWeigher


@dataclass(frozen=True)
class Decay(Weighting):
    """Halve a row's weight for every `half_life` of its age; the test point has weight 1.

    `context` is each row's time: numbers, or dates with a timedelta as `half_life`. Without times,
    the calibration rows are one step apart, and the test point comes next. They come oldest first,
    or in the order of the dates in a pandas index. A test point with no time, or one before the
    newest calibration row, counts as that row's contemporary.

    >>> from bqcp import ConformalRegressor
    >>> errors = [10] * 300 + [1] * 200
    >>> ConformalRegressor(weighting=Decay(50)).calibrate([0] * 500, errors).predict_interval([0])
    array([[-1.,  1.]])
    """

    half_life: float | timedelta | np.timedelta64

    averages_over = "the recent past"
    assumes = "New rows resemble the recent calibration rows. A sudden change is not counted here."
    entries = "weight"

    def __post_init__(self) -> None:
        if isinstance(self.half_life, str):
            raise InputError(
                "half_life must be a number, or a duration such as datetime.timedelta(days=30); "
                f"not {self.half_life!r}.",
                field="half_life",
            )
        if not self._span > 0:
            raise InputError(
                f"half_life must be positive, not {self.half_life!r}.", field="half_life"
            )

    def read(self, context: Any, X: Any) -> Context | None:
        if self._dated:
            return None if context is None else _seconds(context)
        if context is not None and np.asarray(context).dtype.kind == "M":
            raise InputError(
                "context holds dates, so half_life must be a datetime.timedelta.", field="context"
            )
        return None if context is None else as_vector(context, "context")

    def bind(self, rows: CalibrationRows) -> Weigher:
        if self._dated and rows.context is None:
            raise InputError(
                "half_life is a duration, so Decay needs each row's date as context=.",
                field="half_life",
            )
        return DecayWeigher(self, rows, self._span)

    @property
    def _dated(self) -> bool:
        return isinstance(self.half_life, timedelta | np.timedelta64)

    @property
    def _span(self) -> float:
        span: Any = self.half_life
        return float(np.timedelta64(span) / np.timedelta64(1, "s") if self._dated else span)


class DecayWeigher(SharedWeigher):
    def __init__(self, decay: Decay, rows: CalibrationRows, half_life: float) -> None:
        self.half_life, self.timed = half_life, rows.context is not None
        steps = np.arange(len(rows.scores)) if rows.steps is None else rows.steps
        times = rows.context if self.timed else steps
        self.newest = times.max()
        super().__init__(decay, rows, np.exp2((times - self.newest) / half_life))

    @property
    def effective_size(self) -> float:
        own = float(self.test_weights(None, False))
        return float((self.tails.total[0] + own) ** 2 / (self.tails.squares[0] + own**2))

    def test_weights(self, context: Context | None, confident: bool) -> Floats:
        if context is not None and not self.timed:
            raise InputError("Decay was calibrated without times, so it takes no context= here.")
        elapsed = float(not self.timed) if context is None else context - self.newest
        return np.asarray(np.exp2(np.clip(elapsed / self.half_life, 0, 1000)))


def _seconds(dates: Any) -> Floats:
    import pandas as pd

    column = one_column(np.asarray(dates), "context")
    if column.dtype.kind in "biuf":
        raise InputError(
            "context holds numbers, so half_life must be a number too.", field="context"
        )
    moments = pd.to_datetime(column, utc=True, format="ISO8601", errors="coerce")
    require(moments.notna(), column, "context", "has no date", "Write dates as 2025-01-31.")
    return as_vector((moments - pd.Timestamp(0, tz="UTC")).total_seconds(), "context")
