"""Some of a table's rows, for work that need not see them all."""

from functools import lru_cache

import numpy as np

from bqcp.inputs.arrays import Ints


def spaced_rows(total: int, most: int) -> Ints:
    """At most `most` of `total` positions, evenly spaced."""
    return np.arange(0, total, -(-total // most))


@lru_cache(maxsize=8)
def random_rows(total: int, most: int) -> Ints:
    """At most `most` of `total` positions, in rising order, and the same ones every time."""
    rng = np.random.default_rng(0)
    rows = np.arange(total) if total <= most else np.sort(rng.choice(total, most, replace=False))
    rows.flags.writeable = False
    return rows
