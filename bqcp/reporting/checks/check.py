"""The result of one check, and the verdict of them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from bqcp.evaluation.rules import Levels
from bqcp.posterior.quantity import Quantity
from bqcp.reporting.numbers import Scale

Verdict = Literal["supported", "doubtful", "contradicted"]

HELD_OUT = "held-out results"
NO_OUTCOMES = "there are no test rows with outcomes"
SAME_ROWS = "the test rows are the calibration rows"
RECALIBRATE = "calibrate on rows like them, which the model has not seen"
NO_PREDICTIONS = "the calibration rows have no single predicted number or class"
FALSE_DOUBTS = {
    "trend": 0.004,
    "duplicates": 0.002,
    "shared rows": 0.002,
    "test scores": 0.005,
    "test inputs": 0.005,
    "classes": 0.008,
    "sizes of prediction": 0.005,
    "slices": 0.012,
}
"""How often each check may fail on clean data. With the tests of independence and of the held-out
results, which take 0.002 and 0.003, they add up to less than 5%."""


@dataclass(frozen=True)
class Check:
    name: str
    result: Literal["passed", "failed", "not run"]
    detail: str
    """What was seen, or what was lacking. For a failure it is a sentence with the remedy."""

    @classmethod
    def passed(cls, name: str, seen: str) -> Self:
        return cls(name, "passed", seen)

    @classmethod
    def failed(cls, name: str, problem: str, remedy: str) -> Self:
        return cls(name, "failed", f"{problem}; {remedy}.")

    @classmethod
    def not_run(cls, name: str, why: str) -> Self:
        return cls(name, "not run", why)


def failures(checks: Sequence[Check]) -> list[Check]:
    return [check for check in checks if check.result == "failed"]


def verdict_of(checks: Sequence[Check]) -> Verdict:
    names = {check.name for check in failures(checks)}
    return "contradicted" if HELD_OUT in names else "doubtful" if names else "supported"


@dataclass(frozen=True)
class Promise:
    """What rows are checked against. Checks count losses as shares of the `bound`: a miss is 1."""

    quantity: Quantity
    levels: Levels
    bound: float

    @property
    def loss(self) -> float:
        return self.levels.alpha / self.bound

    def value(self, loss: float) -> float:
        """The coverage or the risk where the mean loss is `loss`."""
        return float(self.quantity.of_loss(loss * self.bound))

    @property
    def scale(self) -> Scale:
        return Scale.of(self.quantity.name == "risk", self.levels.alpha, 0)

    def text(self, loss: float) -> str:
        return self.scale.nearest(self.value(loss))
