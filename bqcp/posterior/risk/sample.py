"""The losses of a batch, as its design effect is measured on them."""

from dataclasses import dataclass

import numpy as np

from bqcp.inputs.arrays import Floats, Ints
from bqcp.posterior.dependence.sums import Sums, sums_of_values
from bqcp.posterior.dependence.units import Units
from bqcp.posterior.masses.tails import Tails
from bqcp.posterior.risk.search import RiskSearch


@dataclass(frozen=True, eq=False)
class LossSample:
    """A `Sample` whose losses are in the order of its rows already."""

    search: RiskSearch

    @property
    def tails(self) -> Tails:
        return self.search.tails

    @property
    def alike(self) -> bool:
        return self.search.alike

    def cuts(self, levels: list[float]) -> Ints:
        search, no_test = self.search, np.zeros(len(self.search.rows))
        ranks = [search.mean_rank(level * search.curves.bound, no_test) for level in levels]
        return np.asarray(np.minimum(ranks, search.candidates.sizes).T)

    def sums(self, entries: Ints, rows: Ints | None, cuts: Ints, units: Units) -> Sums:
        size, bound = units.codes.shape[-1], self.search.curves.bound
        losses = [self.search.losses_at_rank(entries, rank)[:, :size] / bound for rank in cuts.T]
        weights = self.tails.dense(entries)[:, :size]
        return sums_of_values(units.codes, units.count, np.stack(losses, axis=1), weights)

    def in_gap_order(self, entries: Ints, rows: Ints | None, codes: Ints) -> Ints:
        return codes

    def tables(self) -> Floats:
        """Each table's losses, added over a few thresholds, in which to look for a period."""
        entries = self.search.rows if self.search.curves.shape else self.search.rows[:1]
        ranks = self.cuts([1 / 2, 1 / 4, 1 / 8])[entries].T
        return np.asarray(sum(self.search.losses_at_rank(entries, rank) for rank in ranks))
