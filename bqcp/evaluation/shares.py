"""Confidence bounds on a share of outcomes, which need not be independent."""

from typing import Any

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints
from bqcp.inputs.codes import rows_by_code
from bqcp.posterior.dependence.design_effect import as_units, effect_of
from bqcp.posterior.levels import as_fraction
from bqcp.posterior.numerics.beta import beta_ppf


def clopper_pearson(successes: Any, trials: Any, confidence: float = 0.95) -> tuple[Any, Any]:
    """The exact two-sided interval for a binomial share.

    For dependent outcomes, divide both counts by the design effect (Korn and Graubard).
    """
    tail, failures = (1 - as_fraction(confidence, "confidence")) / 2, trials - successes
    lower = beta_ppf(successes, failures + 1, tail)
    return lower[()], beta_ppf(successes + 1, failures, 1 - tail)[()]


def design_effects(hits: Bools, groups: Ints, units: Any) -> Floats:
    """The `design_effect` within each group. With ``units=None``, one test serves them all."""
    outcomes, sizes = hits.astype(np.float64), np.bincount(groups)
    found = as_units(units, outcomes, groups if len(sizes) > 1 else None)
    if found is None:
        return np.ones(len(sizes))
    return np.array([effect_of(found.take(rows), outcomes[rows]) for rows in rows_by_code(groups)])
