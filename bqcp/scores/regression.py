"""Scores for a numeric response, each with the interval that inverts it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, as_floats, one_column, require
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed

Pair: TypeAlias = tuple[Floats, Floats]
OTHER_SCORE: dict[str, Any] = {"field": "predictions", "settings": {"score": "adaptive"}}


@runtime_checkable
class RegressionScore(Protocol):
    """What a score of your own must offer. It sees the rows in blocks, and each row by itself.

    Calibration checks that every row lies in its own interval at its own score. The attributes
    `lowest` (the least value that the score can take) and `measure` (what twice the threshold is,
    for reports) and the method ``point(predictions)`` are optional.

    >>> class Squared:
    ...     def __call__(self, predictions, y):
    ...         return (y - predictions) ** 2
    ...     def interval(self, predictions, threshold):
    ...         return predictions - threshold**0.5, predictions + threshold**0.5
    >>> isinstance(Squared(), RegressionScore)
    True
    """

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        """(m,) scores; higher means a worse fit."""

    def interval(self, predictions: Floats, threshold: Floats) -> tuple[Floats, Floats]:
        """The lowest and highest y whose score is at most `threshold`. Either may be infinite."""


class Score(ABC):
    """A score with nothing left optional. It is the larger of a signed score for each end."""

    @property
    def lowest(self) -> float:
        return 0.0

    @property
    def measure(self) -> str:
        return "threshold"

    def read(self, predictions: Any) -> Floats:
        """A model's output, checked, in the shape that the score takes."""
        points = as_floats(predictions, "predictions")
        if points.shape[1:] not in ((), (1,)):
            raise InputError(
                f"The score needs predictions of shape (n,), like y; not {points.shape}.",
                "For a point and its scale, or for quantiles, use the score 'normalized' or 'cqr'.",
                field="predictions",
                settings={"score": None},
            )
        return one_column(points, "predictions")

    def require_usable(self, predictions: Floats) -> None:
        """Refuse a prediction that has no score."""
        return

    def require_defined(self, y: Floats) -> None:
        """Refuse a y that has no score."""
        return

    def point(self, predictions: Floats) -> Floats:
        """One number for each row."""
        return predictions if predictions.ndim == 1 else predictions[:, 0]

    def clipped(self, predictions: Floats, lowest: float, highest: float) -> Floats:
        """The predictions, moved into the range that y can have."""
        return predictions.clip(lowest, highest)

    @abstractmethod
    def excess(self, predictions: Floats, y: Floats) -> Pair:
        """The thresholds at which the lower end falls to y, and the upper end rises to it."""

    @abstractmethod
    def ends(self, predictions: Floats, below: Floats, above: Floats) -> Pair:
        """The inverse of `excess`: the lower end at one threshold and the upper at another."""

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        return np.maximum(*self.excess(predictions, y))

    def is_above(self, predictions: Floats, y: Floats) -> Bools:
        """Whether the upper end, and not the lower, is the one that reaches y."""
        return np.less(*self.excess(predictions, y))

    def interval(self, predictions: Floats, threshold: Floats) -> Pair:
        return self.ends(predictions, threshold, threshold)


class Residual(Score):
    """The size of a signed residual, which rises with y."""

    @abstractmethod
    def residual(self, predictions: Floats, y: Floats) -> Floats: ...

    @abstractmethod
    def response(self, predictions: Floats, residual: Floats) -> Floats:
        """The y that has this residual."""

    def excess(self, predictions: Floats, y: Floats) -> Pair:
        residual = self.residual(predictions, y)
        return -residual, residual

    def ends(self, predictions: Floats, below: Floats, above: Floats) -> Pair:
        return self.response(predictions, -below), self.response(predictions, above)

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        return np.abs(self.residual(predictions, y))


class Absolute(Residual):
    """``abs(y - f)``, for predictions (n,)."""

    measure = "width"

    def residual(self, predictions: Floats, y: Floats) -> Floats:
        return y - predictions

    def response(self, predictions: Floats, residual: Floats) -> Floats:
        return predictions + residual

    def is_above(self, predictions: Floats, y: Floats) -> Bools:
        return y > predictions

    def interval(self, predictions: Floats, threshold: Floats) -> Pair:
        return predictions - threshold, predictions + threshold


