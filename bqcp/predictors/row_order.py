"""What a predictor knows that bears on the test of its calibration rows' order."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints, as_vector
from bqcp.inputs.columns import rising_rows
from bqcp.posterior.dependence.row_order import WINDOW
from bqcp.posterior.dependence.sorting import column_is_sorted, is_grouped

if TYPE_CHECKING:
    from bqcp.predictors.calibrated import Calibrated


def first_errors(predictor: "Calibrated", outputs: NDArray[Any], y: Any, scores: Floats) -> Floats:
    """y less its prediction in the first rows, where both are one number; else their scores."""
    points = predictor.point_predictions(outputs[:WINDOW])
    if points is None or points.ndim > 1:
        return scores[:WINDOW]
    return _outcomes(y, slice(len(points))) - points


def simply_sorted(
    predictor: "Calibrated", outputs: NDArray[Any], y: Any, groups: Ints | None
) -> bool:
    """Whether the rows are in the order of their outcome, prediction, error or class."""
    size, first = len(outputs), outputs[:1]

    def points(rows: slice) -> Any:
        return predictor.point_predictions(outputs[rows])

    def table(rows: slice) -> Any:
        return predictor.class_probabilities(outputs[rows])

    def classes(rows: slice) -> Ints:
        return predictor.label_codes(rising_rows(y, rows))[0]

    columns: list[Any] = []
    if isinstance(outputs, np.ndarray) and outputs.dtype.kind == "f":
        columns.append(outputs.__getitem__)
    if predictor.class_probabilities(first) is not None:
        if is_grouped(classes, size) or is_grouped(lambda rows: table(rows).argmax(axis=1), size):
            return True
        columns.append(lambda rows: table(rows).max(axis=1))
    elif (point := predictor.point_predictions(first)) is not None and point.ndim == 1:
        columns += [points, partial(_outcomes, y), lambda rows: _outcomes(y, rows) - points(rows)]
    return any(column_is_sorted(column, size, groups) for column in columns)


def _outcomes(y: Any, rows: slice) -> Floats:
    return as_vector(rising_rows(y, rows), "y")
