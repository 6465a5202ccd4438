"""The ideal threshold's mean and deviation under the scaled law, for one vector of weights.

Coverage at a rank reaches 1 - alpha if a signed sum of the Exp(1) variables is negative. Its
characteristic function changes by one factor from each rank to the next, and by one with the test
weight. So a single Fourier integral (Gil-Pelaez's) serves every rank and every test weight.
"""

import numpy as np

from bqcp.inputs.arrays import Floats, row_blocks

LOG_NEGLIGIBLE = 30
RAREST = 0.1
"""About the least chance of a finite threshold. The integral's error is absolute, about 1e-13."""
FIRST_NODES, MOST_NODES, TOLERANCE = 64, 2**13, 1e-7


def scaled_moments(scores: Floats, weights: Floats, test_weights: Floats, alpha: float) -> Floats:
    """(m, 2), for finite sorted scores. NaN where the threshold is seldom finite."""
    moments = np.full((len(test_weights), 2), np.nan)
    covered, missed, lasts = -alpha * weights, (1 - alpha) * weights, (1 - alpha) * test_weights
    rows = np.flatnonzero(lasts * RAREST < alpha * weights.sum())
    if not len(rows) or np.count_nonzero(weights) < 10:
        return moments

    # Outside these ranks the sum's sign is certain, by Bernstein's inequality.
    means, variances = _by_rank(covered, missed), _by_rank(covered**2, missed**2)
    heaviest = lasts[rows].max()
    margin = np.sqrt(2 * LOG_NEGLIGIBLE * (variances + heaviest**2))
    first = max(int(np.count_nonzero(means > margin + LOG_NEGLIGIBLE * alpha)) - 1, 0)
    margin += LOG_NEGLIGIBLE * max(1 - alpha, heaviest)
    last = min(int(np.flatnonzero(means + heaviest > -margin)[-1]) + 1, len(scores))

    anchor = scores[np.clip(np.count_nonzero(means > 0) - 1, first, last - 1)]
    span = scores[last - 1] - scores[first] or 1.0
    powers = np.vander((scores[first:last] - anchor) / span, 3).T
    scale, end = np.sqrt(variances[first] + heaviest**2), 1.0
    while np.log1p((min(alpha, 1 - alpha) * np.sinh(end) / scale * weights) ** 2).sum() < 60:
        end += 0.5

    def integrand(nodes: Floats) -> Floats:
        """Summed over `nodes`, for the second, first and zeroth moment of each row."""
        heights, sums = np.sinh(nodes)[:, None] / scale, np.zeros((3, len(rows)))
        for block in row_blocks(len(nodes), max(len(weights), len(rows)), 2**17):
            u = heights[block]
            outer = _log_factors(u, np.append(covered[:first], missed[last:])).sum(axis=1)
            inner = _by_rank(*(_log_factors(u, one[first:last]) for one in (covered, missed)))
            steps = powers @ np.diff(np.exp(inner + outer[:, None])).T / np.tanh(nodes[block])
            damped = 1 / (1 + (u * lasts[rows]) ** 2)
            sums -= steps.imag @ damped + (steps.real * u.T) @ damped * lasts[rows]
        return sums

    count, found = FIRST_NODES, np.full((2, len(rows)), np.inf)
    # At a height of 0 the integrand is each step in the sum's mean.
    sums = integrand(end * np.arange(1, count) / count) + (powers @ weights[first:last])[
        :, None
    ] / (2 * scale)
    while count < MOST_NODES:
        sums += integrand(end * (np.arange(count) + 0.5) / count)
        count, before, (square, mean) = 2 * count, found, sums[:2] / sums[2]
        found = np.array([mean, np.sqrt(np.maximum(square - mean**2, 0))])
        if (np.abs(found - before) <= TOLERANCE * found[1] + 1e-14).all():
            moments[rows] = found.T * span + [anchor, 0]
            break
    return moments


def _by_rank(covered: np.ndarray, missed: np.ndarray) -> np.ndarray:
    """For each rank from 0 to n, `covered` summed up to it plus `missed` summed above it."""
    steps = [missed.sum(axis=-1, keepdims=True), covered - missed]
    return np.cumsum(np.concatenate(steps, axis=-1), axis=-1)


def _log_factors(heights: Floats, terms: Floats) -> np.ndarray:
    """The log of the characteristic function of each term times an Exp(1) variable."""
    scaled = heights * terms
    return np.asarray(1j * np.arctan(scaled) - np.log1p(scaled**2) / 2)