class Relative(Residual):
    """``abs(y - f) / abs(f)``, for predictions (n,) that are not 0."""

    measure = "width over prediction"

    def require_usable(self, predictions: Floats) -> None:
        remedy = "The 'relative' score divides by it: use 'adaptive', which learns a scale."
        require(predictions != 0, predictions, "The prediction", "is 0", remedy, **OTHER_SCORE)

    def residual(self, predictions: Floats, y: Floats) -> Floats:
        return (y - predictions) / np.abs(predictions)

    def response(self, predictions: Floats, residual: Floats) -> Floats:
        return predictions + residual * np.abs(predictions)


class Log(Residual):
    """``abs(log(y / f))``, for positive predictions (n,) and y. Intervals are f / c to f * c."""

    measure = "width on the log scale"
    REMEDY = "The 'log' score takes its logarithm: use 'adaptive', with a lower bound of 0."

    def require_usable(self, predictions: Floats) -> None:
        fault = "is not positive"
        require(predictions > 0, predictions, "The prediction", fault, self.REMEDY, **OTHER_SCORE)

    def require_defined(self, y: Floats) -> None:
        require(y > 0, y, "y", "is not positive", self.REMEDY, settings={"score": "adaptive"})

    def residual(self, predictions: Floats, y: Floats) -> Floats:
        return np.log(y / predictions)

    def response(self, predictions: Floats, residual: Floats) -> Floats:
        return predictions * np.exp(residual)


class Normalized(Residual):
    """``abs(y - f) / scale``, for predictions (n, 2): the point and a positive scale."""

    measure = "width over scale"

    def read(self, predictions: Any) -> Floats:
        pairs = _as_columns(predictions, "normalized", (2,), "(n, 2), the point and its scale")
        scale = pairs[:, 1]
        remedy = "Give the scale model a floor."
        require(scale > 0, scale, "The scale", "is not positive", remedy, field="predictions")
        return pairs

    def clipped(self, predictions: Floats, lowest: float, highest: float) -> Floats:
        return predictions.clip([lowest, 0], [highest, np.inf])

    def residual(self, predictions: Floats, y: Floats) -> Floats:
        return (y - predictions[:, 0]) / predictions[:, 1]

    def response(self, predictions: Floats, residual: Floats) -> Floats:
        return predictions[:, 0] + residual * predictions[:, 1]


class Adaptive(Residual):
    """The distance of y from a learnt centre, over the learnt scale on that side of it.

    It reads predictions (n,). A `LearntScale` then widens them to (n, 4): the point, the centre,
    and the scales below and above.
    """

    measure = "width over scale"

    def clipped(self, predictions: Floats, lowest: float, highest: float) -> Floats:
        if predictions.ndim == 1:
            return predictions.clip(lowest, highest)
        return predictions.clip([lowest, lowest, 0, 0], [highest, highest, np.inf, np.inf])

    def residual(self, predictions: Floats, y: Floats) -> Floats:
        _, centre, below, above = predictions.T
        return np.asarray((y - centre) / np.where(y < centre, below, above))

    def response(self, predictions: Floats, residual: Floats) -> Floats:
        _, centre, below, above = predictions.T
        return np.asarray(centre + residual * np.where(residual < 0, below, above))


class CQR(Score):
    """``max(lo - y, y - hi)``, for a lower and an upper quantile (n, 2), or with a median (n, 3).

    Each row's quantiles are sorted, at calibration and at prediction alike, so they may cross. A
    negative threshold narrows the interval, at most to the median or else the point midway.
    """

    lowest = -np.inf
    measure = "added width"

    def read(self, predictions: Any) -> Floats:
        shapes = "(n, 2), the lower and the upper quantile, or (n, 3) with the median"
        quantiles = _as_columns(predictions, "cqr", (2, 3), shapes)
        if quantiles.shape[1] == 3:
            return np.sort(quantiles, axis=1)
        return np.column_stack([np.minimum(*quantiles.T), np.maximum(*quantiles.T)])

    def point(self, predictions: Floats) -> Floats:
        if predictions.shape[1] == 3:
            return predictions[:, 1]
        return (predictions[:, 0] + predictions[:, 1]) / 2

    def excess(self, predictions: Floats, y: Floats) -> Pair:
        return predictions[:, 0] - y, y - predictions[:, -1]

    def ends(self, predictions: Floats, below: Floats, above: Floats) -> Pair:
        return predictions[:, 0] - below, predictions[:, -1] + above

    def interval(self, predictions: Floats, threshold: Floats) -> Pair:
        middle, (lower, upper) = self.point(predictions), super().interval(predictions, threshold)
        return np.minimum(lower, middle), np.maximum(upper, middle)


