"""Whether a signed sum of independent Gamma variables is negative: one integral, no sampling.

X = sum(terms * G), with G ~ Gamma(shapes), has the generating function
M(z) = prod((1 - z * terms) ** -shapes), and P(X > 0) is the integral of M(z) / (2 pi i z) up any
vertical line between 0 and M's first singularity. On the line through the saddle point the
integrand is one bump of the size of the answer, so far tails keep their relative accuracy.

Every array has one row for each sum.
"""

from typing import NamedTuple

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints, row_blocks

TOLERANCE = 1e-11
"""Between a trapezoid sum and the one with twice its step. The finer one is far closer still."""
NEGLIGIBLE = 1e-15
FIRST_NODES, MOST_NODES = 48, 2**21
ENDS = 3.5 * 1.5 ** np.arange(12)
"""Where the integral may stop, in asinh(height). The last is as far as squares stay finite."""
CONDENSE_FROM = 256
PIVOTS = np.sin(np.pi * np.arange(-6, 7) / 12)
SHARES_FROM_MOMENTS = np.linalg.inv(np.vander(PIVOTS, increasing=True))


def sign_probabilities(terms: Floats, shapes: Floats) -> Floats:
    """P(X <= 0) and P(X > 0), stacked. A term whose shape is 0 must be 0."""
    positive = terms.max(axis=1) > 0
    answer = np.array([~positive, positive], dtype=np.float64)
    mixed = positive & (terms.min(axis=1) < 0)
    # One Exp(1) variable exceeds the rest with a probability that is their Laplace transform.
    lone = mixed & (terms[:, -1] > 0) & (shapes[:, -1] == 1) & (terms[:, :-1] <= 0).all(axis=1)
    if lone.any():
        ratios = _in_units(terms[lone, :-1], terms[lone, -1])
        log_tail = -np.vecdot(np.log1p(-ratios), shapes[lone, :-1])
        answer[:, lone] = -np.expm1(log_tail), np.exp(log_tail)
    rows = _selection(mixed & ~lone)
    if len(terms := terms[rows]):
        line = _line(terms, shapes[rows])
        pole = 1 / (line.position * line.deviation)[:, None]
        tail = line.integral(-pole, pole).clip(0, 1)
        answer[:, rows] = np.where(line.unit > 0, [1 - tail, tail], [tail, 1 - tail])
    return answer


def crossing_rate(terms: Floats, shapes: Floats, slopes: Floats) -> Floats:
    """The derivative of P(X <= 0) as `terms` fall at the speeds `slopes`."""
    rate = np.zeros(len(terms))
    rows = _selection((terms.max(axis=1) > 0) & (terms.min(axis=1) < 0))
    if len(terms := terms[rows]):
        line = _line(terms, shapes[rows])
        tilt = 1 - line.position[:, None] * _in_units(terms, line.unit)
        residues = line.shapes * slopes[rows] / tilt
        total = residues.sum(axis=1)
        share = line.integral(line.terms, residues / total[:, None])
        rate[rows] = np.maximum(share, 0) * total / (line.deviation * np.abs(line.unit))
    return rate


class _Line(NamedTuple):
    """The vertical line of integration, with heights in units of 1 / `deviation`."""

    unit: Floats
    """The most extreme term on the side of the smaller tail. Terms are divided by it."""
    position: Floats
    deviation: Floats
    peak: Floats
    """M at the foot of the line."""
    terms: Floats
    """At height y, M is ``peak * prod((1 - i y terms) ** -shapes)``."""
    shapes: Floats

    def integral(self, poles: Floats, residues: Floats) -> Floats:
        """The integral of ``M * sum(residues / (1 - i y poles)) / (2 pi)`` over all heights y."""
        bump = _Bump(self.terms, self.shapes, poles, residues)
        decay = np.vecdot(self.shapes, self.terms != 0) - (np.vecdot(residues, poles == 0) > 0)
        end = bump.end()
        if self.terms.shape[1] > CONDENSE_FROM:
            radius = 0.5 / np.sinh(end)[:, None]
            kernel = _condensed(poles, residues, radius) if poles is self.terms else bump[2:]
            bump = _Bump(*_condensed(self.terms, self.shapes, radius), *kernel)
        area = bump.area(end, np.where(decay > 0, decay, 1))
        return np.where(decay > 0, self.peak * area / np.pi, np.inf)


