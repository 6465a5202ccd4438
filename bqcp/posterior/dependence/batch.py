"""The units behind each posterior of a batch, and the design effects of its tails."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints, ratio, row_blocks
from bqcp.inputs.codes import rows_by_code
from bqcp.posterior.dependence.design import Design
from bqcp.posterior.dependence.sums import Sums, packed, sums_of_tails
from bqcp.posterior.dependence.units import Units
from bqcp.posterior.masses.dirichlet import guarded_levels
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.masses.tails import Tails

USUAL_ALPHA = 0.1
"""The alpha of `n_eff`, which is asked without one."""
NEGLIGIBLE = 0.01
"""The lightest rows are left out of a design effect, up to this share of the weight."""
FEWEST_IN_TAIL = 4
"""Where a smaller tail's rows fall is mere chance, so it is not inspected."""


class Sample(Protocol):
    """The scores or losses of a batch. `rows` picks an entry's rows from the table, or is None."""

    @property
    def tails(self) -> Tails: ...

    @property
    def alike(self) -> bool:
        """Whether the entries differ in their test weights alone."""

    def cuts(self, levels: list[float]) -> NDArray[Any]:
        """(m, L): where each entry's mean loss falls to each share of the largest loss."""

    def sums(self, entries: Ints, rows: Ints | None, cuts: NDArray[Any], units: Units) -> Sums:
        """The sums by unit of these entries' losses at their `cuts`."""

    def in_gap_order(self, entries: Ints, rows: Ints | None, codes: Ints) -> Ints:
        """The `codes` of the rows, in the order of the gap masses."""


@dataclass(frozen=True, eq=False)
class ScoreSample:
    """`scores` is the table in row order: (n,), or (m, n) if each entry has its own."""

    scores: Floats
    ascending: SortedScores
    tails: Tails

    @property
    def alike(self) -> bool:
        return self.tails.shared and self.scores.ndim == 1

    def cuts(self, levels: list[float]) -> Floats:
        entries, total = np.arange(len(self.tails.total)), self.tails.total
        ranks = np.stack([self.tails.cut(level * total).rank for level in levels], axis=1)
        return self.ascending.at(entries[:, None], np.maximum(ranks, 1))

    def sums(self, entries: Ints, rows: Ints | None, cuts: NDArray[Any], units: Units) -> Sums:
        scores = self._of(entries, rows)
        if not self.tails.weighted:
            return sums_of_tails(units.codes, units.count, scores, cuts, None)
        weights = self.tails.dense(entries)
        kept = weights > self.tails.total[entries, None] * (NEGLIGIBLE / self.scores.shape[-1])
        if units.period > 1 or scores.ndim > 1 or 2 * np.count_nonzero(kept) > kept.size:
            return sums_of_tails(units.codes, units.count, scores, cuts, weights * kept)
        # A kernel gives weight to few of a tile's rows.
        columns, filled, codes = packed(units.codes, kept)
        weights = np.take_along_axis(weights, columns, axis=1) * filled
        return sums_of_tails(codes, int(codes[:, -1].max()) + 1, scores[columns], cuts, weights)

    def in_gap_order(self, entries: Ints, rows: Ints | None, codes: Ints) -> Ints:
        if self.tails.weighted:  # weights come in the order of their scores, and so do the rows
            return codes
        return codes[np.argsort(self._of(entries, rows), kind="stable")]

    def _of(self, entries: Ints, rows: Ints | None) -> Floats:
        if self.scores.ndim == 1:
            return self.scores if rows is None else self.scores[rows]
        return self.scores[entries] if rows is None else self.scores[entries[:, None], rows]


