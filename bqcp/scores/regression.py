"""Scores for a numeric response, each with the interval that inverts it."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np

from bqcp.inputs.arrays import Floats, as_floats, as_vector, require
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed


@runtime_checkable
class RegressionScore(Protocol):
    """What a score of your own must offer. It sees the rows in blocks, and each row by itself.

    >>> class Relative:
    ...     def __call__(self, predictions, y):
    ...         return abs(y / predictions - 1)
    ...     def interval(self, predictions, threshold):
    ...         return predictions * (1 - threshold), predictions * (1 + threshold)
    >>> isinstance(Relative(), RegressionScore)
    True
    """

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        """(m,) scores; higher means a worse fit."""

    def interval(self, predictions: Floats, threshold: Floats) -> tuple[Floats, Floats]:
        """The lowest and highest y whose score is at most `threshold`, which is (m,)."""


@dataclass(frozen=True)
class Absolute:
    """``abs(y - f)``, for predictions (n,)."""

    lowest: ClassVar[float] = 0.0
    measure: ClassVar[str] = "width"

    def read(self, predictions: Any) -> Floats:
        return as_vector(predictions, "predictions for the 'absolute' score")

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        return np.abs(y - predictions)

    def interval(self, predictions: Floats, threshold: Floats) -> tuple[Floats, Floats]:
        return predictions - threshold, predictions + threshold

    def point(self, predictions: Floats) -> Floats:
        return predictions


@dataclass(frozen=True)
class Normalized:
    """``abs(y - f) / scale``, for predictions (n, 2): the point and a positive scale."""

    lowest: ClassVar[float] = 0.0
    measure: ClassVar[str] = "width over scale"

    def read(self, predictions: Any) -> Floats:
        pairs = _as_pairs(predictions, "normalized", "the point and its scale")
        scale = pairs[:, 1]
        require(scale > 0, scale, "The scale", "is not positive", "Give the scale model a floor.")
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

    lowest: ClassVar[float] = -np.inf
    measure: ClassVar[str] = "added width"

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
    """A user's `RegressionScore`, with its answers checked."""

    score: RegressionScore

    def read(self, predictions: Any) -> Floats:
        array = np.atleast_1d(as_floats(predictions, "predictions"))
        return array[:, 0] if array.shape[1:] == (1,) else array

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        return _one_each(self.score(predictions, y), len(y), "The score")

    def interval(self, predictions: Floats, threshold: Floats) -> tuple[Floats, Floats]:
        unbounded = np.broadcast_to(threshold == np.inf, len(predictions))
        lower, upper = (
            _one_each(end, len(predictions), "The score's interval")
            for end in self.score.interval(predictions, np.where(unbounded, 0.0, threshold))
        )
        return np.where(unbounded, -np.inf, lower), np.where(
            unbounded, np.inf, np.maximum(lower, upper)
        )

    def point(self, predictions: Floats) -> Floats:
        return predictions.reshape(len(predictions), -1)[:, 0]


Score = Absolute | Normalized | CQR | OwnScore
BY_NAME: dict[str, Score] = {"absolute": Absolute(), "normalized": Normalized(), "cqr": CQR()}


def as_score(score: Any) -> Score:
    """A score from its name, or from an object that follows `RegressionScore`."""
    if isinstance(score, str) and score in BY_NAME:
        return BY_NAME[score]
    if isinstance(score, Score):
        return score
    if isinstance(score, RegressionScore):
        return OwnScore(score)
    raise InputError(
        f"score must be one of {listed(list(BY_NAME))}, or an object with __call__(predictions, "
        f"y) and interval(predictions, threshold); not {score!r}.",
        field="score",
    )


def covering_scores(score: Score, predictions: Floats, y: Floats) -> Floats:
    """Each row's score, raised by its last bits where rounding leaves y outside its own interval.

    With rounded data many rows tie at the threshold, and such a miss would lose them all.
    """
    scores = np.array(score(predictions, y))
    rows = np.flatnonzero(_outside(score, predictions, y, scores))
    for doubling in range(4):
        if len(rows) == 0:
            break
        raised = scores[rows]
        scores[rows] = raised = raised + np.abs(np.spacing(raised)) * 2**doubling
        rows = rows[_outside(score, predictions[rows], y[rows], raised)]
    return scores


def _outside(score: Score, predictions: Floats, y: Floats, threshold: Floats) -> Any:
    lower, upper = score.interval(predictions, threshold)
    return ((y < lower) | (y > upper)) & (threshold > -np.inf)


def _as_pairs(predictions: Any, score: str, meaning: str) -> Floats:
    pairs = as_floats(predictions, "predictions")
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError(
            f"The {score!r} score needs predictions of shape (n, 2), {meaning}; not {pairs.shape}.",
            "Pass a pair of models, or one that returns both columns.",
        )
    return pairs


def _one_each(values: Any, rows: int, name: str) -> Floats:
    array = as_vector(values, name, allow_infinite=True)
    if len(array) != rows:
        raise InputError(f"{name} has shape {array.shape}; {rows} rows need ({rows},).", field=name)
    return array
