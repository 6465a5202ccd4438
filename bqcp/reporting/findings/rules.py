"""What a posterior says under split conformal's rule and under the confidence rule."""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.posterior import Posterior
from bqcp.posterior.risk.posterior import RiskPosterior

AnyPosterior: TypeAlias = Posterior | RiskPosterior
Value = TypeVar("Value")


class Both(NamedTuple, Generic[Value]):
    """One value for each of the two rules."""

    mean_rule: Value
    confidence_rule: Value


class Levels(NamedTuple):
    alpha: float
    confidence: float

    @property
    def rules(self) -> Both[float | None]:
        """The `confidence` argument that picks each rule."""
        return Both(None, self.confidence)


@dataclass(frozen=True)
class Ties:
    """`coverage_at` the threshold, where tied scores lift it well above the rank's law."""

    tied: int
    mean: float
    std: float
    bound: float


@dataclass(frozen=True)
class Rule:
    """A threshold, and the law of coverage or risk there."""

    threshold: float
    kind: Kind
    mean: float
    std: float
    bound: float
    """Coverage is at least this, or risk at most this, with the report's confidence."""
    hdi: tuple[float, float]
    probability_of_target: float
    rows_covered: int | None = None
    ties: Ties | None = None


def law_under(posterior: AnyPosterior, alpha: float, confidence: float | None) -> tuple[Any, Any]:
    """A rule's threshold, with no warning if it is infinite, and the law of coverage or risk."""
    rank = posterior.rank(alpha, confidence)
    if isinstance(posterior, RiskPosterior):
        threshold = posterior.threshold_at(rank)
        return threshold, posterior.risk(threshold, alpha)
    return posterior.threshold_at(rank), posterior.coverage(alpha, confidence)


def safe_bound(posterior: AnyPosterior, law: Any, confidence: float) -> Any:
    """The one-sided bound: below coverage, or above risk."""
    return law.ppf(confidence if isinstance(posterior, RiskPosterior) else 1 - confidence)


def rule_of(posterior: AnyPosterior, levels: Levels, confidence: float | None) -> Rule:
    """The rule that `confidence` picks, on a single posterior."""
    threshold, law = law_under(posterior, levels.alpha, confidence)
    rows_covered, ties = None, None
    if isinstance(posterior, RiskPosterior):
        probability = law.cdf(levels.alpha)
    else:
        probability = law.sf(1 - levels.alpha)
        rows_covered = int(np.searchsorted(posterior.scores, threshold, side="right"))
        counted = posterior.coverage_at(threshold, levels.alpha)
        if lifted_by_ties(law, counted):
            tied = rows_covered - int(np.searchsorted(posterior.scores, threshold))
            bound = counted.ppf(1 - levels.confidence)
            ties = Ties(tied, float(counted.mean()), float(counted.std()), float(bound))
    lower, upper = law.hdi(levels.confidence).tolist()
    return Rule(
        float(threshold),
        posterior.kind,
        float(law.mean()),
        float(law.std()),
        float(safe_bound(posterior, law, levels.confidence)),
        (lower, upper),
        float(probability),
        rows_covered,
        ties,
    )


def lifted_by_ties(law: Any, counted: Any) -> Any:
    """Whether counting the tied scores raises coverage by over half a standard deviation."""
    return counted.mean() - law.mean() > law.std() / 2


def landmarks(posterior: RiskPosterior, most: int) -> Any:
    """A few of the finite candidates, evenly spread by rank."""
    finite = posterior.thresholds[np.isfinite(posterior.thresholds)]
    return np.unique(finite[np.linspace(0, len(finite) - 1, min(most, len(finite))).astype(int)])
