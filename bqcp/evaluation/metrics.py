"""How sets and intervals fared on labelled rows.

Predictions are what `predict_interval`, `predict_labels`, `predict_frame` or `predict_set`
returned. A last axis of alphas gives a result for each alpha.
"""

from itertools import chain
from numbers import Number
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bqcp.evaluation.shares import clopper_pearson, design_effects
from bqcp.inputs.arrays import (
    Bools,
    Floats,
    as_array,
    as_floats,
    as_vector,
    require,
    require_same_length,
)
from bqcp.inputs.columns import column_names, in_known_order, require_aligned
from bqcp.inputs.errors import InputError
from bqcp.inputs.frames import as_frame
from bqcp.inputs.labels import LabelSet, encode, factorize, group_codes, listed
from bqcp.inputs.sampling import spaced_rows
from bqcp.posterior.dependence.design import column_of
from bqcp.posterior.levels import as_alphas
from bqcp.predictors.targets import as_targets, box_sizes, in_boxes
from bqcp.scores.classes import as_classes, class_codes, infer_classes, warn_if_misordered

if TYPE_CHECKING:
    import pandas as pd

SETS = (
    "For sets, pass the result of predict_labels or predict_frame, or the booleans of predict_set."
)
COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


def covered(y: Any, predictions: Any, classes: Any = None) -> Bools:
    """Whether each row's set or interval holds its `y`. `classes` names the columns of booleans.

    If y is (m, d), the predictions are boxes, which must hold every output that is not masked.
    """
    require_aligned(y=y, predictions=predictions)
    if (boxes := _as_boxes(y, predictions)) is not None:
        return in_boxes(as_targets(y, _outputs_in(predictions) or None), boxes)
    array = as_predictions(predictions, classes)
    if array.dtype == object:
        return _in_lists(y, array)
    if array.dtype == bool:
        return _in_columns(y, predictions, classes)
    observed, lower, upper = _beside_intervals(y, array)
    return (lower <= observed) & (observed <= upper)


def coverage(y: Any, predictions: Any, classes: Any = None) -> Any:
    """The share of rows whose set or interval holds `y`.

    >>> print(coverage([1, 5], [[0, 2], [0, 2]]), coverage(["b"], [[False, True]], ["a", "b"]))
    0.5 1.0
    """
    return covered(y, predictions, classes).mean(axis=0)


def mean_set_size(sets: Any) -> Any:
    """The mean number of labels in a set."""
    sizes = sizes_of(sets, classes=())
    if sizes.dtype.kind == "f":
        raise InputError("These are intervals, not sets.", SETS, field="sets")
    return sizes.mean(axis=0)


def mean_width(intervals: Any) -> Any:
    """The mean width; inf if any interval is unbounded."""
    return _widths(*_ends(intervals)).mean(axis=0)


def interval_score(y: Any, intervals: Any, alpha: Any = 0.1) -> Any:
    """The mean of width plus ``2 / alpha`` times the distance by which y is missed.

    >>> print(interval_score([1, 5], [[0, 2], [0, 2]], alpha=0.1))
    32.0
    """
    require_aligned(y=y, intervals=intervals)
    observed, lower, upper = _beside_intervals(y, intervals)
    alphas = as_alphas(alpha)
    if alphas.shape != lower.shape[1:]:
        raise InputError(
            f"alpha has shape {alphas.shape}, the intervals {np.shape(intervals)}.", field="alpha"
        )
    missed_by = np.maximum(lower - observed, 0) + np.maximum(observed - upper, 0)
    return (_widths(lower, upper) + 2 / alphas * missed_by).mean(axis=0)


def coverage_by_group(
    y: Any, predictions: Any, groups: Any, classes: Any = None, *, units: Any = None
) -> "pd.DataFrame":
    """For each group: n, coverage, its 95% Clopper-Pearson interval, and the mean size or width.

    The interval allows for dependent rows. `units` is a label for each row, `Serial` or
    "independent"; with None the row order is tested. Unless rows are independent, a last column
    `n_eff` says how many independent rows each group is worth.

    >>> coverage_by_group([1, 5, 1], [[0, 2]] * 3, ["a", "a", "b"]).round(2)
           n  coverage  lower  upper  mean_size
    group
    a      2       0.5   0.01   0.99        2.0
    b      1       1.0   0.03   1.00        2.0
    """
    import pandas as pd

    require_aligned(y=y, predictions=predictions, groups=groups, units=column_of(units))
    hits, (codes, labels) = covered(y, predictions, classes), group_codes(groups, "groups")
    if hits.ndim > 1:
        raise InputError(f"Pass one alpha at a time, not {hits.shape[1]}.", field="predictions")
    require_same_length(y=hits, groups=codes)
    n, successes = np.bincount(codes), np.bincount(codes, hits)
    effects = design_effects(hits, codes, units)
    lower, upper = clopper_pearson(successes / effects, n / effects)
    size = np.bincount(codes, sizes_of(predictions, classes, y)) / n
    columns = {"n": n, "coverage": successes / n, "lower": lower, "upper": upper, "mean_size": size}
    if effects.max() > 1 or not (units is None or isinstance(units, str)):
        columns["n_eff"] = n / effects
    return pd.DataFrame(columns, index=pd.Index(labels, name="group", tupleize_cols=False))


