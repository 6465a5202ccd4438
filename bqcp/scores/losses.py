"""Ready losses for `RiskPosterior`. Each falls in steps, as the threshold passes known scores."""

from typing import Any

import numpy as np

from bqcp.inputs.arrays import (
    Bools,
    Floats,
    Ints,
    as_array,
    as_floats,
    as_numbers,
    as_vector,
    require,
)
from bqcp.inputs.columns import column_names, in_known_order, meaning, require_aligned
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import factorize
from bqcp.posterior.risk.step_losses import StepLosses

ANSWERS = {"no": 0, "n": 0, 0: 0, "yes": 1, "y": 1, 1: 1}
"""What text may stand for 0 and 1. Any case will do, and so will "true" and "false"."""


def miscoverage_loss(scores: Any) -> StepLosses:
    """1 if the row's score is above the threshold, else 0. `scores` has shape (n,)."""
    return step_loss(as_vector(scores, "scores", allow_infinite=True))


def false_negative_loss(scores: Any, labels: Any) -> StepLosses:
    """The share of a row's true labels that the set ``scores <= threshold`` misses.

    `scores` and the 0/1 `labels` have shape (n, K), or (n, H, W) for masks. A lower score is a
    likelier label: pass 1 - p. A row without true labels misses none, so its loss is 0.

    >>> from bqcp import RiskPosterior
    >>> losses = false_negative_loss([[0.1, 0.6, 0.9], [0.2, 0.3, 0.8]], [[1, 1, 0], [0, 0, 0]])
    >>> RiskPosterior(losses).losses(0.5)
    array([0.5, 0. ])
    """
    return _missed_share(*_true_scores(scores, labels))


def count_loss(scores: Any, labels: Any) -> StepLosses:
    """The number of a row's true labels that are missed. Its bound is the number of labels."""
    return _missed_count(*_true_scores(scores, labels))


def step_loss(points: Any, drops: Any = 1.0, bound: float = 1.0) -> StepLosses:
    """A loss of your own: the sum of `drops` over the row's `points` above the threshold.

    `points` has shape (n,) or (n, K), and `drops` broadcasts against it. For a part of the loss
    that no threshold removes, use a point at +inf.
    """
    require_aligned(points=points, drops=drops if np.ndim(drops) == np.ndim(points) else None)
    at = as_floats(points, "points", allow_infinite=True)
    sizes = as_floats(in_known_order(drops, column_names(points), "drops"), "drops")
    if at.ndim not in (1, 2) or sizes.shape not in (
        (),
        at.shape,
        at.shape[1:],
        (len(at), 1)[: at.ndim],
    ):
        raise InputError(
            "points must have shape (n,) or (n, K), and drops must broadcast against it; they "
            f"have {at.shape} and {sizes.shape}.",
            field="points",
        )
    require(sizes >= 0, sizes, "drops", "is negative", "A loss must not rise with the threshold.")
    flat = None if (sizes == 1).all() else np.broadcast_to(sizes, at.shape).flatten()
    return StepLosses(at.flatten(), np.full(len(at), at[0].size), flat, np.ones(len(at)), bound)


def as_indicators(labels: Any, name: str, shape: tuple[int, ...]) -> Bools:
    """A 0 or a 1, or a "no" or a "yes", for each label of each row, as booleans."""
    advice = "For lists of labels, use sklearn.preprocessing.MultiLabelBinarizer."
    try:
        array = as_array(labels.toarray() if hasattr(labels, "toarray") else labels)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length.", advice, field=name) from None
    if array.shape != shape:
        raise InputError(
            f"{name} must have shape {shape}, a 0 or 1 for each label, not {array.shape}.",
            advice,
            field=name,
        )
    remedy = "Mark true labels with 1 or 'yes', and the others with 0 or 'no'."
    if array.dtype.kind in "OUT" and array.size and not np.ma.is_masked(array):
        import pandas as pd

        require(pd.notna(array), array, name, "is missing", "Fill it in or remove the row.")
        codes, distinct = factorize(array.reshape(-1), name)
        answers = np.array([ANSWERS.get(meaning(one), -1) for one in distinct])[codes]
        for cell in np.flatnonzero(answers < 0)[:1]:
            row, fault = int(cell // array[0].size), "is neither 0 nor 1"
            problem = f"In {name}, row {row} has {distinct[codes[cell]]!r}, which {fault}."
            raise InputError(problem, remedy, field=name, row=row, fault=fault)
        return np.asarray(answers.reshape(shape) == 1)
    array = as_numbers(array, name)
    true = array.astype(bool, copy=False)
    if true is not array:
        require(array == true, array, name, "is neither 0 nor 1", remedy)
    return true


def _true_scores(scores: Any, labels: Any) -> tuple[Floats, Ints, int]:
    """The scores of the true labels, how many each row has, and the number of labels."""
    require_aligned(scores=scores, labels=labels)
    labels = in_known_order(labels, column_names(scores), "labels")
    values = as_floats(scores, "scores", allow_infinite=True)
    if values.ndim < 2:
        raise InputError(
            f"scores must have shape (n, K) or (n, H, W), not {values.shape}.", field="scores"
        )
    true = as_indicators(labels, "labels", values.shape)
    return values[true], np.count_nonzero(true.reshape(len(true), -1), axis=1), true[0].size


def _missed_share(points: Floats, counts: Ints, labels: int) -> StepLosses:
    return StepLosses(points, counts, None, np.maximum(counts, 1.0), 1.0)


def _missed_count(points: Floats, counts: Ints, labels: int) -> StepLosses:
    return StepLosses(points, counts, None, np.ones(len(counts)), float(labels))


def _missed_any(points: Floats, counts: Ints, labels: int) -> StepLosses:
    worst = np.maximum.reduceat(points, (np.cumsum(counts) - counts)[counts > 0])
    return _missed_share(worst, np.minimum(counts, 1), labels)


LABEL_LOSSES = {
    "false_negative_rate": _missed_share,
    "count": _missed_count,
    "miscoverage": _missed_any,
}
"""Each takes what `_true_scores` returns."""
