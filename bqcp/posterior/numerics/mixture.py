"""An average of fixed values under random gap masses, such as a risk or a coverage."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Bools, Floats, Ints, row_blocks
from bqcp.posterior.numerics.gammas import crossing_rate, sign_probabilities


class Mixture(NamedTuple):
    """Each row averages its `values` with masses in proportion to ``scales * Gamma(shapes)``.

    Without scales the masses are Dirichlet. A value without mass has shape 0.
    """

    values: Floats
    shapes: Floats
    scales: Floats | None = None

    def pooled(self) -> Self:
        """The same average in fewer terms: equal values add their Dirichlet shapes."""
        if self.scales is not None:
            return self
        values, shapes = self.values, self.shapes
        if shapes.min() == shapes.max():
            values = np.sort(values)
        else:
            order = np.argsort(values)
            values, shapes = (np.take_along_axis(one, order, 1) for one in (values, shapes))
        fresh = np.ones(values.shape, dtype=bool)
        np.not_equal(values[:, 1:], values[:, :-1], out=fresh[:, 1:])
        counts, starts = fresh.sum(axis=1), np.flatnonzero(fresh)
        slots = np.arange(counts.max()) < counts[:, None]
        distinct, pooled = np.zeros((2, *slots.shape))
        distinct[slots] = values.reshape(-1)[starts]
        pooled[slots] = np.add.reduceat(shapes.reshape(-1), starts)
        return type(self)(distinct, pooled)

    def take(self, rows: Ints) -> Self:
        scales = None if self.scales is None else self.scales[rows]
        return type(self)(self.values[rows], self.shapes[rows], scales)

    def support(self) -> Floats:
        """The lowest and the highest value that has mass, stacked."""
        lowest = np.where(self.shapes > 0, self.values, np.inf).min(axis=1)
        return np.stack([lowest, np.where(self.shapes > 0, self.values, -np.inf).max(axis=1)])

    def split(self, x: Floats) -> Floats:
        """P(average <= x) and P(average > x), stacked. Each row has its own finite x."""
        if self.scales is None and self.values.shape[1] == 2 and self.shapes.all():
            low, high = self.values.T
            beta = *self.shapes.T[::-1], np.clip((x - low) / (high - low), 0, 1)
            return np.stack([special.betainc(*beta), special.betaincc(*beta)])
        slopes = self._slopes()
        return sign_probabilities(slopes * (self.values - x[:, None]), self.shapes)

    def roughly_below(self, x: float, probability: float) -> Bools:
        """Whether that quantile is at most x, by Cornish and Fisher's three-moment expansion."""
        z, terms = float(special.ndtri(probability)), (self.values - x) * (1 / x)
        if self.scales is not None:
            terms *= self.scales
        mean, squares = np.vecdot(self.shapes, terms), self.shapes * terms
        variance = np.vecdot(squares, terms) + 1e-300
        squares *= terms
        margin = z * np.sqrt(variance) + np.vecdot(squares, terms) / variance * ((z * z - 1) / 3)
        return np.asarray(mean <= -margin)

    def density(self, x: Floats) -> Floats:
        slopes = self._slopes()
        return crossing_rate(slopes * (self.values - x[:, None]), self.shapes, slopes)

    def moments(self) -> Floats:
        """The mean and the standard deviation, stacked."""
        lowest, highest = self.support()
        span = np.where(highest > lowest, highest - lowest, 1)
        masses = self.shapes * self._slopes()
        values = (self.values - lowest[:, None]) / span[:, None]
        centre = np.vecdot(masses, values) / masses.sum(axis=1)
        offsets = values - centre[:, None]
        if self.scales is None:
            total = masses.sum(axis=1)
            variance = np.vecdot(masses, offsets**2) / (total * (total + 1))
        else:
            shift, square = _ratio_moments(offsets, self.scales)
            centre, variance = centre + shift, np.maximum(square - shift**2, 0)
        return np.stack([lowest + span * centre, span * np.sqrt(variance)])

    def draw_masses(self, row: int, size: int, rng: np.random.Generator) -> Floats:
        masses = rng.dirichlet(self.shapes[row], size)
        if self.scales is not None:
            masses *= self.scales[row]
            masses /= masses.sum(axis=1, keepdims=True)
        return masses

    def draw(self, row: int, size: int, rng: np.random.Generator) -> Floats:
        draws = np.empty(size)
        for block in row_blocks(size, self.values.shape[1]):
            draws[block] = self.draw_masses(row, len(draws[block]), rng) @ self.values[row]
        return draws

    def _slopes(self) -> Floats:
        return np.sign(self.shapes) if self.scales is None else self.scales


def _ratio_moments(values: Floats, scales: Floats) -> Floats:
    """The first two moments of X / S, where X = sum(values * scales * E) and S = sum(scales * E).

    1 / S**k is the integral of s**(k - 1) exp(-s S) over s > 0, under which the exponential
    variables are independent. With s = exp(t - exp(-t)) the trapezoid rule converges quickly.
    """
    step, moments = 0.25, np.zeros((2, len(values)))
    shares = scales / scales.sum(axis=1, keepdims=True)
    for t in np.arange(-3.75, 40, step):
        stretched = np.exp(t - np.exp(-t)) * shares
        weight = np.exp(-np.log1p(stretched).sum(axis=1)) * (1 + np.exp(-t)) * step
        if weight.max() < 1e-19:
            break
        terms = values * stretched / (1 + stretched)
        total = terms.sum(axis=1)
        moments += weight * np.stack([total, total**2 + np.vecdot(terms, terms)])
    return moments
