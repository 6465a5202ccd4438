"""How many calibration points a promise needs."""

import math
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Bools, Ints
from bqcp.inputs.errors import InputError
from bqcp.posterior.levels import (
    as_confidence,
    as_fraction,
    decimal,
    is_confident,
)
from bqcp.posterior.numerics.beta import beta_cdf
from bqcp.posterior.numerics.search import first_true

LARGEST_PLAN = 10**12


def required_calibration_size(
    alpha: float = 0.1,
    confidence: float | None = None,
    tolerance: float | None = None,
    design_effect: float = 1.0,
) -> int:
    """The fewest calibration points that support a promise.

    Without `tolerance`, the promise is a finite threshold under the rule that `confidence` picks.
    With it, the promise is that split conformal's realized coverage is at least
    ``1 - alpha - tolerance`` with probability `confidence`. Ranks move in steps, so some smaller
    sizes may keep that promise too; every size from the one returned keeps it.

    For dependent rows, `design_effect` of them count as one wherever there is a `confidence`. Take
    it from `Posterior.design_effect` on a pilot sample.

    >>> required_calibration_size(0.1), required_calibration_size(0.1, confidence=0.95)
    (9, 29)
    >>> required_calibration_size(0.1, confidence=0.95, tolerance=0.02)
    650
    >>> required_calibration_size(0.1, confidence=0.95, tolerance=0.02, design_effect=4)
    2600
    """
    alpha, confidence = as_fraction(alpha, "alpha"), as_confidence(confidence)
    if not isinstance(design_effect, Real) or not 1 <= float(design_effect) <= LARGEST_PLAN:
        raise InputError(
            f"design_effect must be a number from 1, not {design_effect!r}.",
            "It is how many rows count as one.",
            field="design_effect",
        )
    if confidence is None:
        if tolerance is not None:
            raise InputError(
                "tolerance needs a confidence: how sure must the margin be?",
                "Try 0.95.",
                field="tolerance",
            )
        return math.ceil(1 / Fraction(decimal(alpha))) - 1
    if tolerance is None:
        per_row = math.log1p(-alpha) / design_effect
        size = max(1, math.ceil(math.log1p(-confidence) / per_row))
        return size - bool(is_confident(np.asarray(-math.expm1((size - 1) * per_row)), confidence))
    size = _size_for_margin(alpha, confidence, as_fraction(tolerance, "tolerance", 1 - alpha))
    return math.ceil(size * Fraction(decimal(design_effect)))


def _size_for_margin(alpha: float, confidence: float, tolerance: float) -> int:
    def suffices(gaps: Ints, missed: Any) -> Bools:
        return is_confident(beta_cdf(missed, gaps - missed, alpha + tolerance), confidence)

    # Rounding the rank up only helps, so the size that suffices without rounding is a ceiling.
    fewest = required_calibration_size(alpha)
    high = np.array([LARGEST_PLAN])
    gaps = first_true(lambda _, gaps: suffices(gaps, alpha * gaps), fewest + 1, high)
    if gaps[0] >= LARGEST_PLAN:
        raise InputError(f"That takes over {LARGEST_PLAN:,} points.", "Allow a larger tolerance.")

    # Among the sizes with a given number of gaps above the threshold, the smallest is the weakest.
    exact = Fraction(decimal(alpha))
    for missed in range(int(exact * int(gaps[0])), 0, -1):
        smallest, beyond = (math.ceil(count / exact) for count in (missed, missed + 1))
        if not suffices(np.array([smallest]), missed)[0]:
            break
    else:
        return fewest
    gaps = first_true(lambda _, gaps: suffices(gaps, missed), smallest, np.array([beyond]))
    return int(gaps[0]) - 1
