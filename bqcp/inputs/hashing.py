"""Random numbers that belong to a row, whatever batch it comes in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints, row_blocks


def row_uniforms(
    rows: NDArray[Any], seed: int, count: int = 1, numbers: Ints | None = None, step: int = 1
) -> Floats:
    """`count` uniforms in (0, 1) for each row of an (m, d) array, from its values and `seed`.

    Equal rows draw apart: by their `numbers`, or else by counting their repeats in `step`s.
    """
    width = rows.shape[1]
    keys = _mix(_mix(np.array([seed], np.uint64)) + np.arange(width + count, dtype=np.uint64))
    digests = np.empty(len(rows), np.uint64)
    for block in row_blocks(*rows.shape):
        digests[block] = _mix(_bits(rows[block]) ^ keys[:width]).sum(axis=1, dtype=np.uint64)
    digests += _mix((step * _repeats(digests) if numbers is None else numbers).astype(np.uint64))
    draws = _mix(digests[:, None] + keys[width:]) >> np.uint64(12)
    return (draws + 0.5) * 2.0**-52


def data_seed(seed: int, values: Floats) -> int:
    """A seed that also depends on `values`, but not on their order.

    A guarantee that averages over draws and calibration sets needs new draws for each set.
    """
    total = (
        np.array([seed], np.uint64) + values.astype(np.float64, copy=False).view(np.uint64).sum()
    )
    return int(_mix(total)[0] >> np.uint64(1))


def _repeats(digests: NDArray[np.uint64]) -> Ints:
    """How many equal values come before each."""
    order, places = np.argsort(digests, kind="stable"), np.arange(len(digests))
    first = np.append(True, digests[order[1:]] != digests[order[:-1]])
    repeats = np.empty_like(order)
    repeats[order] = places - np.maximum.accumulate(places * first)
    return repeats


def _bits(values: NDArray[Any]) -> NDArray[np.uint64]:
    return (np.asarray(values, np.float64) + 0.0).view(np.uint64)  # adding 0 turns -0.0 into 0.0


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The SplitMix64 finaliser: each bit of the input reaches each bit of the output."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
