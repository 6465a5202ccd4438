"""What is known when a design states the law of y: true coverage, and the oracle's sets."""

from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, as_matrix
from bqcp.inputs.errors import InputError


def true_coverage(truth: Any, sets: Any) -> Floats:
    """The probability that each closed interval (m, 2), or set of classes (m, K), holds its y."""
    sets = np.asarray(sets)
    if hasattr(truth, "cdf") and sets.dtype.kind == "f" and sets.shape[1:] == (2,):
        lower, upper = sets.T
        atom = truth.pmf(lower) if hasattr(truth, "pmf") and np.isfinite(lower).any() else 0
        return np.asarray(truth.cdf(upper) - truth.cdf(lower) + np.nan_to_num(atom))
    if sets.dtype == bool and sets.shape == np.shape(truth):
        return np.asarray((as_matrix(truth, "truth") * sets).sum(axis=1))
    raise InputError(
        f"truth does not fit sets of shape {sets.shape} and type {sets.dtype}.",
        "It is a frozen distribution for intervals, or probabilities (m, K) for sets of classes.",
        field="truth",
    )


def oracle_sets(truth: Any, alpha: float, rows: int) -> Any:
    """Each row's central interval, or the smallest sets of classes that cover all the rows."""
    if hasattr(truth, "ppf"):
        return np.column_stack([truth.ppf(np.full(rows, q)) for q in (alpha / 2, 1 - alpha / 2)])
    probabilities = as_matrix(truth, "truth")
    descending = np.sort(probabilities, axis=None)[::-1]
    last = int(np.searchsorted(descending.cumsum(), (1 - alpha) * rows))
    return probabilities >= descending[min(last, len(descending) - 1)]