@dataclass(frozen=True, eq=False)
class Dependence:
    """A table's `design`, as each entry of a batch sees it. Nothing is computed until asked."""

    design: Design
    _whole: "_Whole"
    _entries: Ints

    @classmethod
    def of(
        cls,
        design: Design | None,
        sample: Sample,
        members: Ints | None = None,
        groups: Ints | None = None,
    ) -> Self | None:
        """Entries use the whole table, or its rows `members`, (n,) or (m, n), or a group each."""
        if design is None:
            return None
        count = len(sample.tails.total)
        entries = np.zeros(count, np.intp) if sample.alike else np.arange(count)
        return cls(design, _Whole(design, sample, members, groups), entries)

    def take(self, rows: Ints) -> Self:
        """These entries. They share what has been computed."""
        return replace(self, _entries=self._entries[rows])

    def effect(self, alpha: float) -> Floats:
        """(m,): the largest design effect over the tails that the guarded law inspects."""
        return self._whole.effects(alpha)[:, len(guarded_levels(alpha)) - 1].take(self._entries)

    def codes(self, rows: Ints) -> Ints:
        """The unit of each gap but the last. Entries with fewer gaps than the most end in zeros."""
        codes = self._whole.gap_codes
        return codes[self._entries[rows]] if len(codes) > 1 else codes

    @property
    def unit_sizes(self) -> Ints:
        """(m, 2): the rows in the smallest and in the largest unit."""
        return self._whole.unit_sizes[self._entries]


@dataclass(eq=False)
class _Whole:
    """What the parts of a batch share."""

    design: Design
    sample: Sample
    members: Ints | None
    groups: Ints | None
    _effects: Floats | None = None

    def effects(self, alpha: float) -> Floats:
        """(entries, tails): the largest effect so far, down to `alpha`'s last tail at least."""
        levels, known = guarded_levels(min(alpha, USUAL_ALPHA)), self._effects
        if known is None or known.shape[1] < len(levels):
            known, cuts = np.ones((self._count, len(levels))), self.sample.cuts(levels)
            for entries, rows, units in self._parts():
                summed = partial(self.sample.sums, entries, rows, cuts[entries])
                known[entries] = units.effects(summed, self.sample.tails.weighted)
            tails = self.sample.tails
            size = ratio(tails.total**2, tails.squares)[: self._count, None]
            telling = np.count_nonzero(size * levels >= FEWEST_IN_TAIL, axis=1, keepdims=True)
            last = np.minimum(np.arange(len(levels)), np.maximum(telling - 1, 0))
            known = self._effects = np.take_along_axis(known, last, axis=1)
        return known

    @cached_property
    def gap_codes(self) -> Ints:
        shared = self.members is not None and self.members.ndim == 1
        codes = np.zeros(
            (1 if shared else self._count, int(self.sample.tails.sizes.max())), np.intp
        )
        for entries, rows, units in self._parts():
            ordered = self.sample.in_gap_order(entries, rows, units.codes)
            codes[0 if shared else entries, : ordered.shape[-1]] = ordered
        return codes

    @cached_property
    def unit_sizes(self) -> Ints:
        if self.groups is None:
            sizes = np.bincount(self.design.tables[0].codes)
            return np.tile([sizes.min(), sizes.max()], (self._count, 1))
        extremes = np.ones((self._count, 2), np.intp)
        for entries, _, units in self._parts():
            sizes = np.bincount(units.codes)
            extremes[entries] = sizes.min(), sizes.max()
        return extremes

    @property
    def _count(self) -> int:
        return 1 if self.sample.alike else len(self.sample.tails.total)

    def _parts(self) -> Iterator[tuple[Ints, Ints | None, Units]]:
        """Entries that can be summed together, with their rows of the table and their units."""
        tables, members = self.design.tables, self.members
        if self.groups is not None:
            for group, rows in enumerate(rows_by_code(self.groups)):
                if len(rows) > 1:
                    yield np.array([group]), rows, tables[0].take(rows)
            return
        sharing = defaultdict(list)
        for entry, units in enumerate(tables * (self._count // len(tables))):
            sharing[units].append(entry)
        for units, together in sharing.items():
            own = units if members is None or members.ndim == 2 else units.take(members)
            for block in row_blocks(len(together), own.codes.shape[-1], 2**18):
                entries = np.asarray(together[block])
                if members is not None and members.ndim == 2:
                    yield entries, members[entries], units.take(members[entries])
                else:
                    yield entries, members, own
