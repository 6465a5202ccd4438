"""What a posterior says under split conformal's rule and under the confidence rule."""

from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np

from bqcp.posterior.base import BasePosterior
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.posterior import Posterior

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
    """From the band, which holds at every threshold and so at one that the rows chose."""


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


def law_under(posterior: BasePosterior, alpha: float, confidence: float | None) -> tuple[Any, Any]:
    """A rule's threshold, with no warning if it is infinite, and the law of coverage or risk."""
    threshold = posterior.threshold_at(posterior.rank(alpha, confidence))
    return threshold, posterior.law_under(alpha, confidence)


def rule_of(posterior: BasePosterior, levels: Levels, confidence: float | None) -> Rule:
    """The rule that `confidence` picks, on a single posterior."""
    threshold, law = law_under(posterior, levels.alpha, confidence)
    quantity, rows_covered, ties = posterior.quantity, None, None
    probability = quantity.probability_within(law, quantity.target(levels.alpha))
    if confidence is None and posterior.terms.unseen is not None:
        # A law that is widened about its mean is skewed, which must not make the target likelier.
        seen = posterior.take(np.zeros(1, np.intp), replace(posterior.terms, unseen=None))[0]
        plain = seen.law_under(levels.alpha, None)
        probability = min(
            probability, quantity.probability_within(plain, quantity.target(levels.alpha))
        )
    if quantity.name == "coverage":
        scores = posterior.candidates.padded().reshape(-1)
        rows_covered = int(np.searchsorted(scores, threshold, side="right"))
        counted = posterior.law_at(threshold, levels.alpha)
        if lifted_by_ties(law, counted):
            tied = rows_covered - int(np.searchsorted(scores, threshold))
            bound = cast(Posterior, posterior).band(levels.confidence, "lower").at(threshold)[0]
            ties = Ties(tied, float(counted.mean()), float(counted.std()), float(bound))
    lower, upper = law.hdi(levels.confidence).tolist()
    return Rule(
        float(threshold),
        posterior.kind,
        float(law.mean()),
        float(law.std()),
        float(quantity.bound(law, levels.confidence)),
        (lower, upper),
        float(probability),
        rows_covered,
        ties,
    )


def lifted_by_ties(law: Any, counted: Any) -> Any:
    """Whether counting the tied scores raises coverage by over half a standard deviation."""
    return counted.mean() - law.mean() > law.std() / 2
