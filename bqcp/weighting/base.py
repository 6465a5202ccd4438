"""What predictors ask of a weighting."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints, row_blocks
from bqcp.inputs.errors import InputError
from bqcp.posterior.base import weight_shortage
from bqcp.posterior.posterior import Posterior

Context: TypeAlias = NDArray[Any]
"""One row for each point: its group, ratio, time or place."""

JOB_ROWS = 2**14


@dataclass(frozen=True)
class Calibration:
    """What a predictor hands to its weighting, in the order of the calibration rows."""

    scores: Floats
    context: Any
    law: str
    seed: int


@dataclass(frozen=True)
class Batch:
    """The posteriors of some test `rows`: one each, or row i's at ``posterior[index[i]]``."""

    rows: Ints | slice
    posterior: Posterior
    index: Ints | None = None
    bandwidth: Floats | float = np.nan
    largest_nearby: Callable[[Ints], Floats] | None = None
    """The largest score near each of these entries, for a weighting that `falls_back`."""


class BoundWeighting:
    """A weighting tied to one calibration set.

    Only `posterior` must be written. `confident` tells it that a confidence was asked for.
    """

    coverage_of: str
    """Which rows the coverage is an average over, in words."""
    falls_back = False
    """Whether an infinite threshold gives way to the unweighted one or the largest nearby."""

    def posterior(self, context: Context | None, confident: bool) -> Posterior:
        """One posterior for each row of `context`; without one, what all rows share."""
        raise NotImplementedError

    def jobs(self, context: Context) -> list[Ints | slice]:
        """The test rows, cut into pieces that workers can take."""
        return list(row_blocks(len(context), cells=JOB_ROWS))

    def batches(self, context: Context, confident: bool) -> Iterator[Batch]:
        """One job's posteriors, a few at a time."""
        yield Batch(slice(None), self.posterior(context, confident))

    def shortage(self, context: Context, rows: Ints, alpha: float, confidence: float | None) -> Any:
        """Say why these rows' thresholds are infinite."""
        return weight_shortage(f" in {len(rows):,} of {len(context):,} rows", alpha, confidence, 1)

    def fallback_advice(self, count: int, rows: int, alpha: float, confidence: float | None) -> str:
        """A warning for `count` fallbacks among `rows`, or "" if that is nothing unusual."""
        return ""


@runtime_checkable
class Weighting(Protocol):
    """A built-in weighting. For one of your own, a function is enough: see `OwnWeighting`."""

    def read(self, context: Any, X: Any) -> Context | None:
        """Check a user's `context`, and reduce it to the array that the weights depend on."""

    def bind(self, calibration: Calibration) -> BoundWeighting:
        """Do the work that depends on the calibration set alone."""


def required(context: Any, weighting: str, meaning: str) -> Any:
    """`context`, unless it is missing."""
    if context is None:
        raise InputError(f"{weighting} needs context=: {meaning}.")
    return context
