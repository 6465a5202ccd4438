"""Responses with atoms. ``python -m tests.metric.ties`` prints their coverage by every score."""

from itertools import product

import numpy as np
from scipy import stats

import bqcp

ALPHAS = [0.1, 0.2]


def _certain_zeros(x, rng):
    return np.where(x < 0.3, 0, rng.gamma(2, 1 + x))


def _one_part_alone(x, rng):
    return np.where(x[:, None] < 0.4, [1, 0, 0], rng.dirichlet([4, 2, 3], len(x)))


def _rare_edges(x, rng):
    return rng.random((len(x), 2, 2)) < 0.4 * x[:, None, None] ** 2


def _steps(A, B):
    return abs(A[:, None] - B)


DESIGNS = {
    "zero where x < 0.3": ("euclidean", _certain_zeros),
    "zero in 30% at random": ("euclidean", lambda x, rng: _certain_zeros(rng.permuted(x), rng)),
    "censored at 0": ("euclidean", lambda x, rng: rng.normal(4 * x - 1.2, 0.3).clip(0)),
    "counts": ("euclidean", lambda x, rng: rng.poisson(0.2 + 3 * x)),
    "yes or no": ("euclidean", lambda x, rng: rng.random(len(x)) < 0.3 + 0.4 * x),
    "a corner of the simplex": ("compositions", _one_part_alone),
    "sparse networks": ("networks", _rare_edges),
    "whole steps": (bqcp.CustomSpace(_steps, pairwise=True), lambda x, rng: rng.binomial(6, x)),
}


def replicate(name, score, rng):
    """Coverage of fresh rows at each alpha, for a fresh fit and calibration."""
    space, respond = DESIGNS[name]
    train, calibration, test = ((x, respond(x, rng)) for x in rng.random((3, 500)))
    model = bqcp.MetricConformal(space, score, random_state=rng)
    return model.fit(*train).calibrate(*calibration).contains(*test, ALPHAS).mean(axis=0)


def measure(name, score, replications):
    """The means of `replicate`, and their standard errors."""
    rng = np.random.default_rng(0)
    found = [replicate(name, score, rng) for _ in range(replications)]
    return np.mean(found, axis=0), stats.sem(found)


if __name__ == "__main__":
    for name, score in product(DESIGNS, ("celr", "cps", "distance")):
        means, errors = measure(name, score, 40)
        print(name, score, means.round(3), errors.round(3), sep="\t", flush=True)
