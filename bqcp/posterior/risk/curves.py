"""Each calibration row's loss as the threshold rises: a table, a function, or known steps."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints, as_floats, as_vector, require, require_fits, row_blocks
from bqcp.inputs.errors import InputError
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.risk.checks import require_bounded, require_falling

KEPT_CELLS = 2**22
"""The most losses of a function that are kept as a table."""


class Curves(Protocol):
    """The losses of one calibration set, or of a batch of sets with `size` rows each."""

    candidates: SortedScores
    """The thresholds that each set is searched at."""
    size: int
    shape: tuple[int, ...]
    bound: float

    def at_rank(self, sets: Ints, rank: Ints) -> Floats:
        """The losses, (len(sets), size), at the candidates with these ranks, counted from 1."""

    def at(self, sets: Ints, thresholds: Floats) -> Floats:
        """The losses at any thresholds, or the least upper bounds that are known."""

    def totals(self, one: int, weights: Floats) -> Floats:
        """The weighted sum of `one` set's losses at each of its candidates."""
        sets, ranks = np.array([one]), np.arange(1, self.candidates.sizes[one] + 1)[:, None]
        return np.array([self.at_rank(sets, rank)[0, : len(weights)] @ weights for rank in ranks])


def as_curves(losses: Any, thresholds: Any, bound: float | None, monotone: bool = True) -> Curves:
    """Check that the losses lie between 0 and `bound` and, if `monotone`, never rise."""
    stepped = hasattr(losses, "divisors")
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
            _tabled(losses, grid) if callable(losses) else losses, grid, float(bound)
        )
    return (Function if callable(losses) else Table)(losses, grid, float(bound))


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


def _tabled(function: Callable[[float], Any], grid: Floats) -> Floats:
    first = as_vector(function(grid[0]), "losses").copy()
    require_fits(len(first) * len(grid), "The table of losses", "Pass fewer thresholds.")
    return np.array([first, *(_called(function, one, len(first)).copy() for one in grid[1:])]).T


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


def _called(function: Callable[[float], Any], threshold: float, size: int) -> Floats:
    losses = as_vector(function(threshold), f"losses({threshold:g})")
    if len(losses) != size:
        raise InputError(
            f"losses({threshold:g}) has {len(losses)} rows, but had {size} before.",
            "Return one loss for each calibration row.",
            field="losses",
        )
    return losses


class Steps(Curves):
    """A `StepLosses`, searched at -inf and at each of its points.

    With `sizes`, its rows are consecutive sets of those sizes; short sets end in losses of 0.
    """

    def __init__(self, losses: Any, bound: float, sizes: Ints | None = None) -> None:
        self.shape: tuple[int, ...] = (losses.sets,) if losses.sets else ()
        if sizes is None:
            sizes = np.full(losses.sets or 1, len(losses) // (losses.sets or 1))
        else:
            self.shape = sizes.shape
        sets, self.size, self.bound = len(sizes), int(sizes.max()), bound
        set_of_row, firsts = np.repeat(np.arange(sets), sizes), np.cumsum(sizes) - sizes
        self.divisors = np.ones((sets, self.size))
        self.divisors[np.arange(self.size) < sizes[:, None]] = losses.divisors

        owners = np.repeat(np.arange(len(losses)), losses.counts)
        worst = (
            losses.counts
            if losses.drops is None
            else np.bincount(owners, losses.drops, len(losses))
        )
        require_falling((worst / losses.divisors)[:, None], np.array([-np.inf]), bound)
        order = np.argsort(losses.points)
        if sets > 1:
            # NumPy's stable sort is a radix sort on small integer types.
            codes = set_of_row[owners].astype(np.min_scalar_type(sets))
            order = order[np.argsort(codes[order], kind="stable")]
            owners -= firsts[codes]
        self.owners: Ints = owners[order]
        self.drops: Floats | None = None if losses.drops is None else losses.drops[order]

        # Each set's points, led by -inf. Only the last of equal points is a candidate.
        counts = np.bincount(set_of_row, losses.counts, sets).astype(np.intp)
        self.stops = np.cumsum(counts)
        points = np.insert(losses.points[order], self.stops - counts, -np.inf)
        last = np.append(points[1:] != points[:-1], True)
        last[self.stops + np.arange(sets)] = True
        self.places = np.flatnonzero(last)
        ends = np.searchsorted(self.places, self.stops + np.arange(sets), side="right")
        distinct = np.diff(ends, prepend=0)
        self.candidates = SortedScores(points[last], ends - distinct, distinct)

    def at_rank(self, sets: Ints, rank: Ints) -> Floats:
        starts, stops = (
            self.places[self.candidates.starts[sets] + rank - 1] - sets,
            self.stops[sets],
        )
        steps: Ints | slice = slice(starts[0], stops[0])
        cells = self.owners[steps]
        if len(sets) > 1:
            lengths = stops - starts
            steps = np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
            cells = self.owners[steps] + np.repeat(np.arange(len(sets)) * self.size, lengths)
        drops = None if self.drops is None else self.drops[steps]
        missed = np.bincount(cells, drops, len(sets) * self.size)
        return np.asarray(missed.reshape(-1, self.size) / self.divisors[sets])

    def at(self, sets: Ints, thresholds: Floats) -> Floats:
        rank = self.candidates.count(sets, thresholds)
        return self.at_rank(sets, np.minimum(rank, self.candidates.sizes[sets]))

    def totals(self, one: int, weights: Floats) -> Floats:
        first, count = self.candidates.starts[one], self.candidates.sizes[one]
        starts = self.places[first : first + count] - one
        steps = slice(starts[0], self.stops[one])
        drops = (weights / self.divisors[one, : len(weights)])[self.owners[steps]]
        drops *= 1 if self.drops is None else self.drops[steps]
        return np.asarray(np.append(np.cumsum(drops[::-1])[::-1], 0)[starts - starts[0]])
