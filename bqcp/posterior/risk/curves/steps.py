"""Losses that are searched at their own steps."""

import numpy as np

from bqcp.inputs.arrays import Floats, Ints
from bqcp.inputs.codes import stable_order
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.risk.curves.base import Curves
from bqcp.posterior.risk.curves.checks import require_falling
from bqcp.posterior.risk.step_losses import StepLosses


class Steps(Curves):
    """A `StepLosses`, searched at -inf and at each of its points.

    With `sizes`, its rows are consecutive sets of those sizes; short sets end in losses of 0.
    """

    def __init__(self, losses: StepLosses, bound: float, sizes: Ints | None = None) -> None:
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
            codes = set_of_row[owners].astype(np.min_scalar_type(sets))
            order = order[stable_order(codes[order])]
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
