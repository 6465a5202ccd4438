"""How sets and intervals fared on labelled rows.

Sets are boolean arrays (m, K), and intervals numeric arrays (m, 2). A last axis of alphas, as
predictors return it, gives a result for each alpha. The result of `predict_frame` also serves.
"""

import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bqcp.inputs.arrays import Bools, Floats, as_floats, as_vector, require, require_same_length
from bqcp.inputs.columns import column_names
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import as_labels, sorted_codes
from bqcp.posterior.levels import as_alphas, as_fraction
from bqcp.predictors.classes import class_codes

if TYPE_CHECKING:
    import pandas as pd

SETS = "For sets, pass the booleans of predict_set, or the result of predict_frame."


def covered(y: Any, predictions: Any, classes: Any = None) -> Bools:
    """Whether each row's set or interval holds its `y`. `classes` names the columns of sets."""
    if _lists_sets(predictions):
        labels = as_labels(y, "y").tolist()
        require_same_length(y=labels, sets=predictions)
        return np.fromiter(map(operator.contains, predictions["set"], labels), bool, len(labels))
    predictions = as_predictions(predictions)
    if predictions.dtype == bool:
        sets = _as_sets(predictions)
        names = np.arange(sets.shape[1]) if classes is None else as_labels(classes, "classes")
        if len(names) != sets.shape[1]:
            raise InputError(
                f"The sets have shape {sets.shape}, but there are {len(names)} classes."
            )
        codes = class_codes(y, names)
        require_same_length(y=codes, sets=sets)
        return sets[np.arange(len(sets)), codes]
    observed, lower, upper = _beside_intervals(y, predictions)
    return (lower <= observed) & (observed <= upper)


def coverage(y: Any, predictions: Any, classes: Any = None) -> Any:
    """The share of rows whose set or interval holds `y`.

    >>> print(coverage([1, 5], [[0, 2], [0, 2]]), coverage(["b"], [[False, True]], ["a", "b"]))
    0.5 1.0
    """
    return covered(y, predictions, classes).mean(axis=0)


def mean_set_size(sets: Any) -> Any:
    """The mean number of labels in a set."""
    return sizes_of(sets if _lists_sets(sets) else _as_sets(sets)).mean(axis=0)


def mean_width(intervals: Any) -> Any:
    """The mean width; inf if any interval is unbounded."""
    return _widths(intervals).mean(axis=0)


def interval_score(y: Any, intervals: Any, alpha: Any = 0.1) -> Any:
    """The mean of width plus ``2 / alpha`` times the distance by which y is missed.

    >>> print(interval_score([1, 5], [[0, 2], [0, 2]], alpha=0.1))
    32.0
    """
    observed, lower, upper = _beside_intervals(y, intervals)
    alphas = as_alphas(alpha)
    if alphas.shape != lower.shape[1:]:
        raise InputError(
            f"alpha has shape {alphas.shape}, the intervals {np.shape(intervals)}.", field="alpha"
        )
    missed_by = np.maximum(lower - observed, 0) + np.maximum(observed - upper, 0)
    return (upper - lower + 2 / alphas * missed_by).mean(axis=0)


def coverage_by_group(y: Any, predictions: Any, groups: Any, classes: Any = None) -> "pd.DataFrame":
    """For each group: n, coverage, its 95% Clopper-Pearson interval, and the mean size or width.

    >>> coverage_by_group([1, 5, 1], [[0, 2]] * 3, ["a", "a", "b"]).round(2)
           n  coverage  lower  upper  mean_size
    group
    a      2       0.5   0.01   0.99        2.0
    b      1       1.0   0.03   1.00        2.0
    """
    import pandas as pd

    hits, (codes, labels) = covered(y, predictions, classes), sorted_codes(groups, "groups")
    if hits.ndim > 1:
        raise InputError(f"Pass one alpha at a time, not shape {np.shape(predictions)}.")
    require_same_length(y=hits, groups=codes)
    n, successes = np.bincount(codes), np.bincount(codes, hits)
    lower, upper = clopper_pearson(successes, n)
    size = np.bincount(codes, sizes_of(predictions)) / n
    columns = {"n": n, "coverage": successes / n, "lower": lower, "upper": upper, "mean_size": size}
    return pd.DataFrame(columns, index=pd.Index(labels, name="group"))


