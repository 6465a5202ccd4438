"""Local weights a_i(x): which training rows speak for the response at x, and how loudly."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from bqcp.inputs.arrays import Floats, Ints


class Neighbors(NamedTuple):
    """The training rows that have weight at one x. The weights sum to 1."""

    rows: Ints
    weights: Floats


class LocalWeights(Protocol):
    """A fitted smoother. Rows are yielded one by one, so no table of all weights is ever held."""

    def at(self, X: Floats) -> Iterator[Neighbors]:
        """The neighbours of each row of `X`."""

    def held_out(self, X: Floats) -> Iterator[Neighbors]:
        """The neighbours of each row of the training covariates `X`, with that row left out."""


class Smoother(Protocol):
    """A way to learn local weights."""

    def learn(self, X: Floats, features: Floats, rng: np.random.Generator) -> LocalWeights:
        """Learn which rows have similar laws. `features` stand for their responses."""


def weight_matrix(neighborhoods: Iterable[Neighbors], training_rows: int) -> sparse.csr_array:
    """The weights as a sparse matrix with a column for each training row."""
    rows, weights = zip(*neighborhoods, strict=True)
    starts = np.cumsum([0, *map(len, rows)])
    entries = np.concatenate(weights), np.concatenate(rows), starts
    return sparse.csr_array(entries, shape=(len(rows), training_rows)).sorted_indices()
