"""Whether simulated risks keep their rule's promise."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from bqcp.evaluation.agreement import Trials
from bqcp.inputs.arrays import Floats


@dataclass(frozen=True, eq=False)
class RiskCheck(Trials):
    """One rule's result from `simulate_risk`. Print it for a summary.

    Attributes
    ----------
    draws, thresholds : (trials,)
        The risk that each calibration realized, and its threshold.
    confidence : float, or None for "crc", which promises a mean only
    n_test : int or None
        The rows that each risk was measured on, if it is not the true risk.
    """

    draws: Floats = field(repr=False)
    thresholds: Floats = field(repr=False)
    rule: str
    alpha: float
    confidence: float | None
    n_test: int | None

    @property
    def p_value(self) -> float:
        """The chance of so many failures, or for "crc" of so high a mean, if the promise holds.

        A test set's noise adds failures that no confidence covers: with `n_test` this is too low.
        """
        trials = len(self.draws)
        if self.confidence is not None:
            return float(special.bdtrc(self._failures - 1, trials, 1 - self.confidence))
        error = max(self.draws.std() / trials**0.5, 1e-12 * self.alpha)
        return float(special.ndtr((self._limit - self.draws.mean()) / error))

    def __str__(self) -> str:
        lower, upper = self.failure_interval
        promise = (
            f"a mean risk of at most {self.alpha:g}"
            if self.confidence is None
            else f"at most {1 - self.confidence:.4g} of them failing"
        )
        lines = [
            f"{self.rule}: {len(self.draws):,} calibrations, mean risk {self.draws.mean():.4g}.",
            f"Above {self.alpha:g} in {self.failure_rate:.2%} of them (95% interval {lower:.2%} to "
            f"{upper:.2%}).",
            f"{'Consistent' if self.consistent else 'NOT consistent'} with {promise}: "
            f"p = {self.p_value:.2g}.",
        ]
        if self.n_test is not None and self.confidence is not None:
            lines[-1] = (
                f"No verdict: the noise of {self.n_test:,} test rows adds failures. Leave out "
                "n_test to check the true risk."
            )
        if infinite := np.count_nonzero(self.thresholds == np.inf):
            lines.append(f"The threshold was infinite in {infinite:,}, which count as risk 0.")
        return "\n".join(lines)

    @property
    def _limit(self) -> float:
        """A risk that equals alpha but for rounding does not exceed it."""
        return self.alpha * (1 + 5e-13)

    @property
    def _failures(self) -> int:
        return int(np.count_nonzero(self.draws > self._limit))
