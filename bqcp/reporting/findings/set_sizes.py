"""What the confidence rule costs, in width or set size."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from bqcp.evaluation.breakdown import Breakdown
from bqcp.evaluation.rules import Both, Rule
from bqcp.inputs.arrays import Floats

SIGNED = ("added width", "threshold", "lower bound", "upper bound")
"""Measures that can be negative, so that only their difference means anything."""


@dataclass(frozen=True)
class MeanSizes:
    """Mean sizes, over the rows that are bounded under both rules if there are any."""

    measure: str
    source: Literal["test rows", "thresholds"]
    mean_rule: float
    confidence_rule: float
    ratio: float | None
    unbounded: Both[float]
    """The share of rows whose prediction is infinite."""


def sizes_from_thresholds(
    rules: Both[Rule], breakdown: Breakdown | None, measure: str
) -> MeanSizes:
    """The sizes that thresholds show by themselves. Groups count by their calibration rows."""
    thresholds, weights = np.array([[rule.threshold] for rule in rules]), None
    if breakdown is not None:
        thresholds = breakdown.table[["threshold", "confident_threshold"]].to_numpy().T
        weights = breakdown.table["n"].to_numpy() if "n" in breakdown.table else None
    sizes = thresholds if measure == "threshold" else 2 * thresholds
    return mean_sizes(Both(*sizes), measure, "thresholds", weights)


def mean_sizes(
    sizes: Both[Floats],
    measure: str,
    source: Literal["test rows", "thresholds"],
    weights: Floats | None = None,
) -> MeanSizes:
    weights = np.ones(len(sizes[0])) if weights is None else weights
    unbounded = Both(*(float(weights[np.isinf(one)].sum() / weights.sum()) for one in sizes))
    rows: Any = np.isfinite(sizes[0]) & np.isfinite(sizes[1])
    if rows.all() or not rows.any():
        rows = weights > 0 if weights.min() == 0 else slice(None)
    usual, confident = (float(one[rows] @ weights[rows] / weights[rows].sum()) for one in sizes)
    comparable = measure not in SIGNED and 0 < usual < np.inf and confident < np.inf
    ratio = confident / usual if comparable else None
    return MeanSizes(measure, source, usual, confident, ratio, unbounded)
