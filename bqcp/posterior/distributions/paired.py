"""Two scores on the same rows: which has the lower ideal threshold?

Each row has one mass under both scores, and the last gap is infinite under both. So each score by
itself has its usual posterior, and rows that are hard for both cancel out.
"""

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Floats, Ints
from bqcp.posterior.numerics.beta import beta_cdf, beta_ppf

NORMAL_SCORES = np.linspace(-6, 6, 49)


def likely_ranks(n: int, alpha: float) -> Ints:
    """The ranks that can be the ideal threshold's, by Bernstein's inequality."""
    margin = 6 * np.sqrt(n * alpha * (1 - alpha)) + 15
    return np.arange(
        max(int(n * (1 - alpha) - margin), 1), min(int(n * (1 - alpha) + margin), n) + 1
    )


def probability_lower(first: Floats, second: Floats, alpha: float) -> float:
    """The posterior probability that the 1 - alpha quantile of `first` is below that of `second`.

    Given that the first quantile falls in gap j, that gap is cut in two, and the masses on either
    side are independent flat Dirichlets. The second quantile is higher if the mass that passes the
    cut upwards, under the second score, outweighs the mass that passes it downwards.
    """
    n, order = len(first), np.argsort(first)
    first, ranks = first[order], likely_ranks(n, alpha)
    ranks = ranks[first[ranks - 1] < np.inf]
    # The rank from which each row's second score is no longer above the cut.
    reached = np.searchsorted(first, second[order]) + 1
    below, stayed = (
        np.bincount(start, minlength=n + 1).cumsum()[ranks]
        for start in (reached, np.maximum(reached, np.arange(1, n + 1)))
    )
    up, down = ranks - stayed, below - stayed + (reached[ranks - 1] <= ranks)

    fallen = beta_ppf(down, n + 2 - ranks - down, special.ndtr(NORMAL_SCORES)[:, None])
    higher = 1 - beta_cdf(up, ranks - up, fallen * (alpha / (1 - alpha)))
    in_gap = np.subtract(*(beta_cdf(n + 1 - one, one, alpha) for one in (ranks, ranks - 1)))
    return float(np.clip(special.softmax(-(NORMAL_SCORES**2) / 2) @ higher @ in_gap, 0, 1))
