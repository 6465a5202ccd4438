"""A one-sided alarm for falling coverage, which may be consulted after every outcome.

It bets that, from some outcome on, the odds of a miss have been some factor above those that the
Beta-Bernoulli predictive gives. A bet on a block's share of misses is fair however the outcomes
within it hang together. docs/proofs.md proves the bound on false alarms for blocks of one.
"""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Bools, Floats, Ints, row_blocks
from bqcp.online.bursts import BlockCutter, Blocks
from bqcp.posterior.numerics.beta import beta_ppf

ODDS_FACTORS = np.exp([0.2, 0.4, 0.8, 1.6, 3.2])
"""The sizes of change that are bet on. Blocks, which vary less, get their squares."""
PATIENCE = 100
"""The stakes on change times stay nearly level for about this many outcomes, and then fall."""
MOST_PAYOFF = 2.5
"""No block pays more, so that a burst which spills over a few blocks raises no alarm."""


@dataclass(eq=False)
class DriftAlarm:
    """The test against Beta(a, b). It stops at the outcome that raises it."""

    a: float
    b: float
    false_alarm: float
    cutter: BlockCutter | None = None
    """None if outcomes are independent, and each is a block."""
    seen: int = 0
    misses: int = 0
    log_growth: Floats = field(default_factory=lambda: np.zeros(len(ODDS_FACTORS)))
    """For each odds factor, the product of its payoffs."""
    log_staked: Floats = field(default_factory=lambda: np.full(len(ODDS_FACTORS), -np.inf))
    """The sum of its stakes, each divided by the growth before it. Times the growth, its wealth."""
    evidence: float = 0.0
    """The mean wealth as a share of the boundary."""

    @property
    def raised(self) -> bool:
        return self.evidence >= 1

    @property
    def design_effect(self) -> float:
        return 1.0 if self.cutter is None else self.cutter.design_effect

    def update(self, hits: Bools) -> int | None:
        """Take outcomes in order. Return the position of the one that raises the alarm, if any."""
        if self.raised or not self.a:
            return None
        if not self.b:  # coverage was certain
            self.evidence = 0.0 if hits.all() else np.inf
            return int(hits.argmin()) if self.raised else None
        for rows in row_blocks(len(hits), cells=2**12 if self.cutter is None else 2**15):
            before = copy.copy(self.cutter)
            if (blocks := self._blocks(~hits[rows])) is None:
                continue
            last = self._bet(blocks.sizes, blocks.misses)
            if self.raised:
                taken = int(blocks.ends[last])
                if before:  # so that what it has learnt does not depend on where the batch ends
                    self.cutter = before
                    self._blocks(~hits[rows][:taken])
                return int(rows.start) + taken - 1
        return None

    def restarted(self, a: float, b: float) -> Self:
        """A new test against another law, which keeps what was learnt about bursts."""
        cutter = copy.copy(self.cutter)
        if cutter and self.raised:  # a fall that is then repaired would pass for a burst
            cutter = BlockCutter(cutter.width)
        elif cutter:
            cutter.drop_open_block()
        return type(self)(a, b, self.false_alarm, cutter)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        fields = dict(state)
        if "wealth" in fields:  # format 1
            with np.errstate(divide="ignore"):
                fields["log_staked"] = np.log(fields.pop("wealth"))
        cutter = fields.pop("cutter", None)
        return cls(**fields, cutter=cutter and BlockCutter(**cutter))

    def _blocks(self, missed: Bools) -> Blocks | None:
        if self.cutter is not None:
            return self.cutter.cut(missed, self.b / (self.a + self.b))
        ones = np.ones(len(missed), np.intp)
        return Blocks(ones.cumsum(), ones, missed.astype(np.intp))

    def _bet(self, sizes: Ints, missed: Ints) -> int:
        """Settle blocks until one raises the alarm, and return the position of the last."""
        seen, misses = _running(np.add, self.seen, sizes), _running(np.add, self.misses, missed)
        b = self.b + misses
        predictive = b / ((self.a + self.b) + seen)
        # Never expecting more than the law's mean is what makes the alarm one-sided.
        expected = np.maximum(predictive[:-1], self.b / (self.a + self.b))
        power, most = (1, np.inf) if self.cutter is None else (2, MOST_PAYOFF)
        excess = ODDS_FACTORS[:, None] ** power - 1
        payoffs = np.minimum((1 + excess * (missed / sizes)) / (1 + excess * expected), most)
        unspent = 1 / np.log(np.e + seen / PATIENCE)
        # wealth[t] = (wealth[t - 1] + stake[t]) * payoff[t], in closed form.
        growth = _running(np.add, self.log_growth, np.log(payoffs))
        discounted = np.log(unspent[:-1] - unspent[1:]) - growth[:, :-1]
        staked = _running(np.logaddexp, self.log_staked, discounted)
        with np.errstate(over="ignore"):  # only past the block that raises the alarm
            wealth = sum(np.exp(growth + staked)) / len(ODDS_FACTORS)
            evidence = wealth / (self._height * _peak(b, predictive))
        crossed = evidence >= 1
        end = int(crossed.argmax()) if crossed.any() else len(sizes)
        self.seen, self.misses = int(seen[end]), int(misses[end])
        self.log_growth, self.log_staked = growth[:, end].copy(), staked[:, end].copy()
        self.evidence = float(evidence[end])
        return end - 1

    @cached_property
    def _height(self) -> float:
        """The multiple of `_peak` that holds false alarms to `false_alarm`."""
        a, b = self.a, self.b
        mean = a / (a + b)
        usual = b / (a + b)  # not 1 - mean, which is 0 when b is tiny
        unlucky_coverage = beta_ppf(a, b, self.false_alarm / 10)
        density = np.exp(a * np.log(mean) + b * np.log(usual) - special.betaln(a, b))
        exposure = max(np.log(a / b) - special.logit(unlucky_coverage), 0)
        exposure += special.betainc(b, a, usual) / density
        return float(max(exposure / 0.9, 1 / _peak(b, usual)) / self.false_alarm)


def _peak(b: Any, miss_rate: Any) -> Any:
    """Stirling's upper bound on the density of logit(coverage) under Beta(a, b)."""
    return np.sqrt(b * (1 - miss_rate) / (2 * np.pi))


def _running(operation: np.ufunc, start: Any, values: Any) -> Any:
    """`start`, and then the result after each value along the last axis."""
    return operation.accumulate(np.concatenate([np.asarray(start)[..., None], values], -1), -1)
