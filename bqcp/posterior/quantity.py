"""What a posterior is about: coverage, which should be high, or risk, which should be low."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Quantity:
    name: Literal["coverage", "risk"]
    safe_side: Literal["at least", "at most"]

    @property
    def higher_is_safer(self) -> bool:
        return self.safe_side == "at least"

    def of_loss(self, loss: Any) -> Any:
        """The quantity where the mean loss is `loss`, and the reverse: coverage is 1 - loss."""
        return 1 - loss if self.higher_is_safer else loss

    def target(self, alpha: Any) -> Any:
        return self.of_loss(alpha)

    def bound(self, distribution: Any, confidence: float) -> Any:
        """The one-sided bound that holds with probability `confidence`."""
        return distribution.ppf(1 - confidence if self.higher_is_safer else confidence)

    def probability_within(self, distribution: Any, bound: Any) -> Any:
        """The probability that the quantity is on the safe side of `bound`."""
        return distribution.sf(bound) if self.higher_is_safer else distribution.cdf(bound)


COVERAGE = Quantity("coverage", "at least")
RISK = Quantity("risk", "at most")
