"""Risk-controlling prediction sets, the baseline: an inequality in place of the posterior."""

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Floats
from bqcp.posterior.levels import SLACK


def hoeffding(mean: Floats, n: int, alpha: float) -> Floats:
    """A bound on the chance of so low a `mean` of n losses in [0, 1], if the risk is `alpha`."""
    return np.asarray(np.exp(-2 * n * np.maximum(alpha - mean, 0) ** 2))


def hoeffding_bentkus(mean: Floats, n: int, alpha: float) -> Floats:
    """The smaller of Hoeffding's entropy bound and Bentkus's binomial one."""
    low = np.clip(mean, 0, alpha)
    entropy = special.rel_entr(low, alpha) + special.rel_entr(1 - low, 1 - alpha)
    binomial = special.bdtr(np.ceil(n * low * (1 - SLACK)), n, alpha)
    return np.asarray(np.minimum(np.exp(-n * entropy), np.e * binomial))


INEQUALITIES = {"hoeffding": hoeffding, "hoeffding_bentkus": hoeffding_bentkus}
