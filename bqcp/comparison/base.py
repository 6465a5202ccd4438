"""What `compare` asks of a design."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from bqcp.posterior.quantity import Quantity


class Level(NamedTuple):
    alpha: float
    confidence: float | None


class Outcome(NamedTuple):
    """A method's result at one level: numbers for one trial, or arrays for several."""

    quantity: Quantity
    value: Any
    """The coverage or the risk."""
    finite_size: Any = np.nan
    """The mean size of the sets that are not infinite."""
    infinite: Any = 0.0
    interval_score: Any = np.nan


class Drawn(Protocol):
    """The data of one or more trials, which every method is given."""

    def outcomes(self, method: Any, levels: Sequence[Level]) -> Iterator[Outcome]: ...


class Design(Protocol):
    @property
    def oracle(self) -> Any:
        """A method that knows the truth, or None."""

    def tasks(self, trials: int, rng: np.random.Generator) -> Sequence[tuple[Any, ...]]:
        """Arguments for `drawn` that add up to `trials`, cut without regard to the workers."""

    def drawn(self, *task: Any) -> Iterator[Drawn]: ...
