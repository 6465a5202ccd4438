"""Losses that came as a table, with a column for each threshold."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints, as_floats, row_blocks
from bqcp.inputs.errors import InputError
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.risk.curves.base import Curves
from bqcp.posterior.risk.curves.checks import require_bounded, require_falling


class Table(Curves):
    """Losses on a grid: (n, L), or (m, n, L) for a batch.

    It keeps a copy. Where losses seldom change along a row, the copy is of the changes alone,
    which the check has to find anyway.
    """

    check = staticmethod(require_falling)

    def __init__(self, losses: Any, grid: Floats, bound: float) -> None:
        table = np.asanyarray(losses)
        if table.dtype.kind not in "fiub" or table.size == 0 or np.ma.is_masked(table):
            table = as_floats(losses, "losses")
        if table.ndim not in (2, 3) or table.shape[-1] != len(grid):
            raise InputError(
                f"losses has shape {table.shape}, but {len(grid)} thresholds need (n, "
                f"{len(grid)}) or (m, n, {len(grid)}): a column for each.",
                field="losses",
            )
        self.shape, self.size, self.bound = table.shape[:-2], table.shape[-2], bound
        self.grid, self.candidates = grid, SortedScores.shared(grid, math.prod(self.shape))
        rows = np.asarray(table).reshape(-1, len(grid))
        blocks, sample = row_blocks(*rows.shape, cells=2**18), rows[:: len(rows) // 16 + 1]
        self.starts: Ints | None = None
        """Where each run of equal `values` starts in the flat table; None if all are kept."""
        changes = np.count_nonzero(sample[:, 1:] != sample[:, :-1]) + len(sample)
        if rows.flags.c_contiguous and 20 * changes < sample.size:
            runs = [self._runs(rows[block], block.start) for block in blocks]
            self.starts, self.values = map(np.concatenate, zip(*runs, strict=True))
        else:
            self.values = np.copy(rows)
            for block in blocks:
                self.check(self.values[block], grid, bound, block.start)

    def at_rank(self, sets: Ints, rank: Ints) -> Floats:
        if self.starts is None:
            losses = self.values.reshape(-1, self.size, len(self.grid))[sets, :, rank - 1]
        else:
            rows = sets[:, None] * self.size + np.arange(self.size)
            cells = rows * len(self.grid) + rank[:, None]
            losses = self.values[np.searchsorted(self.starts, cells) - 1]
        return np.asarray(losses, dtype=np.float64)

    def at(self, sets: Ints, thresholds: Floats) -> Floats:
        rank = np.searchsorted(self.grid, thresholds, side="right")
        return np.where(rank[:, None] > 0, self.at_rank(sets, rank), self.bound)

    def _runs(self, losses: NDArray[Any], first_row: int) -> tuple[Ints, Any]:
        """Check some rows. Gives where each run of equal losses starts, and its loss."""
        flat, fresh, width = losses.reshape(-1), np.empty(losses.size, dtype=bool), len(self.grid)
        np.not_equal(flat[1:], flat[:-1], out=fresh[1:])
        fresh[::width] = True
        starts = np.flatnonzero(fresh)
        values = flat[starts]
        rises = (values[1:] > values[:-1]) & (starts[1:] % width > 0)
        if rises.any() or not 0 <= values.min() <= values.max() <= self.bound:
            self.check(losses, self.grid, self.bound, first_row)
        return starts + first_row * width, values


class UnorderedTable(Table):
    """Losses that may rise, and so are unknown between the thresholds of the grid."""

    check = staticmethod(require_bounded)

    def at(self, sets: Ints, thresholds: Floats) -> Floats:
        listed = np.isclose(thresholds[:, None], self.grid, rtol=1e-12, atol=0)
        losses = self.at_rank(sets, listed.argmax(axis=1) + 1)
        return np.where(listed.any(axis=1, keepdims=True), losses, self.bound)

    @cached_property
    def falling(self) -> Table:
        """Each row's largest loss from each threshold on."""
        sets, count = np.arange(math.prod(self.shape)), len(self.grid)
        largest, table = np.zeros((len(sets), self.size)), np.empty((count, len(sets), self.size))
        for place in reversed(range(count)):
            losses = self.at_rank(sets, np.full(len(sets), place + 1))
            largest = np.maximum(largest, losses.clip(0, self.bound), out=table[place])
        return Table(
            np.moveaxis(table, 0, -1).reshape(*self.shape, -1, count), self.grid, self.bound
        )
