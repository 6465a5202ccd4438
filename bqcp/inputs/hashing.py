"""Random numbers that belong to a row, whatever batch it comes in."""

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats


def row_uniforms(rows: Floats, seed: int, count: int = 1) -> Floats:
    """`count` uniforms in (0, 1) for each row of an (m, d) array, from its values and `seed`."""
    width = rows.shape[1]
    keys = _mix(_mix(np.array([seed], np.uint64)) + np.arange(width + count, dtype=np.uint64))
    bits = (rows + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0
    digest = _mix(bits ^ keys[:width]).sum(axis=1, dtype=np.uint64)
    draws = _mix(digest[:, None] + keys[width:]) >> np.uint64(12)
    return (draws + 0.5) * 2.0**-52


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The SplitMix64 finaliser: each bit of the input reaches each bit of the output."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
