"""How far down a ranking one may select, if few of the selected rows may be wrong.

Given the next row's value, the first k rows are a random sample of all that a threshold selects. So
the share that is right has the coverage law Beta(right, wrong + 1). That share can fall and rise
along the ranking, so thresholds are tested in runs, as docs/decisions.md explains.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise
from typing import Any, Self

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints, row_blocks
from bqcp.posterior.dependence.design_effect import effect_of
from bqcp.posterior.dependence.units import Units
from bqcp.posterior.levels import is_confident
from bqcp.posterior.numerics.beta import beta_cdf

FEWEST_ERRORS = 8
"""Fewer wrong rows could come from a few units without showing it."""


@dataclass(frozen=True, eq=False)
class Ranking:
    """Rows by falling value, and whether it is wrong to select each."""

    values: Floats
    wrong: Bools
    units: Units | None

    @classmethod
    def of(cls, values: Floats, wrong: Bools, units: Units | None) -> Self:
        order = np.argsort(-values)
        return cls(values[order], wrong[order], units and units.take(order))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def errors(self) -> Ints:
        """Among the first 0 to n rows."""
        return np.concatenate([[0], np.cumsum(self.wrong)])

    @cached_property
    def ends(self) -> Ints:
        """The numbers of rows that a threshold can select, from 0 to n: no part of a tie."""
        inner = np.flatnonzero(self.values[1:] != self.values[:-1]) + 1
        return np.concatenate([[0], inner, [len(self)]])

    @property
    def thresholds(self) -> Floats:
        """Rising: the lowest threshold that selects no more than n, n - 1, ..., 1 rows."""
        return np.append(-np.inf, np.nextafter(self.values[:0:-1], np.inf))[: len(self)]

    def selected_at(self, threshold: Any) -> Ints:
        """How many rows have a value of at least `threshold`."""
        return np.asarray(len(self) - np.searchsorted(self.values[::-1], threshold))

    def shapes(self, selected: Any) -> tuple[Floats, Floats]:
        """The Beta law of the share that is right, where so many rows are `selected`."""
        wrong, effect = self.errors[selected], self.design_effect(selected)
        return (selected - wrong) / effect, wrong / effect + 1

    def design_effect(self, selected: Any) -> Any:
        return 1.0 if self.units is None else np.interp(selected, *self._effects)

    def most_selected(self, alpha: float, confidence: float) -> int:
        """The most rows that a threshold which passes selects; 0 if none passes."""
        rows, parts = run_starts(len(self), alpha, 1 - confidence)
        # A start within a tie moves to its top. Places count among the `ends`.
        starts, alike = np.unique(
            np.searchsorted(self.ends, rows, "right") - 1, return_inverse=True
        )
        stretches = pairwise([*starts.tolist(), len(self.ends) - 1])
        most, allowance = 0, 0.0
        for (start, stop), share in zip(stretches, np.bincount(alike, parts), strict=True):
            allowance += share
            failed = self._first_failure(max(start, 1), stop, alpha, 1 - allowance)
            most = failed - 1 if failed > start else most
            allowance *= failed > stop
        return int(self.ends[most])

    def best(self) -> int:
        """The number of rows that makes the best case, by their share less two standard errors."""
        rows = self.ends[1:]
        share = (self.errors[rows] + 2) / (rows + 4)
        return int(rows[np.argmin(share + 2 * np.sqrt(share * (1 - share) / rows))])

    def _first_failure(self, start: int, stop: int, alpha: float, confidence: float) -> int:
        """Among the ends `start` to `stop`, or one more. Only a wrong row weakens the case."""
        ends = self.ends[start : stop + 1]
        tested = np.flatnonzero(np.diff(self.errors[ends], prepend=-1))
        for block in row_blocks(len(tested), cells=512):
            right, wrong = self.shapes(ends[tested[block]])
            if not (passed := is_confident(beta_cdf(wrong, right, alpha), confidence)).all():
                return start + int(tested[block][passed.argmin()])
        return stop + 1

    @cached_property
    def _effects(self) -> tuple[Ints, Floats]:
        """At sizes that double. Each takes the larger of its own estimate and the next."""
        assert self.units is not None
        enough = int(np.searchsorted(self.errors[self.ends], FEWEST_ERRORS))
        first = int(self.ends[min(enough, len(self.ends) - 1)])
        sizes = np.minimum(first << np.arange((len(self) // first).bit_length() + 1), len(self))
        sizes = np.unique(self.ends[np.searchsorted(self.ends, sizes)])
        outcomes, units = self.wrong.astype(np.float64), self.units
        effects = [effect_of(units.take(np.arange(size)), outcomes[:size]) for size in sizes]
        return sizes, np.maximum(effects, np.append(effects[1:], 1))


def run_starts(size: int, alpha: float, failure: float) -> tuple[list[int], list[float]]:
    """The numbers of rows at which runs start, and each one's share of the `failure` allowed.

    The first is the fewest that pass if none is wrong, and each is twice the last. Earlier starts
    get more, because a run hands its share on.
    """
    starts: list[int] = []
    shares: list[float] = []
    for runs in count(1):
        weights = 1 / np.arange(2, runs + 2)
        weights *= failure / weights.sum()
        first = int(np.ceil(np.log(weights[0]) / np.log1p(-alpha) - 1e-9))
        if first << (runs - 1) > size:
            break
        starts, shares = [first << run for run in range(runs)], weights.tolist()
    return starts, shares