def coverage_by_size(
    y: Any, predictions: Any, classes: Any = None, bins: int = 5, *, units: Any = None
) -> "pd.DataFrame":
    """`coverage_by_group` for each set size, or for `bins` equally full ranges of width.

    A range is labelled by its largest width.
    """
    sizes = sizes_of(predictions, classes, y)
    if sizes.dtype.kind == "f":
        tops = np.quantile(sizes, np.linspace(0, 1, bins + 1)[1:], method="inverted_cdf")
        # Widths that differ by rounding alone belong together.
        sizes = tops[np.searchsorted(tops * (1 + 1e-9), sizes)]
    return coverage_by_group(
        y, predictions, sizes.reshape(len(sizes), -1)[:, 0], classes, units=units
    ).rename_axis("size")


def as_predictions(predictions: Any, classes: Any = None) -> NDArray[Any]:
    """Intervals as floats (m, 2), and sets as booleans (m, K) or as objects (m,) that list labels.

    Plain lists of two numbers are intervals, unless `classes` is given.
    """
    if (frame := as_frame(predictions)) is not None:
        if "set" in frame.columns:
            return _as_lists(frame.get_column("set").to_list())
        if {"lower", "upper"} <= set(frame.columns):
            predictions = frame.select("lower", "upper").to_native()
        elif names := _outputs_in(predictions):
            raise InputError(
                f"These are boxes for {listed(names)}, where intervals were expected.",
                f"Pass one output: the columns lower_{names[0]} and upper_{names[0]}.",
                field="predictions",
            )
    rows = predictions
    if not isinstance(rows, list | tuple):
        rows = predictions = as_array(predictions)
        if rows.ndim == 1 and rows.dtype == object:
            rows = rows.tolist()
    if isinstance(rows, list | tuple) and rows and _lists_labels(rows, classes):
        return _as_lists(rows)
    array = as_array(rows)
    if array.dtype == object and array.size and isinstance(array.flat[0], bool):
        array = as_floats(array, "predictions") == 1  # pandas' booleans that can be missing
    if array.dtype == bool and array.ndim in (2, 3) and array.size:
        return array
    _refuse_boxes(array)
    if array.ndim not in (2, 3) or array.shape[1] != 2:
        raise InputError(
            f"Intervals must have shape (m, 2), not {array.shape}.", SETS, field="predictions"
        )
    return as_floats(array, "predictions", allow_infinite=True)


def sizes_of(predictions: Any, classes: Any = None, y: Any = None) -> Any:
    """The number of labels in each set, or the width of each interval. `y` tells boxes apart."""
    if (boxes := _as_boxes(y, predictions)) is not None:
        return box_sizes(boxes)
    array = as_predictions(predictions, classes)
    if array.dtype == object:
        return np.fromiter(map(len, array.flat), np.intp).reshape(array.shape)
    return array.sum(axis=1) if array.dtype == bool else _widths(*_ends(array))


def _lists_labels(rows: Any, classes: Any) -> bool:
    """Whether Python rows are collections of labels, and not intervals or booleans."""
    first = rows[0]
    if isinstance(first, list) and first and isinstance(first[0], LabelSet):
        return True
    if isinstance(first, LabelSet | set | frozenset):
        return True
    try:
        array = as_array(rows)
    except ValueError:
        return True
    if array.dtype == bool or array.ndim < 2:
        return False
    if classes is not None or array.dtype.kind not in "iuf" or array.shape[1] < 2:
        return array.shape[1] != 2 or not any(one is None for one in array.flat)
    # Rows of 0s and 1s repeat a value, which no set does.
    return array.shape[1] > 2 and bool(np.diff(np.sort(array, axis=1), axis=1).all())


def _as_lists(rows: Any) -> NDArray[Any]:
    """Objects (m,), or (m, alphas) if each row holds a list for each alpha."""
    nested = isinstance(rows[0], list) and rows[0] and isinstance(rows[0][0], list)
    sets = np.fromiter(chain.from_iterable(rows) if nested else rows, object)
    if not all(issubclass(kind, COLLECTIONS) for kind in set(map(type, sets))):
        valid = [isinstance(one, COLLECTIONS) for one in sets]
        require(valid, sets, "predictions", "is not a list of labels", SETS)
    return sets.reshape(len(rows), -1) if nested else sets


