"""The distribution of the coverage that one calibration set gives."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Floats, Seed, as_floats, require, require_fits
from bqcp.posterior.levels import as_fraction
from bqcp.posterior.numerics.beta import beta_cdf, beta_ppf

Kind: TypeAlias = Literal["exact", "at least", "approximate"]


@dataclass(frozen=True, eq=False)
class CoverageLaw:
    """Beta(a, b), the distribution of realized coverage at a threshold.

    `a` and `b` are numbers, or arrays for a batch or several alphas; arguments broadcast against
    them. With ``b == 0``, at an infinite threshold, coverage is 1 for certain; with ``a == 0`` it
    is 0. `kind` says whether true coverage follows it ("exact"), is no lower ("at least"),
    or is only estimated by it ("approximate").

    >>> beta = CoverageLaw(181, 20)
    >>> print(f"{beta.mean():.3f}, at least {beta.ppf(0.05):.3f}; HDI {beta.hdi(0.95).round(3)}")
    0.900, at least 0.864; HDI [0.859 0.94 ]
    """

    a: Any
    b: Any
    kind: Kind = "exact"

    def mean(self) -> Any:
        return np.divide(self.a, self.a + self.b)

    def std(self) -> Any:
        total = self.a + self.b
        return np.sqrt(self.a * self.b / (total + 1)) / total

    def pdf(self, x: Any) -> Any:
        """The density. A certain value has density inf there and 0 elsewhere."""
        x, (a, b) = as_points(x), self._proper_shapes()
        inside = np.clip(x, 0, 1)
        log = special.xlogy(a - 1, inside) + special.xlog1py(b - 1, -inside) - special.betaln(a, b)
        density = np.where(x == inside, np.exp(log), 0.0)
        return np.where(self._certain(), np.where(x == self.mean(), np.inf, 0.0), density)[()]

    def cdf(self, x: Any) -> Any:
        """P(coverage <= x)."""
        return beta_cdf(self.a, self.b, as_points(x))[()]

    def sf(self, x: Any) -> Any:
        """P(coverage > x)."""
        x = as_points(x)
        above = special.betaincc(*self._proper_shapes(), np.clip(x, 0, 1))
        return np.where(self._certain(), x < self.mean(), above)[()]

    def ppf(self, q: Any) -> Any:
        """The quantile: coverage is at least ``ppf(0.05)`` with probability 95%."""
        return beta_ppf(self.a, self.b, as_probabilities(q))[()]

    def rvs(self, size: int | tuple[int, ...] | None = None, rng: Seed = None) -> Any:
        """Draws, with `size` as the last axes."""
        shape = as_draw_shape(np.shape(self.a), size)
        last = (..., *[None] * (len(shape) - np.ndim(self.a)))
        a, b = self._proper_shapes()
        draws = np.random.default_rng(rng).beta(a[last], b[last], shape)
        return np.where(self._certain()[last], np.asarray(self.mean())[last], draws)[()]

    def hdi(self, prob: float = 0.95) -> Floats:
        """The shortest interval that holds `prob`, with (lower, upper) as the last axis.

        Its lower end is not the one-sided bound, which is ``ppf(1 - prob)``.
        """
        prob = as_fraction(prob, "prob")

        def interval(below: Floats) -> Floats:
            return beta_ppf(self.a, self.b, np.stack([below, np.minimum(below + prob, 1)]))

        # Around a peak, the shortest interval has the same density at both ends.
        low, high = np.zeros(np.shape(self.a)), np.full(np.shape(self.a), 1 - prob)
        ends = [interval(low), interval(high)]
        for _ in range(45):
            middle = (low + high) / 2
            left, right = self.pdf(interval(middle))
            low, high = np.where(left < right, middle, low), np.where(left < right, high, middle)
        at_an_end = np.where(np.diff(ends[0], axis=0) < np.diff(ends[1], axis=0), *ends)
        return np.moveaxis(np.where((self.a > 1) & (self.b > 1), interval(low), at_an_end), 0, -1)

    def _certain(self) -> Any:
        return np.asarray((self.a == 0) | (self.b == 0))

    def _proper_shapes(self) -> tuple[Floats, Floats]:
        return np.where(self._certain(), 1.0, self.a), np.where(self._certain(), 1.0, self.b)


def as_draw_shape(shape: tuple[int, ...], size: int | tuple[int, ...] | None) -> tuple[int, ...]:
    """The shape of `size` draws from a distribution of this `shape`."""
    shape += () if size is None else tuple(np.atleast_1d(size))
    require_fits(int(np.prod(shape, dtype=float)), "The draws", "Ask for fewer.")
    return shape


def as_points(x: Any) -> Floats:
    """Where a distribution is evaluated."""
    return as_floats(x, "x", allow_infinite=True)


def as_probabilities(q: Any) -> Floats:
    """The argument of a quantile function."""
    levels = as_floats(q, "q")
    require((levels >= 0) & (levels <= 1), levels, "q", "is no probability", "Use 0 to 1.")
    return levels
