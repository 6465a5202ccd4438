"""Populations in which the precision, recall and false-positive rate of a threshold are known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import signal, special

import bqcp

from ..study import Array, Rng

EDGES = np.linspace(0, 1, 12_001)
PLACE = (EDGES[1:] + EDGES[:-1]) / 2
"""A row's place in the ranking, from 0 at the top to 1. Its probability is 1 less that."""
UNIT_ROWS, CORRELATION = 20, 0.8

NEGATIVE = {
    "just short everywhere": np.full_like(PLACE, 0.1001),
    "wrong at the top": np.select([PLACE < 0.02, PLACE < 0.5], [0.5, 0.03], 0.3),
    "waves around the target": 0.1 - 0.1 * np.cos(25 * PLACE),
    "a cliff": np.where(PLACE < 0.1, 0.0, 1.0),
    "a slope": 0.4 * PLACE,
}
"""The share of negative rows at each place."""


@dataclass(frozen=True)
class Ranked:
    shape: str
    values: int | None = None
    """How many different probabilities there are, if they are tied."""
    dependence: str = "independent"

    def draw(self, rng: Rng, size: int) -> tuple[Array, Array]:
        place, chance = special.ndtr([normals(rng, size, self.dependence) for _ in range(2)])
        positive = chance >= NEGATIVE[self.shape][np.searchsorted(EDGES, place) - 1]
        if self.values:
            place = np.ceil(place * self.values) / self.values
        return 1 - place, positive

    def errors(self, threshold: float) -> dict[str, float]:
        """The true share of errors under each control. To select nothing is no error."""
        selected = np.clip(1 - threshold, 0, 1)
        if self.values:
            places = np.arange(1, self.values + 1) / self.values
            selected = np.mean(1 - places >= threshold)
        negatives = np.append(0, np.cumsum(NEGATIVE[self.shape])) / len(PLACE)
        false = float(np.interp(selected, EDGES, negatives))
        return {
            "precision": false / selected if selected else 0.0,
            "recall": 1 - (selected - false) / (1 - negatives[-1]),
            "false_positive_rate": false / negatives[-1],
        }


def normals(rng: Rng, size: int, dependence: str) -> Array:
    """Standard normal rows: "independent", in "units", or a "series"."""
    noise = rng.normal(size=size)
    if dependence == "units":
        shared = np.repeat(rng.normal(size=size // UNIT_ROWS), UNIT_ROWS)
        return np.asarray(np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * noise)
    if dependence == "series":
        noise[1:] *= np.sqrt(1 - 0.9**2)
        return np.asarray(signal.lfilter([1], [1, -0.9], noise))
    return noise


def units_for(dependence: str, told: str, size: int) -> Any:
    """`units=` where the dependence is "stated", left to the test of "row order", or "denied"."""
    if told != "stated":
        return None if told == "row order" else "independent"
    known = {"units": np.arange(size) // UNIT_ROWS, "series": bqcp.Serial()}
    return known.get(dependence, "independent")
