"""What a calibration keeps of its rows beyond their scores, so that a report can check it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints
from bqcp.inputs.columns import take_rows
from bqcp.inputs.sampling import random_rows
from bqcp.storage.objects import Stored

MOST_ROWS, FEWEST_ROWS = 20_000, 2000
MOST_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class KeptRows(Stored):
    """A sample of a table's `rows`: the model's guesses, the outcomes and the features.

    The features are the user's raw data, so neither a saved file nor a pickle holds them.
    """

    rows: Ints
    predicted: Floats | None = None
    """The predicted number, or the probability of the likeliest class."""
    observed: NDArray[Any] | None = None
    """The observed number, or the position of the true class."""
    likeliest: Ints | None = None
    classes: tuple[Any, ...] = ()
    every_class: Ints | None = None
    """The true class of all the table's rows, because a sample would miss the rare ones."""
    features: Any = None
    origin: tuple[Ints, int] | None = None
    """After `subset`: where the sample's rows stood in the user's table, and its length."""

    def subset(self, rows: Ints, total: int) -> Self:
        """What is kept of these `rows` of the table, which has `total`."""
        position = np.full(total, -1)
        position[self.rows] = np.arange(len(self.rows))
        among = np.flatnonzero(position[rows] >= 0)
        sampled = ("predicted", "observed", "likeliest", "features")
        parts = {
            name: take_rows(values, position[rows[among]])
            for name in sampled
            if (values := getattr(self, name)) is not None
        }
        every_class = None if self.every_class is None else self.every_class[rows]
        places, length = self.origin or (self.rows, total)
        origin = places[position[rows[among]]], length
        return replace(self, rows=among, every_class=every_class, origin=origin, **parts)

    def state(self) -> dict[str, Any]:
        return vars(self) | {"features": None}

    __getstate__ = state

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def rows_to_keep(total: int, width: int = 1) -> Ints:
    """The rows that are kept of a table with this many, each of `width` values."""
    return random_rows(total, max(min(MOST_ROWS, MOST_CELLS // width), FEWEST_ROWS))
