"""Scores for a numeric response, each with the interval that inverts it."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from bqcp.inputs.arrays import Floats, as_floats, one_column, require
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed


@runtime_checkable
class RegressionScore(Protocol):
    """What a score of your own must offer. It sees the rows in blocks, and each row by itself.

    Calibration checks that every row lies in its own interval at its own score. The attributes
    `lowest` (the least value that the score can take) and `measure` (what twice the threshold is,
    for reports) and the method ``point(predictions)`` are optional.

    >>> class Relative:
    ...     def __call__(self, predictions, y):
    ...         return abs(y / predictions - 1)
    ...     def interval(self, predictions, threshold):
    ...         radius = threshold * abs(predictions)
    ...         return predictions - radius, predictions + radius
    >>> isinstance(Relative(), RegressionScore)
    True
    """

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        """(m,) scores; higher means a worse fit."""

    def interval(self, predictions: Floats, threshold: Floats) -> tuple[Floats, Floats]:
        """The lowest and highest y whose score is at most `threshold`. Either may be infinite."""


class Score(RegressionScore, Protocol):
    """A score with nothing left optional, whose interval at an infinite threshold is the line."""

    @property
    def lowest(self) -> float: ...

    @property
    def measure(self) -> str: ...

    def read(self, predictions: Any) -> Floats:
        """A model's output, checked, in the shape that the score takes."""

    def point(self, predictions: Floats) -> Floats:
        """One number for each row."""


@dataclass(frozen=True)
class Absolute:
    """``abs(y - f)``, for predictions (n,)."""

    lowest = 0.0
    measure = "width"

    def read(self, predictions: Any) -> Floats:
        points = as_floats(predictions, "predictions")
        if points.shape[1:] not in ((), (1,)):
            raise InputError(
                f"The 'absolute' score needs predictions of shape (n,), not {points.shape}.",
                "For two columns, use the score 'normalized' or 'cqr'.",
                field="predictions",
                settings={"score": None},
            )
        return one_column(points, "predictions")

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        return np.abs(y - predictions)

    def interval(self, predictions: Floats, threshold: Floats) -> tuple[Floats, Floats]:
        return predictions - threshold, predictions + threshold

    def point(self, predictions: Floats) -> Floats:
        return predictions


@dataclass(frozen=True)
class Normalized:
    """``abs(y - f) / scale``, for predictions (n, 2): the point and a positive scale."""

    lowest = 0.0
    measure = "width over scale"

    def read(self, predictions: Any) -> Floats:
        pairs = _as_pairs(predictions, "normalized", "the point and its scale")
        scale = pairs[:, 1]
        remedy = "Give the scale model a floor."
        require(scale > 0, scale, "The scale", "is not positive", remedy, field="predictions")
        return pairs

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        return np.abs(y - predictions[:, 0]) / predictions[:, 1]

    def interval(self, predictions: Floats, threshold: Floats) -> tuple[Floats, Floats]:
        radius = threshold * predictions[:, 1]
        return predictions[:, 0] - radius, predictions[:, 0] + radius

    def point(self, predictions: Floats) -> Floats:
        return predictions[:, 0]


@dataclass(frozen=True)
class CQR:
    """``max(lo - y, y - hi)``, for predictions (n, 2): a lower and an upper quantile.

    Quantiles that cross are swapped, at calibration and at prediction alike. A negative threshold
    narrows the interval, at most to the single point midway between the two.
    """

    lowest = -np.inf
    measure = "added width"

    def read(self, predictions: Any) -> Floats:
        pairs = _as_pairs(predictions, "cqr", "the lower and the upper quantile")
        return np.column_stack([np.minimum(*pairs.T), np.maximum(*pairs.T)])

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        return np.maximum(predictions[:, 0] - y, y - predictions[:, 1])

    def interval(self, predictions: Floats, threshold: Floats) -> tuple[Floats, Floats]:
        middle = self.point(predictions)
        lower, upper = predictions[:, 0] - threshold, predictions[:, 1] + threshold
        return np.minimum(lower, middle), np.maximum(upper, middle)

    def point(self, predictions: Floats) -> Floats:
        return (predictions[:, 0] + predictions[:, 1]) / 2


@dataclass(frozen=True)
class OwnScore:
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

    def interval(self, predictions: Floats, threshold: Floats) -> tuple[Floats, Floats]:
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


BY_NAME: dict[str, Score] = {"absolute": Absolute(), "normalized": Normalized(), "cqr": CQR()}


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
    complete: Any = score
    parts = ("lowest", "measure", "read", "point")
    return complete if all(hasattr(score, part) for part in parts) else OwnScore(score)


def _as_pairs(predictions: Any, score: str, meaning: str) -> Floats:
    pairs = as_floats(predictions, "predictions")
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError(
            f"The {score!r} score needs predictions of shape (n, 2), {meaning}; not {pairs.shape}.",
            "Pass a pair of models, or one that returns both columns.",
            field="predictions",
        )
    return pairs


def _one_each(values: Any, rows: int, name: str) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if array.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"{name} has shape {array.shape}; {rows} rows need ({rows},).", field="score"
        )
    return array.reshape(rows)
