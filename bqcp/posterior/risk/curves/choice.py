"""From what a user passes as `losses` to their `Curves`."""

from typing import Any

import numpy as np

from bqcp.inputs.arrays import as_vector, require
from bqcp.inputs.errors import InputError
from bqcp.posterior.risk.curves.base import Curves
from bqcp.posterior.risk.curves.function import Function, tabled
from bqcp.posterior.risk.curves.steps import Steps
from bqcp.posterior.risk.curves.table import Table, UnorderedTable
from bqcp.posterior.risk.step_losses import are_steps


def as_curves(losses: Any, thresholds: Any, bound: float | None, monotone: bool = True) -> Curves:
    """Check that the losses lie between 0 and `bound` and, if `monotone`, never rise."""
    stepped = are_steps(losses)
    if bound is None:
        bound = losses.bound if stepped else 1.0
    if not isinstance(bound, int | float | np.number) or not 0 < bound < np.inf:
        raise InputError(
            f"bound must be a positive, finite number, not {bound!r}: no guarantee holds for an "
            "unbounded loss.",
            "Clip the loss, and pass the largest value that it can take.",
            field="bound",
        )
    if stepped != (thresholds is None):
        raise InputError(
            "These losses are searched at their own steps: leave out thresholds."
            if stepped
            else "A table or function of losses needs thresholds: the rising grid to search."
        )
    if stepped and not monotone:
        raise InputError("These losses never rise.", "Leave out monotone=False.", field="monotone")
    if stepped:
        return Steps(losses, float(bound))
    grid = as_vector(thresholds, "thresholds", allow_infinite=True).copy()
    rising = np.concatenate([[True], grid[1:] > grid[:-1]])
    require(rising, grid, "thresholds", "does not rise", "Sort them, and remove repeats.")
    if not monotone:
        return UnorderedTable(
            tabled(losses, grid) if callable(losses) else losses, grid, float(bound)
        )
    return (Function if callable(losses) else Table)(losses, grid, float(bound))
