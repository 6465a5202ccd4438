"""Users' weights: checked, and brought to a scale at which their squares are safe."""

from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, as_floats, require
from bqcp.inputs.errors import InputError

HEAVIEST_TEST_WEIGHT = 1e150
"""Relative to the largest calibration weight. Past it, every threshold is infinite anyway."""


def as_weights(weights: Any, name: str = "weights") -> Floats:
    """Finite weights that are not negative."""
    array = as_floats(weights, name)
    if array.min() < 0:
        require(array >= 0, array, name, "is negative", "A weight must be 0 or more.")
    return array


def rescaled(weights: Any, test_weight: Any, size: int) -> tuple[Floats, Floats]:
    """Weights, (n,) or (m, n), and test weights, () or (m,), over each row's largest weight.

    Equal weights of any size become exactly 1. The test weight defaults to the largest weight.
    """
    array = np.ones(size) if weights is None else as_weights(weights)
    if array.shape == (size, 1) and size > 1:
        array = array[:, 0]
    if array.ndim not in (1, 2) or array.shape[-1] != size:
        raise InputError(
            f"weights has shape {array.shape}, but {size} calibration rows need ({size},) or (m, "
            f"{size}): one weight each.",
            "Pass the test point's as test_weight.",
            field="weights",
        )
    largest = array.max(axis=-1)
    test = largest if test_weight is None else as_weights(test_weight, "test_weight")
    test = test[:, 0] if test.shape[1:] == (1,) else test
    if test.ndim > 1 or (test.ndim == 1 and array.ndim == 2 and len(test) != len(array)):
        raise InputError(
            f"test_weight has shape {test.shape}, but weights of shape {array.shape} need one "
            "number, or one for each row.",
            field="test_weight",
        )
    heaviest = np.asarray(np.maximum(largest, test))
    require(heaviest > 0, heaviest, "weights", "are all zero", "Give some row a positive weight.")
    return array / np.where(largest > 0, largest, 1.0)[..., None], relative_test_weight(
        test, largest
    )


def relative_test_weight(test_weight: Floats, largest: Floats) -> Floats:
    """The test weight over the `largest` calibration weight; 1 if there is no other weight."""
    with np.errstate(over="ignore", divide="ignore"):
        return np.where(largest > 0, np.minimum(test_weight / largest, HEAVIEST_TEST_WEIGHT), 1.0)


def effective_sample_size(weights: Any) -> Any:
    """Kish's effective sample size, ``sum(w)**2 / sum(w**2)``, along the last axis.

    `Posterior.n_eff` is this figure with the test weight counted in.

    >>> float(effective_sample_size([1, 1, 0, 2]))
    2.666...
    """
    array = np.atleast_1d(as_weights(weights))
    array, _ = rescaled(array, None, len(array) if array.shape[1:] == (1,) else array.shape[-1])
    return array.sum(axis=-1) ** 2 / np.vecdot(array, array)
