"""Whether enough rows stand behind the threshold."""

import numpy as np

from bqcp.inputs.arrays import ratio
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.planning import required_calibration_size
from bqcp.reporting.checks.check import Check, Promise
from bqcp.reporting.numbers import amount, share

FEWEST_ROWS, FEWEST_MISSES = 50, 3
"""Weighted rows should be worth so many, and enough to expect so many beyond the threshold."""


def enough_rows(threshold: float, promise: Promise) -> Check:
    name = "enough rows"
    if threshold < np.inf:
        return Check.passed(name, "the threshold is finite")
    needed = required_calibration_size(promise.loss)
    return Check.failed(
        name,
        "The threshold is infinite, so predictions rule nothing out",
        f"use a larger alpha, or more calibration rows than the {needed:,} that it takes at best",
    )


def spread_of_weights(posterior: BasePosterior, rows: int, promise: Promise) -> Check:
    """`posterior` is that of a typical test row, and the whole table has so many `rows`."""
    name = "weights"
    remedy = "use flatter weights, such as a wider kernel's, or more rows of the kind that is heavy"
    weights = posterior.weighted.tails.of(0)
    worth = float(ratio(weights.sum() ** 2, weights @ weights))
    heaviest = float(ratio(weights.max(initial=0), weights.sum()))
    seen = f"for a typical prediction, {rows:,} rows are worth {amount(worth, 3)} of equal weight"
    if worth < min(max(FEWEST_ROWS, FEWEST_MISSES / promise.loss), rows / 2):
        return Check.failed(name, f"The weight rests on few rows: {seen}", remedy)
    if heaviest > max(promise.loss / 2, 5 / rows):
        problem = f"One row has {share(heaviest)} of the weight, which can decide the threshold"
        return Check.failed(name, problem, remedy)
    return Check.passed(name, seen)
