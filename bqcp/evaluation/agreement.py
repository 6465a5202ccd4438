"""Whether simulated coverages agree with their posterior."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bqcp.evaluation.shares import clopper_pearson
from bqcp.inputs.arrays import Floats
from bqcp.posterior.distributions.coverage import CoverageLaw, Kind
from bqcp.posterior.distributions.predictive import PredictiveLaw

SIGNIFICANCE = 0.001


class Trials(ABC):
    """Repeated calibrations, some of which fail to keep what was promised."""

    draws: Floats

    @property
    def failure_rate(self) -> float:
        """The share of trials whose coverage is below 1 - alpha, or whose risk is above alpha."""
        return self._failures / len(self.draws)

    @property
    def failure_interval(self) -> tuple[float, float]:
        """The 95% Clopper-Pearson interval of `failure_rate`."""
        lower, upper = clopper_pearson(self._failures, len(self.draws))
        return float(lower), float(upper)

    @property
    def consistent(self) -> bool:
        """Whether `p_value` is at least 0.001."""
        return self.p_value >= SIGNIFICANCE

    @property
    @abstractmethod
    def p_value(self) -> float: ...

    @property
    @abstractmethod
    def _failures(self) -> int: ...


@dataclass(frozen=True, eq=False)
class CoverageCheck(Trials):
    """The result of `simulate_coverage`. Print it for a summary.

    Attributes
    ----------
    draws : (trials,)
        The coverage that each calibration realized.
    thresholds : (trials,), or (trials, target points) for a weighted design
    law : `CoverageLaw`, `PredictiveLaw` or None
        What the draws should follow. With weights or units, each trial has a posterior of its own.
    expected_mean, expected_failure_rate : float
        What the posterior predicts for the draws' mean and for `failure_rate`. With a finite test
        set the latter includes that set's noise, and can exceed 1 - confidence.
    """

    draws: Floats = field(repr=False)
    thresholds: Floats = field(repr=False)
    alpha: float
    confidence: float | None
    kind: Kind
    law: CoverageLaw | PredictiveLaw | None
    expected_mean: float
    expected_failure_rate: float
    levels: Floats = field(repr=False)
    """(2, trials): the posterior probability of coverage below each draw, and of at most it."""
    resplit: bool = False
    tail: float = 1.0
    """The lowest share of the posterior, in which alone it is compared with the draws."""

    @property
    def distance(self) -> float:
        """Kolmogorov and Smirnov's distance between the draws and the posterior.

        Unless `kind` is "exact", only draws that are too low count.
        """
        below, at_most = np.sort(self.levels)
        steps = np.arange(len(below) + 1) / len(below)
        too_low, too_high = (
            np.max((steps[1:] - at_most)[at_most <= self.tail], initial=0),
            np.max(below - steps[:-1]),
        )
        return float(max(too_low, too_high if self.kind == "exact" else 0))

    @property
    def p_value(self) -> float:
        """The chance of such a `distance` if the posterior is right; conservative for counts."""
        from scipy import stats

        null = stats.kstwo if self.kind == "exact" else stats.ksone
        return float(null.sf(self.distance, len(self.draws)))

    def __str__(self) -> str:
        lower, upper = self.failure_interval
        claim = "follow" if self.kind == "exact" else "are no lower than"
        verdict = "Consistent" if self.consistent else "NOT consistent"
        part = "" if self.tail == 1 else f"'s lowest {self.tail:.0%}"
        lines = [
            f"{len(self.draws):,} calibrations; the posterior is {self.kind!r}.",
            f"Mean coverage {self.draws.mean():.2%} (predicted {self.expected_mean:.2%}).",
            f"Below {1 - self.alpha:.4g} in {self.failure_rate:.1%} of them (95% interval "
            f"{lower:.1%} to {upper:.1%}; predicted {self.expected_failure_rate:.1%}).",
            f"{verdict} with draws that {claim} the posterior{part}: "
            f"distance {self.distance:.3f}, p = {self.p_value:.2g}.",
        ]
        if self.resplit:
            lines.append("Resplits are exchangeable by design: this says nothing of future data.")
        return "\n".join(lines)

    @property
    def _failures(self) -> int:
        return int(np.count_nonzero(self.draws < short_of(self.alpha)))


def short_of(alpha: float) -> Any:
    """Coverage below this fails. A share that equals 1 - alpha but for rounding does not."""
    return 1 - alpha - 5e-13
