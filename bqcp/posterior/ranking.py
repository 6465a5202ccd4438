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
from bqcp.inputs.hashing import data_seed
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
        if (np.diff(values[order]) == 0).any():
            # Ties are shuffled, by a seed that the order of the table does not change.
            rng = np.random.default_rng(data_seed(int(wrong.sum()), values))
            shuffled = rng.permutation(np.lexsort((wrong, values)))
            order = shuffled[np.argsort(-values[shuffled], kind="stable")]
        return cls(values[order], wrong[order], units and units.take(order))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def errors(self) -> Ints:
        """Among the first 0 to n rows."""
        return np.concatenate([[0], np.cumsum(self.wrong)])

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
        starts, shares = run_starts(len(self), alpha, 1 - confidence)
        most, allowance, began = 0, 0.0, 0
        for (start, stop), share in zip(pairwise([*starts, len(self)]), shares, strict=True):
            began = began if allowance else start
            allowance += share
            failed = self._first_failure(start, stop, alpha, 1 - allowance)
            allowance *= failed > stop
            # A threshold selects all of a tie or none of it.
            whole = failed - 1
            if whole < len(self):
                whole = int(self.selected_at(np.nextafter(self.values[whole], np.inf)))
            # The row that sets the threshold is no random sample, so a run needs one more.
            most = whole if whole > began else most
        return most

    def best(self) -> int:
        """The number of rows that makes the best case, by their share less two standard errors."""
        rows = np.append(np.flatnonzero(np.diff(self.values)) + 1, len(self))
        share = (self.errors[rows] + 2) / (rows + 4)
        return int(rows[np.argmin(share + 2 * np.sqrt(share * (1 - share) / rows))])

    def _first_failure(self, start: int, stop: int, alpha: float, confidence: float) -> int:
        """Among `start` to `stop` rows, or one more. Only a wrong row weakens the case."""
        tested = np.append(start, np.flatnonzero(self.wrong[start:stop]) + start + 1)
        for block in row_blocks(len(tested), cells=512):
            right, wrong = self.shapes(tested[block])
            if not (passed := is_confident(beta_cdf(wrong, right, alpha), confidence)).all():
                return int(tested[block][passed.argmin()])
        return stop + 1

    @cached_property
    def _effects(self) -> tuple[Ints, Floats]:
        """At sizes that double. Each takes the larger of its own estimate and the next."""
        assert self.units is not None
        first = max(min(int(np.searchsorted(self.errors, FEWEST_ERRORS)), len(self)), 1)
        sizes = np.minimum(first << np.arange((len(self) // first).bit_length() + 1), len(self))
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
        if first << (runs - 1) >= size:
            break
        starts, shares = [first << run for run in range(runs)], weights.tolist()
    return starts, shares
