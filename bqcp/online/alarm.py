"""A one-sided alarm for falling coverage, which may be consulted after every outcome.

It bets that, from some outcome on, the odds of a miss have been some factor above those that the
Beta-Bernoulli predictive gives. docs/monitoring.md proves the bound on false alarms.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special
from scipy.linalg.blas import dtbsv

from bqcp.inputs.arrays import Bools, Floats, row_blocks

ODDS_FACTORS = np.exp([0.2, 0.4, 0.8, 1.6, 3.2])
"""The sizes of change that are bet on: each doubles the log odds ratio of the last."""
PATIENCE = 100
"""The stakes on change times stay nearly level for about this many outcomes, and then fall."""


@dataclass(eq=False)
class DriftAlarm:
    """The test against Beta(a, b). It stops at the outcome that raises it."""

    a: float
    b: float
    false_alarm: float
    seen: int = 0
    misses: int = 0
    wealth: Floats = field(default_factory=lambda: np.zeros(len(ODDS_FACTORS)))
    """For each odds factor, the worth of its bets on all change times so far."""
    evidence: float = 0.0
    """The wealth as a share of the boundary."""

    @property
    def raised(self) -> bool:
        return self.evidence >= 1

    def update(self, hits: Bools) -> int | None:
        """Take outcomes in order. Return the position of the one that raises the alarm, if any."""
        if self.raised:
            return None
        for rows in row_blocks(len(hits), cells=2**12):
            missed = ~hits[rows]
            evidence, wealth = self._bet(missed)
            crossed = evidence >= 1
            last = int(crossed.argmax()) if crossed.any() else len(missed) - 1
            self.seen += last + 1
            self.misses += int(np.count_nonzero(missed[: last + 1]))
            self.evidence, self.wealth = float(evidence[last]), wealth[:, last].copy()
            if self.raised:
                return int(rows.start) + last
        return None

    def _bet(self, missed: Bools) -> tuple[Floats, Floats]:
        """Evidence and wealth after each outcome. Neither depends on where a batch ends."""
        if not (self.a and self.b):  # coverage is certain, and a miss refutes only coverage 1
            refuted = np.where(missed & (self.b == 0), np.inf, 0.0)
            return refuted, np.zeros((len(ODDS_FACTORS), len(missed)))
        seen = np.arange(self.seen, self.seen + len(missed) + 1, dtype=np.float64)
        misses = np.concatenate([[self.misses], missed]).cumsum()
        b, total = self.b + misses, (self.a + self.b) + seen
        predictive = b / total
        # Never expecting more than the law's mean is what makes the alarm one-sided.
        expected = np.maximum(predictive[:-1], self.b / (self.a + self.b))
        excess = ODDS_FACTORS[:, None] - 1
        payoffs = (1 + excess * missed) / (1 + excess * expected)
        unspent = 1 / np.log(np.e + seen / PATIENCE)
        stakes = unspent[:-1] - unspent[1:]
        with np.errstate(over="ignore"):  # only past the outcome that raises the alarm
            wealth = _compound(self.wealth, stakes, payoffs)
            boundary = self._height * _peak(b[1:], predictive[1:])
            return sum(wealth) / len(wealth) / boundary, wealth

    @cached_property
    def _height(self) -> float:
        """The multiple of `_peak` that holds false alarms to `false_alarm`."""
        a, b = self.a, self.b
        mean = a / (a + b)
        # Miss rates rather than coverages, which would round to 1 when b is tiny.
        usual, unlucky = b / (a + b), special.betainccinv(b, a, self.false_alarm / 10)
        density = np.exp(a * np.log(mean) + b * np.log(usual) - special.betaln(a, b))
        exposure = max(special.logit(unlucky) - special.logit(usual), 0)
        exposure += special.betainc(b, a, usual) / density
        return float(max(exposure / 0.9, 1 / _peak(b, usual)) / self.false_alarm)


def _peak(b: Any, miss_rate: Any) -> Any:
    """Stirling's upper bound on the density of logit(coverage) under Beta(a, b)."""
    return np.sqrt(b * (1 - miss_rate) / (2 * np.pi))


def _compound(start: Floats, stakes: Floats, payoffs: Floats) -> Floats:
    """``wealth[t] = (wealth[t - 1] + stakes[t]) * payoffs[t]`` along each row.

    That is a bidiagonal system, which BLAS solves in order, as a loop would.
    """
    rows, steps = payoffs.shape
    wealth, bands = np.empty((rows, steps + 1)), np.zeros((rows, steps + 1, 2))
    wealth[:, 0] = start
    np.multiply(stakes, payoffs, out=wealth[:, 1:])
    np.negative(payoffs, out=bands[:, :-1, 1])
    for band, row in zip(bands, wealth, strict=True):
        dtbsv(1, band.T, row, lower=1, diag=1, overwrite_x=1)
    return wealth[:, 1:]
