"""Coverage or risk at its worst, if each weight may be wrong by a factor."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, Seed
from bqcp.inputs.errors import InputError
from bqcp.posterior.distributions.average import AverageLaw
from bqcp.posterior.distributions.coverage import CoverageLaw, Kind, as_points
from bqcp.posterior.levels import as_fraction
from bqcp.posterior.quantity import Quantity

LARGEST_FACTOR = 1e6
NODES, NEGLIGIBLE = 96, 1e-10


@dataclass(frozen=True, eq=False, repr=False)
class WorstCase:
    """What `sensitivity` returns: `stated`, with the odds of a miss multiplied by ``factor**2``.

    At worst every missed row weighs `factor` times more than was thought, and every covered row
    that much less. For a loss between 0 and its bound, this is an upper bound.

    >>> from bqcp import Posterior
    >>> worst = Posterior(range(1, 201)).sensitivity(0.1, factor=2)
    >>> print(f"{worst.mean():.3f}, at least {worst.ppf(0.05):.3f}")
    0.696, at least 0.613
    """

    stated: CoverageLaw | AverageLaw
    factor: float
    quantity: Quantity
    bound: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.factor, Real) or not 1 <= self.factor <= LARGEST_FACTOR:
            raise InputError(
                f"factor must be a number from 1 to {LARGEST_FACTOR:,.0f}, not {self.factor!r}.",
                "For weights between half and twice those given, use 2.",
                field="factor",
            )

    @property
    def kind(self) -> Kind:
        exact = self.stated.kind == "exact" and self.factor > 1
        return "at least" if exact else self.stated.kind

    def mean(self) -> Any:
        return self._moments[0].copy()[()]

    def std(self) -> Any:
        return self._moments[1].copy()[()]

    def pdf(self, x: Any) -> Any:
        at = as_points(x)
        slope = self._odds / (self._odds + (1 - self._odds) * np.clip(at / self.bound, 0, 1)) ** 2
        return self.stated.pdf(self._tilted(at, 1 / self._odds)) * slope

    def cdf(self, x: Any) -> Any:
        return self.stated.cdf(self._tilted(as_points(x), 1 / self._odds))

    def sf(self, x: Any) -> Any:
        return self.stated.sf(self._tilted(as_points(x), 1 / self._odds))

    def ppf(self, q: Any) -> Any:
        return self._tilted(self.stated.ppf(q), self._odds)

    def rvs(self, size: int | tuple[int, ...] | None = None, rng: Seed = None) -> Any:
        return self._tilted(self.stated.rvs(size, rng), self._odds)

    def factor_at(self, limit: float, confidence: float | None) -> Any:
        """The factor that takes the stated bound at `confidence`, or the stated mean, to `limit`.

        The worst loss is concave in the stated one, so its mean is then within the limit too.
        """
        quantity, limit = self.quantity, as_fraction(limit, "limit", self.bound)
        stated = (
            self.stated.mean() if confidence is None else quantity.bound(self.stated, confidence)
        )
        lost, allowed = (quantity.of_loss(one) / self.bound for one in (stated, limit))
        with np.errstate(divide="ignore"):
            return np.sqrt(allowed / (1 - allowed) * np.divide(1 - lost, lost))

    def __repr__(self) -> str:
        return f"WorstCase({self.stated!r}, factor={self.factor:g})"

    @property
    def _odds(self) -> float:
        return float(self.factor) ** (-2 if self.quantity.higher_is_safer else 2)

    def _tilted(self, x: Floats, odds: float) -> Any:
        """`x` with its odds multiplied. Values that are out of range stay as they are."""
        share = np.clip(x / self.bound, 0, 1)
        tilted = self.bound * (odds * share / (odds * share + (1 - share)))
        return np.where((x < 0) | (x > self.bound), x, tilted)[()]

    @cached_property
    def _moments(self) -> Floats:
        """Integrals of `sf`, by Gauss's rule on an angle, which crowds the nodes at both ends."""
        low, high = self.ppf(NEGLIGIBLE), self.ppf(1 - NEGLIGIBLE)
        nodes, weights = np.polynomial.legendre.leggauss(NODES)
        angles = np.pi / 2 * (nodes + 1)
        above = np.multiply.outer((1 - np.cos(angles)) / 2, high - low)
        areas = self.sf(low + above) * np.multiply.outer(
            np.pi / 4 * weights * np.sin(angles), high - low
        )
        mean, square = areas.sum(axis=0), 2 * (areas * above).sum(axis=0)
        return np.stack([low + mean, np.sqrt(np.maximum(square - mean**2, 0))])