def coverage_by_size(
    y: Any, predictions: Any, classes: Any = None, bins: int = 5
) -> "pd.DataFrame":
    """`coverage_by_group` for each set size, or for `bins` equally full ranges of width.

    A range is labelled by its largest width.
    """
    sizes = sizes_of(predictions)
    if sizes.dtype.kind == "f":
        tops = np.quantile(sizes, np.linspace(0, 1, bins + 1)[1:], method="inverted_cdf")
        # Widths that differ by rounding alone belong together.
        sizes = tops[np.searchsorted(tops * (1 + 1e-9), sizes)]
    return coverage_by_group(
        y, predictions, sizes.reshape(len(sizes), -1)[:, 0], classes
    ).rename_axis("size")


def clopper_pearson(successes: Any, trials: Any, confidence: float = 0.95) -> tuple[Any, Any]:
    """The exact two-sided interval for a binomial share."""
    tail, failures = (1 - as_fraction(confidence, "confidence")) / 2, trials - successes
    lower = special.betaincinv(np.maximum(successes, 1), failures + 1, tail)
    upper = special.betaincinv(successes + 1, np.maximum(failures, 1), 1 - tail)
    return np.where(successes > 0, lower, 0.0)[()], np.where(failures > 0, upper, 1.0)[()]


def as_predictions(predictions: Any) -> NDArray[Any]:
    """Sets or intervals as an array. Of a frame that has them, the columns lower and upper."""
    if {"lower", "upper"} <= set(column_names(predictions) or ()):
        predictions = predictions[["lower", "upper"]]
    try:
        array: NDArray[Any] = np.asanyarray(predictions)
    except ValueError:
        raise InputError("The rows of predictions differ in length.", f"{SETS}") from None
    return array


def _lists_sets(predictions: Any) -> bool:
    return "set" in (column_names(predictions) or ())


def _as_sets(sets: Any) -> Bools:
    array = as_predictions(sets)
    if array.dtype != bool or array.ndim not in (2, 3) or array.size == 0:
        raise InputError(
            f"sets must be boolean, of shape (m, K); not {array.dtype} {array.shape}.", field="sets"
        )
    return array


def _ends(intervals: Any) -> tuple[Floats, Floats]:
    array = as_predictions(intervals)
    if array.ndim not in (2, 3) or array.shape[1] != 2:
        raise InputError(
            f"intervals must have shape (m, 2), not {array.shape}.", f"{SETS}", field="intervals"
        )
    array = as_floats(array, "intervals", allow_infinite=True)
    lower, upper = array[:, 0], array[:, 1]
    require(
        lower <= upper, lower, "The lower end", "exceeds the upper", f"Swap the columns. {SETS}"
    )
    return lower, upper


def _widths(intervals: Any) -> Floats:
    lower, upper = _ends(intervals)
    return upper - lower


def sizes_of(predictions: Any) -> Any:
    """The number of labels in each set, or the width of each interval."""
    if _lists_sets(predictions):
        return np.fromiter(map(len, predictions["set"]), np.intp)
    is_sets = as_predictions(predictions).dtype == bool
    return _as_sets(predictions).sum(axis=1) if is_sets else _widths(predictions)


def _beside_intervals(y: Any, intervals: Any) -> tuple[Floats, Floats, Floats]:
    observed, (lower, upper) = as_vector(y, "y"), _ends(intervals)
    require_same_length(y=observed, intervals=lower)
    return observed if lower.ndim == 1 else observed[:, None], lower, upper
