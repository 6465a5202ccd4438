"""The ideal threshold's mean and deviation at many places of a map, to about four digits.

A place has hundreds of scores that might be its ideal threshold, and the Beta function at each
would cost ten times as much as all else in a prediction. At one place, those functions differ only
in how one concentration is divided between the two shapes. So they are read off a short table.
"""

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Floats, Ints, row_blocks
from bqcp.posterior.masses.base import Masses
from bqcp.posterior.numerics.beta import beta_cdf

CELLS_IN_A_DEVIATION, FINEST = 4, 8
CUBIC = np.linalg.inv(np.vander([-1, 0, 1, 2], increasing=True))
"""From the values at four neighbouring nodes to the cubic between the middle two."""


def local_moments(scores: Floats, masses: Masses, alpha: float) -> Floats:
    """(m, 2), for Dirichlet masses on the same finite scores. NaN where no table is good enough."""
    tails, unit = masses.tails, masses.unit
    total, last = (tails.total + masses.test_weight) / unit, masses.test_weight / unit
    # The missed shape at the ideal threshold is close to a binomial count.
    mean, deviation = alpha * total, np.sqrt(alpha * (1 - alpha) * total)
    fewest, most = np.maximum(mean - 6 * deviation - 6, last), mean + 6 * deviation + 6
    widest = np.clip(np.minimum(deviation / CELLS_IN_A_DEVIATION, fewest), 0.5 / FINEST, 1)
    steps = 2 ** np.ceil(-np.log2(widest))
    suited = (steps <= FINEST) & (most + 4 < total) & (last < mean + 2 * deviation)
    lowest = np.maximum(tails.cut((most - last) * unit).rank - 1, 0)

    moments = np.full((len(unit), 2), np.nan)
    for step in np.unique(steps[suited]).astype(int).tolist():
        alike = np.flatnonzero(suited & (steps == step))
        alike = alike[np.argsort(lowest[alike])]
        for block in row_blocks(len(alike), len(scores) - int(np.median(lowest[alike]))):
            rows = alike[block]
            cells, first = np.ceil((most - fewest)[rows] * step), int(lowest[rows[0]])
            # Each score's missed shape, from the largest score down, in cells of the table.
            places = np.empty((len(rows), len(scores) - first + 1))
            places[:, 0] = ((last - fewest) * unit)[rows]
            places[:, 1:] = tails.dense(rows, first)[:, ::-1]
            np.cumsum(places, axis=1, out=places)
            places *= step / unit[rows, None]
            np.clip(places, 0, cells[:, None], out=places)
            table = _cubics(fewest[rows], total[rows], alpha, step, int(cells.max()) + 1)
            moments[rows] = _moments(scores[first:][::-1], _read(table, places))
    return moments


def _cubics(start: Floats, total: Floats, alpha: float, step: int, cells: int) -> Floats:
    """(4, m, cells): cubics for log P(Beta(b, total - b) > alpha), from b = start + cell / step.

    Adding 1 to b adds a binomial term to that probability, and each term follows from the last.
    The logarithm keeps the small probabilities of the largest scores, which may be outliers.
    """
    wholes = (cells + 2) // step + 1
    b = start + (np.arange(wholes * step) / step).reshape(wholes, step, 1)
    a, terms = total - b, np.empty(b.shape)
    log_count = special.gammaln(total) - special.gammaln(b[0] + 1) - special.gammaln(a[0])
    terms[0] = np.exp(log_count + b[0] * np.log(alpha) + (a[0] - 1) * np.log1p(-alpha))
    terms[1:] = np.maximum(a[1:], 0) / b[1:] * (alpha / (1 - alpha))
    np.cumprod(terms, axis=0, out=terms)
    values = np.log(np.cumsum([beta_cdf(a[0], b[0], 1 - alpha), *terms[:-1]], axis=0))
    values = values.reshape(-1, len(start))
    values = np.vstack([np.array([4, -6, 4, -1]) @ values[:4], values]).T
    return np.tensordot(CUBIC, [values[:, shift : shift + cells] for shift in range(4)], 1)


def _read(table: Floats, places: Floats) -> Floats:
    cells: Ints = places.astype(np.intp)
    places -= cells
    cells += np.arange(len(cells))[:, None] * table.shape[2]
    values = table[3].take(cells)
    for coefficients in table[2::-1]:
        values *= places
        values += coefficients.take(cells)
    return np.asarray(np.exp(values, out=values))


def _moments(falling: Floats, beyond: Floats) -> Floats:
    span = falling[0] - falling[-1] or 1.0
    powers = np.vander((falling - falling[-1]) / span, 3)
    square, mean, mass = (np.diff(beyond) @ powers).T
    deviation = np.sqrt(np.maximum(square / mass - (mean / mass) ** 2, 0))
    return np.column_stack([falling[-1] + span * mean / mass, span * deviation])
