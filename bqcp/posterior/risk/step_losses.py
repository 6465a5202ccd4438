"""Losses that fall in steps, stored as those steps alone."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeGuard

import numpy as np

from bqcp.inputs.arrays import Floats, Ints
from bqcp.inputs.errors import InputError


@dataclass(frozen=True, eq=False)
class StepLosses:
    """Row i's loss at t is the sum of the `drops` at its `points` above t, over ``divisors[i]``.

    Make one with `step_loss` or a ready loss. Only the steps are stored, row after row.
    """

    points: Floats
    counts: Ints
    """How many of the points each row has."""
    drops: Floats | None
    """None if all are 1."""
    divisors: Floats
    bound: float
    sets: int | None = None

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: Any) -> Self:
        """The losses of some rows, chosen by a slice, a mask or positions."""
        counts, ends = self.counts[rows], np.cumsum(self.counts)[rows]
        steps = np.repeat(ends - np.cumsum(counts), counts) + np.arange(counts.sum())
        drops = None if self.drops is None else self.drops[steps]
        return type(self)(self.points[steps], counts, drops, self.divisors[rows], self.bound)

    def split(self, sets: int) -> Self:
        """The rows as a batch of `sets` consecutive calibration sets of equal size."""
        if sets < 1 or len(self) % sets:
            raise InputError(
                f"{len(self)} rows do not split into {sets} sets of equal size.", field="sets"
            )
        return replace(self, sets=sets)


def are_steps(losses: Any) -> TypeGuard[StepLosses]:
    """Whether a user's `losses` are these, and not a table, a function or scores."""
    return isinstance(losses, StepLosses)
