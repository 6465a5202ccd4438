"""Numbers as text, each rounded in the direction that keeps its statement true."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import Self

from bqcp.posterior.levels import decimal


@dataclass(frozen=True)
class Scale:
    """Coverage in percent or risk as it is, with as many decimals as its spread deserves."""

    is_risk: bool
    decimals: int

    @classmethod
    def of(cls, is_risk: bool, alpha: float, std: float) -> Self:
        spread = min(std or alpha, alpha / 10) * (1 if is_risk else 100)
        return cls(is_risk, max(math.ceil(-math.log10(spread)), 3 * is_risk, 1))

    def safely(self, value: float) -> str:
        """Coverage rounded down, or risk rounded up."""
        return self._text(value, ROUND_CEILING if self.is_risk else ROUND_FLOOR)

    def nearest(self, value: float) -> str:
        return self._text(value, ROUND_HALF_EVEN)

    def span(self, ends: tuple[float, float]) -> str:
        """An interval, rounded outwards."""
        return f"{self._text(ends[0], ROUND_FLOOR)} to {self._text(ends[1], ROUND_CEILING)}"

    def target(self, value: float) -> str:
        return decimal(value) if self.is_risk else level(value)

    def _text(self, value: float, rounding: str) -> str:
        if self.is_risk:
            return _rounded(value, self.decimals, rounding)
        return _rounded(100 * value, self.decimals, rounding) + "%"


def level(share: float) -> str:
    """A level that the user chose, as a percentage with all of its digits."""
    return f"{decimal(100 * share)}%"


def probability(value: float) -> str:
    """Rounded down, and never to certainty."""
    return _rounded(100 * min(value, 0.999), 1, ROUND_FLOOR) + "%"


def needed_confidence(value: float) -> str:
    """Rounded up, two digits after its leading nines."""
    return _rounded(value, math.ceil(-math.log10(1 - value)) + 1, ROUND_CEILING)


def threshold(value: float) -> str:
    """Five digits, rounded up so that a copied threshold covers no less."""
    if math.isinf(value):
        return amount(value)
    rounded = float(Context(5, ROUND_CEILING).create_decimal(repr(float(value))))
    # Class scores crowd below 1, where rounding up would admit every label.
    return repr(float(value)) if value < rounded == 1 else f"{rounded:.12g}"


def rounded_down(value: float, digits: int = 3) -> str:
    return f"{float(Context(digits, ROUND_FLOOR).create_decimal(decimal(value))):g}"


def amount(value: float, digits: int = 4) -> str:
    """A width, a size or a count that is no bound."""
    if math.isinf(value):
        return "infinite" if value > 0 else "-infinite"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def share(value: float) -> str:
    return amount(100 * value, 2) + "%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith("s") else "s")


def _rounded(value: float, decimals: int, rounding: str) -> str:
    # Twelve digits first, or 0.9 computed as 0.8999999999999999 would lose a whole step.
    return f"{Decimal(decimal(value)).quantize(Decimal(1).scaleb(-decimals), rounding):f}"