class _Bump(NamedTuple):
    """The integrand, as a function of t = asinh(height)."""

    terms: Floats
    shapes: Floats
    poles: Floats
    residues: Floats

    def end(self) -> Floats:
        """The first of `ENDS` at which the integrand is negligible, or the last."""
        end, rows = np.full(len(self.terms), ENDS[0]), np.arange(len(self.terms))
        for further in ENDS[1:]:
            rows = rows[np.abs(self.at(rows, end[rows, None])[:, 0]) > NEGLIGIBLE]
            if not len(rows):
                break
            end[rows] = further
        return end

    def area(self, end: Floats, decay: Floats) -> Floats:
        """The trapezoid rule, with each row's step halved until the sum settles.

        Past `end` the integrand is ``exp(-decay * t)`` times a constant: a geometric series.
        """

        def rule(rows: Ints, nodes: int, inner: Floats) -> Floats:
            step = end[rows] / nodes
            return np.asarray(step * (inner - last[rows] / np.expm1(-decay[rows] * step)))

        rows, nodes = np.arange(len(end)), FIRST_NODES
        values = self.at(rows, end[:, None] * (np.arange(nodes + 1) / nodes)).real
        values[:, 0] /= 2
        last, inner = values[:, -1], values[:, :-1].sum(axis=1)
        coarse, area = (
            rule(rows, nodes // 2, values[:, :-1:2].sum(axis=1)),
            rule(rows, nodes, inner),
        )
        allowed = TOLERANCE * np.maximum(np.abs(area), 1)
        while len(rows := rows[np.abs(area[rows] - coarse) > allowed[rows]]) and nodes < MOST_NODES:
            midpoints = (np.arange(nodes) + 0.5) / nodes
            for some in (rows[block] for block in row_blocks(len(rows), nodes)):
                inner[some] += self.at(some, end[some, None] * midpoints).real.sum(axis=1)
            nodes, coarse = 2 * nodes, area[rows]
            area[rows] = rule(rows, nodes, inner[rows])
        return area

    def at(self, rows: Ints, t: Floats) -> np.ndarray:
        """Complex values at `t`, which has a row for each of `rows`."""
        heights, values = np.sinh(t), np.empty(t.shape, dtype=np.complex128)
        width = self.terms.shape[1]
        for block in row_blocks(len(rows), width * t.shape[1]):
            terms, shapes, poles, residues = (part[rows[block], None, :] for part in self)
            for nodes in row_blocks(t.shape[1], width):
                y = heights[block, nodes, None]
                scaled = y * terms
                phase = np.vecdot(np.arctan(scaled), shapes)
                fall = np.vecdot(np.log1p(np.square(scaled, out=scaled), out=scaled), shapes)
                scaled = y * poles
                damped = residues / (1 + scaled**2)
                kernel = damped.sum(axis=2) + 1j * np.vecdot(damped, scaled)
                values[block, nodes] = np.exp(1j * phase - fall / 2) * kernel
        return np.asarray(values * np.cosh(t))


def _line(terms: Floats, shapes: Floats) -> _Line:
    """Find the saddle point, to half a standard deviation, by Newton's method inside a bracket.

    The line is also repelled from the singularity at 1, which a tiny shape would let it touch.
    """
    unit = np.where(np.vecdot(terms, shapes) > 0, terms.min(axis=1), terms.max(axis=1))
    terms = _in_units(terms, unit)
    moderate = np.maximum(terms, -1)
    mean, variance = np.vecdot(moderate, shapes), np.vecdot(moderate**2, shapes) + 1
    position = 1 / (1 + (np.sqrt(mean**2 + 4 * variance) + mean) / 2)
    low, high = np.zeros(len(terms)), np.ones(len(terms))
    while True:
        tilted = terms / (1 - position[:, None] * terms)
        left, right = 1 / position, 1 / (1 - position)
        slope = np.vecdot(tilted, shapes) + right - left
        curvature = np.vecdot(tilted**2, shapes) + right**2 + left**2
        far = (4 * slope**2 > curvature) & (high - low > 1e-15)
        if not far.any():
            break
        low, high = np.where(slope < 0, position, low), np.where(slope < 0, high, position)
        newton = position - slope / curvature
        inside = np.where((low < newton) & (newton < high), newton, (low + high) / 2)
        position = np.where(far, inside, position)
    deviation = np.sqrt(curvature)
    peak = np.exp(-np.vecdot(np.log1p(-position[:, None] * terms), shapes))
    return _Line(unit, position, deviation, peak, tilted / deviation[:, None], shapes)


def _in_units(terms: Floats, unit: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.maximum(terms / unit[:, None], -1e300)


def _condensed(terms: Floats, amounts: Floats, radius: Floats) -> tuple[Floats, Floats]:
    """Swap the terms within `radius` of 0 for a few pivots with the same first 13 moments.

    The integrand is smooth in such terms, so it cannot tell. In a long sum they are nearly all.
    """
    large = np.abs(terms) > radius
    ratio, power = np.where(large, 0, terms / radius), np.where(large, 0, amounts)
    moments = np.empty((len(terms), len(PIVOTS)))
    for order in range(len(PIVOTS)):
        moments[:, order] = power.sum(axis=1)
        power *= ratio
    counts = np.count_nonzero(large, axis=1)
    kept, slots = np.zeros((2, len(terms), counts.max())), np.arange(counts.max()) < counts[:, None]
    kept[0][slots], kept[1][slots] = terms[large], amounts[large]
    shares = moments @ SHARES_FROM_MOMENTS
    return np.hstack([kept[0], radius * PIVOTS]), np.hstack([kept[1], shares])


def _selection(chosen: Bools) -> Bools | slice:
    """An index that copies nothing when every row is chosen."""
    return slice(None) if chosen.all() else chosen