def _in_lists(y: Any, sets: NDArray[Any]) -> Bools:
    codes, labels = factorize(y, "y")
    require_same_length(y=codes, predictions=sets)
    hits, members = np.zeros(sets.size, dtype=bool), np.fromiter(chain(*sets.flat), object)
    if len(members):
        found = encode(members, {label: code for code, label in enumerate(labels)}, "predictions")
        if found.max() < 0:
            _require_same_kind(labels, factorize(members, "predictions")[1])
        owners = np.repeat(np.arange(sets.size), np.fromiter(map(len, sets.flat), np.intp))
        hits[owners[found == codes[owners // (sets.size // len(sets))]]] = True
    return hits.reshape(sets.shape)


def _require_same_kind(labels: list[Any], members: list[Any]) -> None:
    """Text never equals a number, so a coverage of 0 would say nothing about the sets."""
    observed, predicted = (
        {(isinstance(one, str), isinstance(one, Number | np.bool_)) for one in side}
        for side in (labels, members)
    )
    if observed.isdisjoint(predicted):
        raise InputError(
            f"No label can match: y has {listed(labels)}, but the sets have {listed(members)}.",
            "Give y the labels that the predictor was calibrated with.",
            field="y",
            row=0,
            fault="has an unknown class",
        )


def _in_columns(y: Any, predictions: Any, classes: Any) -> Bools:
    sets = as_predictions(predictions)
    if classes is None and as_frame(predictions) is None:
        names = np.arange(sets.shape[1])
    else:
        names = (
            infer_classes(None, None, predictions, y) if classes is None else as_classes(classes)
        )
        sets = as_predictions(in_known_order(predictions, names.tolist(), "predictions"))
    if len(names) != sets.shape[1]:
        raise InputError(
            f"The sets have shape {sets.shape}, but there are {len(names)} classes.",
            field="classes",
        )
    codes = class_codes(y, names)
    require_same_length(y=codes, predictions=sets)
    if classes is None:
        rows = spaced_rows(len(sets), 4096)
        some = sets[rows].reshape(len(rows), len(names), -1)[..., -1]
        alone = some.sum(axis=1) == 1
        warn_if_misordered(some[alone].argmax(axis=1), codes[rows[alone]], names, "predictions")
    hits: Bools = sets[np.arange(len(sets)), codes]
    return hits


def _outputs_in(predictions: Any) -> list[str]:
    """The outputs of a frame of boxes, which has the columns lower_NAME and upper_NAME."""
    columns = column_names(predictions) or []
    names = [one.removeprefix("lower_") for one in columns if one.startswith("lower_")]
    return [name for name in names if f"upper_{name}" in columns]


def _as_boxes(y: Any, predictions: Any) -> Floats | None:
    """(m, d, 2), perhaps with an axis of alphas, if y has d columns and these are its boxes."""
    if np.shape(y[:1] if isinstance(y, list | tuple) else y)[1:] in ((), (1,)):
        return None
    if names := _outputs_in(predictions):
        ends = [f"{end}_{name}" for name in names for end in ("lower", "upper")]
        predictions = as_frame(predictions).select(ends).to_numpy().reshape(-1, len(names), 2)
    elif not _holds_tables_of_floats(predictions):
        return None
    return as_floats(predictions, "predictions", allow_infinite=True)


def _holds_tables_of_floats(predictions: Any) -> bool:
    if as_frame(predictions) is not None:
        return False
    try:
        array = as_array(predictions)
    except ValueError:  # lists of labels, which differ in length
        return False
    return array.ndim > 2 and array.dtype.kind == "f"


def _refuse_boxes(array: NDArray[Any]) -> None:
    """Intervals at two alphas have the shape of boxes too, but nest: their ends never both rise."""
    is_like = array.ndim == 3 and array.shape[1] > 1 and array.shape[2] == 2
    if is_like and array.dtype.kind == "f" and (array[..., 0] < array[..., 1]).all():
        raise InputError(
            f"These are boxes for {array.shape[1]} outputs, where intervals were expected.",
            "Pass one output, boxes[:, j].",
            field="predictions",
        )


def _ends(intervals: Any) -> tuple[Floats, Floats]:
    array = as_predictions(intervals)
    if array.dtype != np.float64:
        raise InputError("These are sets, not intervals.", "Use mean_set_size.", field="intervals")
    lower, upper = array[:, 0], array[:, 1]
    remedy = f"Swap the columns. {SETS}"
    require(
        lower <= upper, lower, "The lower end", "exceeds the upper", remedy, field="predictions"
    )
    return lower, upper


def _widths(lower: Floats, upper: Floats) -> Floats:
    """An empty one-sided interval has both ends at the same infinity, and the width 0."""
    widths: Floats = np.subtract(upper, lower, out=np.zeros(lower.shape), where=lower < upper)
    return widths


def _beside_intervals(y: Any, intervals: Any) -> tuple[Floats, Floats, Floats]:
    observed, (lower, upper) = as_vector(y, "y"), _ends(intervals)
    require_same_length(y=observed, intervals=lower)
    return observed if lower.ndim == 1 else observed[:, None], lower, upper
