"""From `units` as a user passes it to the number of rows that count as one."""

from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, as_vector, require_same_length
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import as_labels, factorize
from bqcp.posterior.dependence.row_order import detect, is_sorted, with_period
from bqcp.posterior.dependence.serial import Serial
from bqcp.posterior.dependence.units import Sums, Units, dense_ranks, ratio


def design_effect(values: Any, units: Any = None) -> float:
    """How many of these hits or losses, in row order, count as one independent row.

    It is the variance of their mean over that of independent rows: at least 1, and on the high
    side where few units leave it uncertain. `units` is a label for each row, `Serial` or
    "independent". With None the row order is tested, unless the values themselves are sorted.

    >>> hits = np.repeat(np.random.default_rng(0).random(400) < 0.9, 5)
    >>> print(f"{design_effect(hits, units=np.repeat(range(400), 5)):.1f}")
    5.0
    """
    outcomes = as_vector(values, "values")
    if units is None:
        found = None if is_sorted(outcomes) else detect(outcomes, Serial().series(len(outcomes)))
    else:
        found = as_units(units, outcomes)
    if found is None:
        return 1.0
    found = found.coarse()
    sums = sums_of_values(found, outcomes[None, None], np.ones((1, len(outcomes))))
    return float(found.design_effect(sums)[0, 0])


def as_units(units: Any, values: Floats) -> Units | None:
    """The units of the rows with these scores or losses; None if each row is independent."""
    if units is None or (isinstance(units, str) and units == "independent"):
        return None
    if isinstance(units, Serial):
        series = units.series(len(values))
        require_same_length(calibration=values, times=series.codes)
        return with_period(series, values)
    if isinstance(units, str | type) or np.isscalar(units):
        raise InputError(
            f'units must be a label for each row, Serial(times) or "independent", not {units!r}.',
            "Pass the column itself, not its name." if isinstance(units, str) else "",
            field="units",
        )
    labels = as_labels(units, "units")
    codes = dense_ranks(labels)[0] if labels.dtype.kind == "i" else factorize(labels, "units")[0]
    require_same_length(calibration=values, units=codes)
    count = int(codes.max()) + 1
    return Units(codes, count) if count < len(codes) else None


def sums_of_values(units: Units, values: Floats, weights: Floats) -> Sums:
    """The sums for `values` (m, L, n) under `weights` (m, n)."""
    # Measured from a value that has weight, values that never vary leave exact zeros.
    shifted = values - np.take_along_axis(values, weights.argmax(axis=1)[:, None, None], axis=2)
    means = ratio(np.vecdot(shifted, weights[:, None]), weights.sum(axis=1)[:, None])
    residuals = (shifted - means[..., None]) * weights[:, None]
    squares = np.vecdot(residuals, residuals), np.vecdot(weights, weights)
    return Sums(units.sum(residuals), squares[0], units.sum(weights), squares[1])
