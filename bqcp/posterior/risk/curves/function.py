"""Losses that a function gives at each threshold."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, as_vector, require_fits, row_blocks
from bqcp.inputs.errors import InputError
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.risk.curves.base import Curves
from bqcp.posterior.risk.curves.checks import require_falling

KEPT_CELLS = 2**22
"""The most losses of a function that are kept as a table."""


class Function(Curves):
    """``function(threshold)`` gives the n losses. It is called once at every candidate to check.

    Its answers are kept if they are few. Otherwise it is called again, and must give the same.
    """

    shape: tuple[int, ...] = ()

    def __init__(self, function: Callable[[float], Any], grid: Floats, bound: float) -> None:
        self.function, self.grid, self.bound = function, grid, bound
        self.candidates = SortedScores.shared(grid, 1)
        before = as_vector(function(grid[0]), "losses").copy()
        self.size = len(before)
        self.kept = np.empty((len(grid) if len(grid) * self.size <= KEPT_CELLS else 0, self.size))
        self.checksums, self.ramp = np.empty(len(grid)), np.linspace(1, 2, self.size)
        for block in row_blocks(len(grid), self.size):
            columns = np.empty((len(grid[block]) + 1, self.size))
            columns[0] = before
            for place, threshold in enumerate(grid[block], 1):
                columns[place] = _called(function, threshold, self.size)
            require_falling(columns.T, np.append(grid[max(block.start - 1, 0)], grid[block]), bound)
            before, self.checksums[block] = columns[-1], columns[1:] @ self.ramp
            if len(self.kept):
                self.kept[block] = columns[1:]

    def at_rank(self, sets: Ints, rank: Ints) -> Floats:
        if len(self.kept):
            return self.kept[rank - 1]
        distinct, which = np.unique(rank, return_inverse=True)
        return np.stack([self._unchanged(one) for one in distinct - 1])[which]

    def at(self, sets: Ints, thresholds: Floats) -> Floats:
        rank = np.maximum(np.searchsorted(self.grid, thresholds, side="right"), 1)
        losses = self.at_rank(sets, rank)
        for row in np.flatnonzero((thresholds != self.grid[rank - 1]) & (thresholds < np.inf)):
            self._unchanged(rank[row] - 1)
            losses[row] = _called(self.function, thresholds[row], self.size)
            require_falling(losses[row, :, None], thresholds[row, None], self.bound)
        return losses

    def _unchanged(self, place: int) -> Floats:
        losses = _called(self.function, self.grid[place], self.size).copy()
        if not math.isclose(losses @ self.ramp, self.checksums[place], rel_tol=1e-7):
            raise InputError(
                f"losses({self.grid[place]:g}) has changed since the posterior was made.",
                "Leave the data that the function reads unchanged, or make a new posterior.",
                field="losses",
            )
        return losses


def tabled(function: Callable[[float], Any], grid: Floats) -> Floats:
    first = as_vector(function(grid[0]), "losses").copy()
    require_fits(len(first) * len(grid), "The table of losses", "Pass fewer thresholds.")
    return np.array([first, *(_called(function, one, len(first)).copy() for one in grid[1:])]).T


def _called(function: Callable[[float], Any], threshold: float, size: int) -> Floats:
    losses = as_vector(function(threshold), f"losses({threshold:g})")
    if len(losses) != size:
        raise InputError(
            f"losses({threshold:g}) has {len(losses)} rows, but had {size} before.",
            "Return one loss for each calibration row.",
            field="losses",
        )
    return losses
