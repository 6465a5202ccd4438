"""Each calibration row's loss as the threshold rises: a table, a function, or known steps."""

import math
from collections.abc import Callable
from typing import Any, NoReturn, Protocol

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints, as_floats, as_vector, require, row_blocks
from bqcp.inputs.errors import InputError
from bqcp.posterior.masses.order import SortedScores

ROUNDING = 1e-12
"""How far, as a share of the bound, a loss may rise or leave its range by rounding."""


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


def as_curves(losses: Any, thresholds: Any, bound: float | None) -> Curves:
    """Check that the losses lie between 0 and `bound` and never rise."""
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
    if stepped:
        return Steps(losses, float(bound))
    grid = as_vector(thresholds, "thresholds", allow_infinite=True).copy()
    rising = np.concatenate([[True], grid[1:] > grid[:-1]])
    require(rising, grid, "thresholds", "does not rise", "Sort them, and remove repeats.")
    return (Function if callable(losses) else Table)(losses, grid, float(bound))


class Table:
    """Losses on a grid: (n, L), or (m, n, L) for a batch. The table is not copied."""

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
        self.table, self.grid = np.asarray(table).reshape(-1, *table.shape[-2:]), grid
        self.candidates = SortedScores.shared(grid, len(self.table))
        rows = self.table.reshape(-1, len(grid))
        for block in row_blocks(*rows.shape, cells=2**20):
            require_falling(rows[block], grid, bound, block.start)

    def at_rank(self, sets: Ints, rank: Ints) -> Floats:
        return self.table[sets, :, rank - 1].astype(np.float64, copy=False)

    def at(self, sets: Ints, thresholds: Floats) -> Floats:
        rank = np.searchsorted(self.grid, thresholds, side="right")
        return np.where(rank[:, None] > 0, self.at_rank(sets, rank), self.bound)


class Function:
    """``function(threshold)`` gives the n losses. It is called once at every candidate to check."""

    shape: tuple[int, ...] = ()

    def __init__(self, function: Callable[[float], Any], grid: Floats, bound: float) -> None:
        self.function, self.grid, self.bound = function, grid, bound
        self.candidates = SortedScores.shared(grid, 1)
        before = as_vector(function(grid[0]), "losses").copy()
        self.size = len(before)
        for block in row_blocks(len(grid), self.size):
            columns = np.stack([before, *map(self._call, grid[block])])
            require_falling(columns.T, np.append(grid[max(block.start - 1, 0)], grid[block]), bound)
            before = columns[-1]

    def at_rank(self, sets: Ints, rank: Ints) -> Floats:
        distinct, which = np.unique(rank, return_inverse=True)
        return np.stack([self._call(one) for one in self.grid[distinct - 1]])[which]

    def at(self, sets: Ints, thresholds: Floats) -> Floats:
        finite = np.where(thresholds == np.inf, self.grid[-1], thresholds)
        losses = np.stack([self._call(one) for one in finite])
        for column, threshold in zip(losses, finite, strict=True):
            require_falling(column[:, None], threshold[None], self.bound)
        return losses

    def _call(self, threshold: float) -> Floats:
        losses = as_vector(self.function(threshold), f"losses({threshold:g})").copy()
        if len(losses) != self.size:
            raise InputError(
                f"losses({threshold:g}) has {len(losses)} rows, but had {self.size} before.",
                "Return one loss for each calibration row.",
                field="losses",
            )
        return losses


class Steps:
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


def _falls(losses: NDArray[Any]) -> bool:
    if not losses.flags.c_contiguous:
        return bool((losses[:, 1:] <= losses[:, :-1]).all())
    # One long comparison is several times faster than one for each row.
    flat, width = losses.reshape(-1), losses.shape[1]
    falls = flat[1:] <= flat[:-1]
    falls[width - 1 :: width] = True
    return bool(falls.all())


def require_falling(losses: NDArray[Any], grid: Floats, bound: float, first_row: int = 0) -> None:
    """Raise unless every row of `losses` falls along `grid`, from at most `bound` to at least 0."""
    # One comparison of neighbours covers it all: a NaN fails it, and the extremes are at the ends.
    if _falls(losses) and losses[:, 0].max() <= bound and losses[:, -1].min() >= 0:
        return

    def refuse(faulty: NDArray[Any], fault: str, remedy: str) -> NoReturn:
        row, column = np.unravel_index(np.argmax(faulty), faulty.shape)
        raise InputError(
            f"losses {fault} in row {first_row + row} at threshold {grid[column]:g} "
            f"({values[row, column]:g}).",
            f"{remedy}",
            field="losses",
        )

    values = losses.astype(np.float64)
    precision = float(np.finfo(losses.dtype).eps) if losses.dtype.kind == "f" else 0
    slack = bound * max(ROUNDING, math.ldexp(precision, 1))
    if (faulty := np.isnan(values)).any():
        refuse(faulty, "is missing", "Fill it in or remove the row.")
    if (faulty := values > bound + slack).any():
        refuse(faulty, f"exceeds its bound of {bound:g}", "Clip the loss, or raise bound=.")
    if (faulty := values < -slack).any():
        refuse(faulty, "is negative", "Shift the loss, alpha and bound by the same amount.")
    if (faulty := values > np.minimum.accumulate(values, axis=1) + slack).any():
        refuse(
            faulty,
            "rises",
            "The guarantee needs losses that fall as the threshold rises: reverse the threshold's "
            "sign, or replace each loss by its largest value from there on.",
        )
