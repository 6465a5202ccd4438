"""From a predictor's arguments to the `KeptRows` that a report examines."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bqcp.calibration.kept import KeptRows, rows_to_keep
from bqcp.inputs.arrays import as_vector
from bqcp.inputs.columns import rising_rows, take_rows
from bqcp.inputs.frames import as_frame
from bqcp.scores.probabilities import likeliest

if TYPE_CHECKING:
    from bqcp.predictors.calibrated import Calibrated

MOST_FEATURES = 200
"""The columns of a wider X are pixels, words or embeddings, which name no readable slice."""


def kept_rows(predictor: "Calibrated", X: Any, outputs: NDArray[Any], y: Any) -> KeptRows:
    """`y` is None for test rows that have no outcomes yet."""
    features = 0 if predictor.model is None else _feature_count(X)
    points, table = predictor.point_predictions(outputs), predictor.class_probabilities(outputs)
    rows = rows_to_keep(len(outputs), max(features, 1 if table is None else table.shape[1]))
    kept: dict[str, Any] = {"features": take_rows(X, rows) if features else None}
    if table is not None:
        kept["likeliest"] = likeliest(table, rows)
        kept["predicted"] = table[rows, kept["likeliest"]].astype(np.float64)
        if y is not None:
            codes, kept["classes"] = predictor.label_codes(y)
            kept["observed"] = codes[rows]
            kept["every_class"] = codes.astype(np.min_scalar_type(table.shape[1]))
    elif points is not None and points.ndim > 1:
        kept["predicted"] = points[rows].mean(axis=1)
    elif points is not None:
        kept["predicted"] = points[rows]
        kept["observed"] = None if y is None else as_vector(rising_rows(y, rows), "y").copy()
    return KeptRows(rows, **kept)


def _feature_count(X: Any) -> int:
    """How many columns X has if it is a table of features, and otherwise 0."""
    shape = getattr(X, "shape", ()) if isinstance(X, np.ndarray) or as_frame(X) is not None else ()
    count = math.prod(shape[1:]) if len(shape) in (1, 2) else 0
    return count if count <= MOST_FEATURES else 0
