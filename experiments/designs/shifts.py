"""Covariate shifts whose ratio is known, with quadrature nodes for the target population."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats

import bqcp

Shift = Callable[[int, bool], bqcp.WeightedDesign]
"""The design for a calibration size; if `fine`, with nodes that can also stand in for rows."""


def tilt(slope: float, noise: float, n: int, fine: bool) -> bqcp.WeightedDesign:
    """X ~ U[0, 1] is tilted by exp(slope X); the scores' scale is exp(noise X)."""
    nodes, weights = np.polynomial.legendre.leggauss(100 if fine else 6)
    x = (1 + nodes) / 2
    return bqcp.WeightedDesign(
        source=lambda rng, size: rng.random(size),
        scores=lambda x: stats.halfnorm(scale=np.exp(noise * x)),
        weighting=bqcp.DensityRatio(lambda x: np.exp(slope * x), bound=np.exp(slope)),
        target=x,
        target_weights=weights * np.exp(slope * x),
    )


def normal(noise: float, n: int, fine: bool) -> bqcp.WeightedDesign:
    """X moves from N(0, 1) to N(1, 1), so the ratio has no bound."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    if fine:
        nodes = np.linspace(-5, 5, 201)
        weights = stats.norm.pdf(nodes)
    return bqcp.WeightedDesign(
        source=lambda rng, size: rng.normal(size=size),
        scores=lambda x: stats.halfnorm(scale=np.exp(noise * x)),
        weighting=bqcp.DensityRatio(np.exp),
        target=1 + nodes,
        target_weights=weights,
    )


def noisy_group(before: float, after: float, n: int, fine: bool) -> bqcp.WeightedDesign:
    """A group with four times the noise grows from one share of the rows to another."""
    heavy, light = after / before, (1 - after) / (1 - before)
    return bqcp.WeightedDesign(
        source=lambda rng, size: rng.random(size) < before,
        scores=lambda inside: stats.halfnorm(scale=np.where(inside, 4, 1)),
        weighting=bqcp.DensityRatio(lambda inside: np.where(inside, heavy, light), bound=heavy),
        target=[False, True],
        target_weights=[1 - after, after],
    )


SHIFTS: dict[str, Shift] = {
    "mild tilt, even noise": partial(tilt, 2, 0),
    "mild tilt, heavy noisy": partial(tilt, 2, 2),
    "steep tilt, even noise": partial(tilt, 6, 0),
    "steep tilt, heavy noisy": partial(tilt, 6, 2),
    "steep tilt, heavy quiet": partial(tilt, 6, -2),
    "normal shift, even noise": partial(normal, 0),
    "normal shift, heavy noisy": partial(normal, 0.5),
    "noisy group, 10% to 50%": partial(noisy_group, 0.1, 0.5),
    "noisy group, 4% to 20%": partial(noisy_group, 0.04, 0.2),
    "noisy group, 2 rows to 20%": lambda n, fine: noisy_group(2 / n, 0.2, n, fine),
    "noisy group, 2 rows to 4%": lambda n, fine: noisy_group(2 / n, 0.04, n, fine),
}
