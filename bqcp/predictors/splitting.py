"""Training, calibration and test rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Seed, as_vector
from bqcp.inputs.columns import require_aligned, take_rows
from bqcp.inputs.errors import InputError


def three_way_split(
    *arrays: Any, sizes: Sequence[float] = (0.5, 0.25, 0.25), rng: Seed = None
) -> tuple[tuple[Any, ...], tuple[Any, ...], tuple[Any, ...]]:
    """Shuffle the rows into training, calibration and test parts, in the proportions `sizes`.

    Each part is a tuple with one piece of each array. Data frames stay data frames. There is no
    stratification, which would make the calibration rows differ from future ones.

    >>> X, y = np.zeros((100, 3)), np.arange(100)
    >>> (X_train, y_train), (X_cal, y_cal), (X_test, y_test) = three_way_split(X, y, rng=0)
    >>> len(y_train), len(y_cal), len(y_test)
    (50, 25, 25)
    """
    lengths = [array.shape[0] if hasattr(array, "shape") else len(array) for array in arrays]
    if len(set(lengths)) != 1:
        raise InputError(
            f"Pass one or more arrays with equally many rows; these have {lengths}.", field="arrays"
        )
    require_aligned(**{f"arrays[{place}]": array for place, array in enumerate(arrays)})
    shares = as_vector(sizes, "sizes")
    if len(shares) != 3 or shares.min() <= 0:
        raise InputError(f"sizes must be three positive numbers, not {sizes!r}.", field="sizes")
    edges = np.rint(np.cumsum(shares) / shares.sum() * lengths[0]).astype(int)
    parts = np.split(np.random.default_rng(rng).permutation(lengths[0]), edges[:2])
    if min(map(len, parts)) == 0:
        raise InputError(
            f"{lengths[0]} rows are too few for three parts of sizes {sizes!r}.", field="sizes"
        )
    train, calibration, test = (tuple(take_rows(one, rows) for one in arrays) for rows in parts)
    return train, calibration, test
