"""Scores from a detector or a ranking model, such that higher is stranger or more promising."""

from typing import Any

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Bools, Floats, as_numbers, as_vector, require
from bqcp.inputs.errors import CalibrationWarning, InputError, warn
from bqcp.inputs.labels import listed

METHODS = ("score_samples", "decision_function", "predict_proba")


def detector_scores(model: Any, X: Any, predicts: bool = False) -> Floats:
    """`predicts` allows a regressor. Without a model, X is the scores."""
    methods = (*METHODS[1:], "predict") if predicts else METHODS
    method = next((name for name in methods if hasattr(model, name)), None)
    if model is not None and method is None and not callable(model):
        raise InputError(
            f"model must be a function or a fitted object with one of {', '.join(methods)}; "
            f"{type(model).__name__} is neither.",
            "Fit it with novelty=True." if hasattr(model, "novelty") else "",
            field="model",
        )
    if (classes := list(getattr(model, "classes_", (0, 1)))) != [0, 1]:
        raise InputError(
            f"Nothing says which of the classes {listed(np.asarray(classes).tolist())} is sought.",
            "Pass a function that gives its probability, or fit on 1 for it and 0 for the rest.",
            field="model",
        )
    raw = X if model is None else (model if method is None else getattr(model, method))(X)
    table = as_numbers(raw, "scores")
    if table.ndim == 2 and table.shape[1] > 1:
        if method != "predict_proba" or table.shape[1] > 2:
            remedy = "Pass the fitted detector as model, or its scores as X."
            raise InputError(
                f"There must be one score for each row, not shape {table.shape}.",
                remedy if model is None else "Pass a function that gives the right column.",
                field="X",
            )
        table = table[:, 1]
    scores = as_vector(table, "scores", allow_infinite=True)
    # scikit-learn's score_samples is higher for normal rows.
    return -scores if method == "score_samples" else scores


def as_outliers(y: Any) -> Bools:
    """Which rows are outliers: 1 beside 0, as in PyOD, or -1 beside 1, as in scikit-learn."""
    labels = as_vector(y, "y")
    outlier, normal = (-1, 1) if (labels == -1).any() else (1, 0)
    remedy = "Mark outliers by True or 1 beside 0, or by -1 beside 1. For an outcome, pass cut=."
    require((labels == outlier) | (labels == normal), labels, "y", "is no mark", remedy)
    return np.asarray(labels == outlier)


def warn_if_reversed(scores: Floats, sought: Bools, name: str, remedy: str) -> None:
    """Warn if the `sought` rows lie below the others' median far more often than above it."""
    if sought.all() or not sought.any():
        return
    own, middle = scores[sought], np.quantile(scores[~sought], 0.5, method="nearest")
    above, below = np.count_nonzero(own > middle), np.count_nonzero(own < middle)
    if 4 * below > 3 * len(own) and special.bdtr(above, above + below, 0.5) < 1e-4:
        problem = (
            f"The scores seem to be reversed: {below:,} of the {len(own):,} {name} score lower "
            "than most other rows, and it is high scores that are selected."
        )
        warn(CalibrationWarning(problem, remedy))
