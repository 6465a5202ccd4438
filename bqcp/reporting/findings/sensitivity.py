"""What becomes of the confidence rule's promise if the weights are wrong."""

from dataclasses import dataclass

from bqcp.evaluation.rules import Levels
from bqcp.posterior.base import BasePosterior

FACTORS = (1.25, 1.5, 2.0)


@dataclass(frozen=True)
class WrongWeights:
    """If each weight may be too high or too low by `factor`."""

    factor: float
    bound: float
    """The worst that coverage or risk can be, with the report's confidence."""
    alpha: float
    """What to ask for, so that the target is met even then."""


@dataclass(frozen=True)
class Sensitivity:
    critical_factor: float
    """Up to this factor the promise holds as it is stated."""
    cases: list[WrongWeights]


def sensitivity_of(posterior: BasePosterior, levels: Levels) -> Sensitivity:
    (alpha, confidence), quantity = levels, posterior.quantity

    def case(factor: float) -> WrongWeights:
        bound = quantity.bound(posterior.sensitivity(alpha, factor, confidence), confidence)
        odds = alpha / (posterior.bound - alpha) / factor**2
        return WrongWeights(factor, float(bound), posterior.bound * odds / (1 + odds))

    return Sensitivity(float(posterior.critical_factor(*levels)), list(map(case, FACTORS)))
