"""Training, calibration and test rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, Seed, as_vector, require, require_same_length
from bqcp.inputs.columns import require_aligned, row_count, take_rows
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import as_labels, factorize
from bqcp.posterior.dependence.serial import Serial


def three_way_split(
    *arrays: Any,
    sizes: Sequence[float] = (0.5, 0.25, 0.25),
    groups: Any = None,
    stratify: Any = None,
    times: Any = None,
    rng: Seed = None,
) -> tuple[tuple[Any, ...], tuple[Any, ...], tuple[Any, ...]]:
    """Cut the rows into training, calibration and test parts, in the proportions `sizes`.

    Each part is a tuple with one piece of each array. Data frames stay data frames. By default the
    rows are shuffled.

    Parameters
    ----------
    groups : a label for each row, optional
        The rows of a group, such as a patient, stay together and in their order. `sizes` then
        counts groups, so that large ones are as likely in each part.
    stratify : a label for each row, optional
        Each label is divided in the proportions `sizes`, to within one row or group. Use it with
        `ByClass` or `Groups`, so that rare classes reach every part.
    times : a number or date for each row, optional
        The earliest rows train and the latest test; each part is in time order. The rows of one
        time stay together.

    Examples
    --------
    >>> X, y = np.zeros((100, 3)), np.arange(100)
    >>> (X_train, y_train), (X_cal, y_cal), (X_test, y_test) = three_way_split(X, y, rng=0)
    >>> len(y_train), len(y_cal), len(y_test)
    (50, 25, 25)
    >>> three_way_split(list("abcd"), times=[2024, 2021, 2023, 2022])
    ((['b', 'd'],), (['c'],), (['a'],))
    """
    if any(array is None or np.isscalar(array) for array in arrays):
        remedy = "Leave out any None, and give the other arguments by name."
        raise InputError("Each array must have rows.", remedy, field="arrays")
    lengths = list(map(row_count, arrays))
    if len(set(lengths)) != 1:
        raise InputError(
            f"Pass one or more arrays with equally many rows; these have {lengths}.", field="arrays"
        )
    named = {f"arrays[{place}]": array for place, array in enumerate(arrays)}
    require_aligned(**named, groups=groups, stratify=stratify, times=times)
    shares = as_vector(sizes, "sizes")
    if len(shares) != 3 or shares.min() <= 0:
        raise InputError(f"sizes must be three positive numbers, not {sizes!r}.", field="sizes")
    edges = (np.cumsum(shares) / shares.sum())[:2]

    if times is None:
        parts = _at_random(lengths[0], groups, stratify, edges, np.random.default_rng(rng))
    elif groups is None and stratify is None:
        parts = _in_time(lengths[0], times, edges)
    else:
        raise InputError(
            "times decides each row's part, which leaves nothing to groups or stratify.",
            "To keep groups whole in time order, give every row its group's first time.",
            field="times",
        )
    if min(map(len, parts)) == 0:
        few = "times" if times is not None else "groups" if groups is not None else None
        what = f"The distinct {few}" if few else f"{lengths[0]} rows"
        raise InputError(
            f"{what} are too few for three parts of sizes {sizes!r}.", field=few or "sizes"
        )
    train, calibration, test = (tuple(take_rows(one, rows) for one in arrays) for rows in parts)
    return train, calibration, test


def _at_random(
    count: int, groups: Any, stratify: Any, edges: Floats, rng: np.random.Generator
) -> list[Ints]:
    strata = None if stratify is None else _codes(stratify, "stratify", count)
    if groups is None:
        return _dealt(count, strata, edges, rng)
    group = _codes(groups, "groups", count)
    part = np.empty(group.max() + 1, np.intp)
    if strata is not None:
        of_group = strata[np.unique(group, return_index=True)[1]]
        remedy = "Stratify by a label that all rows of a group share, such as their commonest."
        labels = as_labels(stratify, "stratify")
        require(strata == of_group[group], labels, "stratify", "changes within a group", remedy)
        strata = of_group
    for number, members in enumerate(_dealt(len(part), strata, edges, rng)):
        part[members] = number
    rows = np.argsort(rng.permutation(len(part))[group], kind="stable")
    return [rows[part[group[rows]] == number] for number in range(3)]


def _dealt(count: int, strata: Ints | None, edges: Floats, rng: np.random.Generator) -> list[Ints]:
    """The numbers below `count` in three parts, each in random order."""
    shuffled = rng.permutation(count)
    if strata is None:
        return np.split(shuffled, np.rint(edges * count).astype(int))
    strata, totals = strata[shuffled], np.bincount(strata)
    ranks = np.empty(count, np.intp)
    ranks[np.argsort(strata, kind="stable")] = np.arange(count)
    # Each stratum is spread evenly from a random start, so that rounding favours no part.
    starts = rng.random(len(totals)) - (totals.cumsum() - totals)
    part = np.searchsorted(edges, (ranks + starts[strata]) / totals[strata])
    return [rng.permutation(shuffled[part == number]) for number in range(3)]


def _in_time(count: int, times: Any, edges: Floats) -> list[Ints]:
    steps = Serial(times).series(count).codes
    require_same_length(arrays=range(count), times=steps)
    ends = np.bincount(steps).cumsum()
    nearest = abs(ends - count * edges[:, None]).argmin(axis=1)
    return np.split(np.argsort(steps, kind="stable"), ends[nearest])


def _codes(labels: Any, name: str, count: int) -> Ints:
    codes = factorize(labels, name)[0]
    require_same_length(**{"arrays": range(count), name: codes})
    return codes
