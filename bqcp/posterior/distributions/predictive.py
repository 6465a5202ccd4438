"""Coverage as a finite test set shows it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Floats, as_count, require_fits
from bqcp.inputs.errors import InputError
from bqcp.posterior.distributions.coverage import CoverageLaw, as_points, as_probabilities
from bqcp.posterior.levels import is_confident


@dataclass(frozen=True, eq=False)
class PredictiveLaw:
    """The share of `n_test` new rows that are covered, when true coverage follows `law`.

    The count is Beta-binomial: wider than both true coverage and a binomial at 1 - alpha.

    >>> PredictiveLaw(CoverageLaw(181, 20), n_test=100).ppf([0.025, 0.975])
    array([0.82, 0.96])
    """

    law: CoverageLaw
    n_test: int

    def __post_init__(self) -> None:
        require_fits(
            16 * as_count(self.n_test, "n_test"), "The law", "Use the coverage law itself."
        )
        if np.ndim(self.law.a):
            raise InputError(
                f"law must be one coverage law, not a batch of {np.shape(self.law.a)}.", field="law"
            )

    @cached_property
    def probabilities(self) -> Floats:
        """The probability of 0, 1, ..., `n_test` covered rows."""
        hits, a, b = np.arange(self.n_test + 1), self.law.a, self.law.b
        if a == 0 or b == 0:
            return np.asarray(hits == self.n_test * self.law.mean(), dtype=np.float64)
        # From each count's probability over the one before. scipy.stats.betabinom subtracts log
        # Beta functions, which leaves three digits at shapes of 1e12, and is slow to import.
        before, misses = hits[:-1], hits[:0:-1]
        steps = np.log((before + a) / (before + 1) * (misses / (misses - 1 + b)))
        return np.asarray(special.softmax(np.append(0, np.cumsum(steps))))

    def mean(self) -> Any:
        return self.law.mean()

    def std(self) -> Any:
        return self.law.std() * np.sqrt(1 + (self.law.a + self.law.b) / self.n_test)

    def cdf(self, share: Any) -> Any:
        """P(the covered share <= `share`)."""
        return self._running[np.searchsorted(self._shares, as_points(share) + 1e-13, side="right")]

    def below(self, share: Any) -> Any:
        """P(the covered share < `share`)."""
        return self.cdf(as_points(share) - 2e-13)

    def ppf(self, q: Any) -> Any:
        """The smallest share at which `cdf` reaches `q`."""
        levels = as_probabilities(q)[..., None]
        return self._shares[np.argmax(is_confident(self._running[1:], levels), axis=-1)]

    @cached_property
    def _shares(self) -> Floats:
        return np.arange(self.n_test + 1) / self.n_test

    @cached_property
    def _running(self) -> Floats:
        sums = np.cumsum(self.probabilities)
        return np.concatenate([[0], sums / sums[-1]])
