"""Many bisections at once."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints


def first_true(
    holds: Callable[[Ints, Ints], Bools], low: Ints | int, high: Ints, guess: Ints | None = None
) -> Ints:
    """For each row, the smallest j in [low, high] at which ``holds(rows, j)``.

    `holds` must be false and then true as j rises. It counts as true at `high`, where it is never
    called. From a `guess`, the steps double until they pass the answer: a good one costs two calls.
    """
    true = np.array(high, dtype=np.intp)
    false = np.zeros_like(true) + low - 1
    rows = np.arange(len(true))
    if len(rows) == 1 and guess is None:  # the bookkeeping below would cost more than `holds`
        places = range(false[0] + 1, true[0])
        found = bisect_left(places, True, key=lambda j: holds(rows, np.array([j]))[0])
        return np.array([places.start + found], dtype=np.intp)
    probe = (false + true) // 2 if guess is None else guess
    stride = int(true.max()) if guess is None else 1
    while (undecided := true[rows] - false[rows] > 1).any():
        rows = rows[undecided]
        probe = np.minimum(np.maximum(probe[undecided], false[rows] + 1), true[rows] - 1)
        held = holds(rows, probe)
        true[rows[held]], false[rows[~held]] = probe[held], probe[~held]
        middle = (false[rows] + true[rows]) // 2
        probe = np.minimum(np.maximum(middle, probe - stride), probe + stride)
        stride = min(2 * stride, 2**60)
    return true


def first_true_at(holds: Callable[[Ints, Ints], Bools], high: Ints, guess: Ints) -> Ints:
    """`first_true` from 1, for a costly `holds` and a guess that is usually right: one call."""
    pair = np.minimum(np.maximum([guess - 1, guess], 1), high - 1)
    held = holds(np.arange(pair.size) % len(high), pair.reshape(-1)).reshape(pair.shape)
    true = np.where(held, pair, high).min(axis=0)
    return first_true(holds, np.where(held, 0, pair).max(axis=0) + 1, true, guess)


def fill_rising(solve: Callable[[Ints], Ints], keys: Floats) -> Ints:
    """``solve(rows)`` for all rows, given that its answer never falls as `keys` rise.

    Rows between two with equal answers share it, so few distinct answers take few rows to solve.
    """
    _, rows, which = np.unique(keys, return_index=True, return_inverse=True)
    places, answers = np.arange(len(rows)), np.empty(len(rows), np.intp)
    solved, todo = np.zeros(len(rows), dtype=bool), np.unique([0, len(rows) - 1])
    while len(todo):
        answers[todo], solved[todo] = solve(rows[todo]), True
        known = places[solved]
        unsettled = (np.diff(answers[known]) != 0) & (np.diff(known) > 1)
        todo = (known[:-1] + known[1:])[unsettled] // 2
    return answers[np.maximum.accumulate(places * solved)][which]


def count_leading(holds: Callable[[Ints], Bools], sizes: Ints, shape: tuple[int, ...]) -> Ints:
    """For each entry of `shape`, at how many of the places 1 to its size ``holds(places)``.

    `holds` must be true and then false as the place rises. Each step settles one bit of every
    count, which spares the bookkeeping of `first_true` where `holds` is cheap.
    """
    count = np.zeros(shape, np.intp)
    for bit in reversed(range(int(sizes.max(initial=0)).bit_length())):
        probe = np.minimum(count + (1 << bit), sizes)
        np.copyto(count, probe, where=holds(probe))
    return count
