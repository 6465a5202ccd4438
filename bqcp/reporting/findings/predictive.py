"""What the posterior predicts for a finite set of test rows."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bqcp.inputs.arrays import Floats, Ints
from bqcp.posterior.distributions.coverage import CoverageLaw
from bqcp.posterior.distributions.predictive import PredictiveLaw
from bqcp.posterior.numerics.beta import beta_with_moments

RANGE = 0.95
TAILS = [(1 - RANGE) / 2, (1 + RANGE) / 2]
ALARM = 0.001
"""A result that the posterior gives less probability than this contradicts it."""

Verdict = Literal["as predicted", "better", "worse", "far worse"]


class Laws(NamedTuple):
    """Independent laws of coverage or risk, and how many test rows fall under each."""

    counts: Ints
    means: Floats
    stds: Floats
    effects: Any = 1.0
    """How many of the test rows count as one, in all or under each law."""

    @classmethod
    def one(cls, count: int, mean: float, std: float, effect: float = 1.0) -> Self:
        return cls(np.array([count]), np.array([mean]), np.array([std]), effect)

    def variances(self) -> Floats:
        """Of the number of rows covered under each law."""
        counts, means, stds, effects = self
        effects = np.minimum(effects, counts)
        return np.asarray(counts * (effects * means * (1 - means) + (counts - effects) * stds**2))

    def predictive(self) -> PredictiveLaw:
        """The Beta-binomial with the mean and variance of the share covered in all.

        For one Beta law that is the posterior predictive itself. It is never narrower than a
        binomial.
        """
        rows = int(self.counts.sum())
        mean = min(float(self.counts @ self.means) / rows, 1.0)
        binomial = rows * mean * (1 - mean)
        excess = (
            (self.variances().sum() / binomial - 1) / (rows - 1) if binomial and rows > 1 else 0
        )
        variance = mean * (1 - mean) * np.clip(excess, 1e-9, 1 - 1e-9)
        return PredictiveLaw(CoverageLaw(*beta_with_moments(mean, variance)), rows)


@dataclass(frozen=True)
class Realized:
    """Coverage or mean loss on the test rows, and the central 95% of its posterior predictive."""

    value: float
    expected: float
    range: tuple[float, float]
    p_worse: float
    """The predictive probability of this result or a worse one."""
    verdict: Verdict


def realized_coverage(hits: NDArray[Any], laws: Laws) -> Realized:
    law, value = laws.predictive(), np.count_nonzero(hits) / len(hits)
    (lower, upper), p_worse = law.ppf(TAILS).tolist(), float(law.cdf(value))
    verdict = _verdict(p_worse, worse=value < lower, better=value > upper)
    return Realized(value, float(law.mean()), (lower, upper), p_worse, verdict)


def realized_risk(losses: Floats, laws: Laws, bound: float) -> Realized:
    """A normal approximation. The losses' variance is their own, with one at each extreme added."""
    shares, value = laws.counts / len(losses), float(losses.mean())
    mean, noise = float(shares @ laws.means), np.append(losses, [0, bound]).var() / len(losses)
    spread = np.sqrt(shares**2 @ laws.stds**2 + noise * laws.effects)
    lower, upper = (mean + special.ndtri(TAILS) * spread).clip(0, bound).tolist()
    p_worse = float(special.ndtr((mean - value) / spread))
    verdict = _verdict(p_worse, worse=value > upper, better=value < lower)
    return Realized(value, mean, (lower, upper), p_worse, verdict)


def failing_groups(covered: NDArray[Any], laws: Laws) -> list[int]:
    """The groups whose test rows contradict their law, allowing for how many groups there are."""
    level = ALARM / np.count_nonzero(laws.counts)

    def fails(group: int) -> bool:
        law = Laws.one(*(column[group] for column in laws)).predictive()
        return bool(law.cdf(covered[group] / law.n_test) < level)

    suspects = covered < laws.counts * laws.means - 2.5 * np.sqrt(laws.variances())
    return list(filter(fails, np.flatnonzero(suspects).tolist()))


def _verdict(p_worse: float, worse: bool, better: bool) -> Verdict:
    if worse:
        return "far worse" if p_worse < ALARM else "worse"
    return "better" if better else "as predicted"