@dataclass(frozen=True)
class OwnScore(Score):
    """A `RegressionScore` with its answers checked, and defaults for what it leaves out."""

    score: RegressionScore

    @property
    def lowest(self) -> float:
        return getattr(self.score, "lowest", -np.inf)

    @property
    def measure(self) -> str:
        return getattr(self.score, "measure", "threshold")

    def read(self, predictions: Any) -> Floats:
        array = np.atleast_1d(as_floats(predictions, "predictions"))
        return array[:, 0] if array.shape[1:] == (1,) else array

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        return _one_each(self.score(predictions, y), len(y), "The score")

    def interval(self, predictions: Floats, threshold: Floats) -> Pair:
        lower, upper = np.full(len(predictions), -np.inf), np.full(len(predictions), np.inf)
        threshold = np.broadcast_to(threshold, len(predictions))
        bounded = threshold < np.inf
        if count := int(bounded.sum()):
            rows = slice(None) if bounded.all() else bounded
            lower[rows], upper[rows] = (
                _one_each(np.full(count, end) if np.ndim(end) == 0 else end, count, "The interval")
                for end in self.score.interval(predictions[rows], threshold[rows])
            )
        return lower, upper

    def point(self, predictions: Floats) -> Floats:
        if hasattr(self.score, "point"):
            return _one_each(self.score.point(predictions), len(predictions), "The point")
        return predictions.reshape(len(predictions), -1)[:, 0]

    def clipped(self, predictions: Floats, lowest: float, highest: float) -> Floats:
        return predictions  # nothing says which of its columns are on the scale of y

    def excess(self, predictions: Floats, y: Floats) -> Pair:
        scores, point = self(predictions, y), self.point(predictions)
        return np.where(y < point, scores, -np.inf), np.where(y > point, scores, -np.inf)

    def ends(self, predictions: Floats, below: Floats, above: Floats) -> Pair:
        point = self.point(predictions)
        lower = self.interval(predictions, np.where(below > -np.inf, below, np.inf))[0]
        upper = self.interval(predictions, np.where(above > -np.inf, above, np.inf))[1]
        return (
            np.where(below > -np.inf, np.minimum(lower, point), point),
            np.where(above > -np.inf, np.maximum(upper, point), point),
        )


BY_NAME: dict[str, Score] = {
    "absolute": Absolute(),
    "adaptive": Adaptive(),
    "relative": Relative(),
    "log": Log(),
    "normalized": Normalized(),
    "cqr": CQR(),
}


def as_score(score: Any) -> Score:
    """A score from its name, or from an object that follows `RegressionScore`."""
    if isinstance(score, str) and score in BY_NAME:
        return BY_NAME[score]
    if isinstance(score, type) or not isinstance(score, RegressionScore):
        raise InputError(
            f"score must be one of {listed(list(BY_NAME))}, or an object with __call__("
            f"predictions, y) and interval(predictions, threshold); not {score!r}.",
            field="score",
        )
    return OwnScore(score)


def _as_columns(predictions: Any, score: str, widths: tuple[int, ...], shapes: str) -> Floats:
    table = as_floats(predictions, "predictions")
    if table.ndim != 2 or table.shape[1] not in widths:
        raise InputError(
            f"The {score!r} score needs predictions of shape {shapes}; not {table.shape}.",
            "Pass a model for each column, or one that returns them all.",
            field="predictions",
        )
    return table


def _one_each(values: Any, rows: int, name: str) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if array.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"{name} has shape {array.shape}; {rows} rows need ({rows},).", field="score"
        )
    return array.reshape(rows)
