"""Risk control: exact thresholds beside a bisection on 1,000 Dirichlet draws, and beside floors."""

from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from scipy import special

import bqcp
from experiments.benchmarks.harness import Case, Size, pick

ALPHA, CONFIDENCE, DRAWS, TABLES = 0.1, 0.95, 1000, 5
GRID = np.linspace(0, 1, 1000)


def tagged(*shape: int, seed: int = 0) -> tuple[Any, Any]:
    """Probabilities, and true labels of which there are about 4 in 100."""
    rng = np.random.default_rng(seed)
    true = rng.random(shape, dtype=np.float32) < 0.04
    return special.expit(rng.standard_normal(shape, dtype=np.float32) + 3 * true - 2), true


def sampled_threshold(table: Any) -> float:
    """The HPD rule by Monte Carlo: one set of draws serves every step of the bisection."""
    masses = np.random.default_rng(0).dirichlet(np.ones(len(table) + 1), DRAWS)
    low, high = -1, len(GRID) - 1
    while high - low > 1:
        middle = (low + high) // 2
        passes = np.mean(masses @ np.append(table[:, middle], 1) <= ALPHA) >= CONFIDENCE
        low, high = (low, middle) if passes else (middle, high)
    return float(GRID[high])


def exact_threshold(*arguments: Any) -> Any:
    return bqcp.RiskPosterior(*arguments).threshold(ALPHA, CONFIDENCE)


def cases(size: Size) -> Iterator[Case]:
    yield from table_cases(pick(size, 100, 1000, 10_000))

    n = pick(size, 1000, 100_000, 1_000_000)
    p, true = tagged(n, 20)
    scores = 1 - p.astype(np.float64)
    yield Case(
        "HPD threshold, false negatives at their own steps",
        f"n = {n:,}, 20 labels",
        lambda: exact_threshold(bqcp.false_negative_loss(scores, true)),
        "sorting the true labels' scores",
        lambda: np.argsort(scores[true]),
    )
    source, target = np.random.default_rng(0).normal([[0.0], [0.5]], size=(2, n))

    def sets(*contexts: Any) -> Any:
        shift = None if contexts[0] is None else bqcp.DensityRatio(lambda x: np.exp(x / 2))
        tagger = bqcp.ConformalMultilabel(weighting=shift).calibrate(p, true, contexts[0])
        return tagger.predict_set(p, ALPHA, CONFIDENCE, contexts[1])

    yield Case(
        "Multilabel sets with a density ratio",
        f"n = {n:,}, 20 labels",
        partial(sets, source, target),
        "the unweighted call",
        partial(sets, None, None),
    )
    errors = np.random.default_rng(0).exponential(size=n)

    def clipped(threshold: float) -> Any:
        return np.clip(errors - threshold, 0, 1)

    grid = np.linspace(0, 5, 100)
    yield Case(
        "HPD threshold, a continuous loss as a function",
        f"n = {n:,}, 100 candidates",
        partial(exact_threshold, clipped, grid),
        "calling it at each candidate",
        lambda: [clipped(threshold).max() for threshold in grid],
    )
    weights = np.exp(np.random.default_rng(1).random(n) * 3)

    def weighted(law: str) -> Any:
        return bqcp.Posterior(errors, weights, law=law).threshold(ALPHA, CONFIDENCE)

    yield Case(
        "Posterior, scaled law",
        f"n = {n:,}",
        partial(weighted, "scaled"),
        "the guarded law",
        partial(weighted, "guarded"),
    )

    images = pick(size, 30, 300, 3000)
    maps, masks = tagged(images, 128, 128)
    yield Case(
        "Masks: calibrate and predict",
        f"{images:,} of 128 x 128",
        lambda: (
            bqcp.ConformalMultilabel().calibrate(maps, masks).predict_set(maps, ALPHA, CONFIDENCE)
        ),
        "one quantile and one comparison",
        lambda: maps >= np.quantile(maps[masks], ALPHA),
    )
    yield simulation_case(pick(size, 1000, 10_000, 100_000))


def table_cases(n: int) -> Iterator[Case]:
    """Several tables, since the steps that a search takes depend on the data."""
    tables = []
    for seed in range(TABLES):
        p, true = tagged(n, 80, seed=seed)
        steps = bqcp.RiskPosterior(bqcp.false_negative_loss(1 - p, true))
        tables.append(steps.losses(GRID).T.copy())
    checked = [bqcp.RiskPosterior(table, GRID) for table in tables]
    for feature, ours in {
        "HPD threshold, false-negative table": lambda: [
            copy(risk).threshold(ALPHA, CONFIDENCE)  # a posterior remembers its thresholds
            for risk in checked
        ],
        "The same, with the check of every cell": lambda: [
            exact_threshold(table, GRID) for table in tables
        ],
    }.items():
        yield Case(
            feature,
            f"{TABLES} tables, n = {n:,}, {len(GRID):,} candidates",
            ours,
            f"bisection on {DRAWS:,} Dirichlet draws",
            lambda: [sampled_threshold(table) for table in tables],
        )


def simulation_case(trials: int) -> Case:
    def errors(rng: np.random.Generator, size: int) -> Any:
        return np.abs(rng.normal(size=size) * rng.uniform(0, 4, size))

    def true_risk(thresholds: Any) -> Any:
        nodes, weights = np.polynomial.legendre.leggauss(40)
        return special.ndtr(-thresholds[:, None] / (2 + 2 * nodes)) @ weights

    def draw(rng: np.random.Generator, size: int) -> bqcp.StepLosses:
        return bqcp.miscoverage_loss(errors(rng, size))

    return Case(
        "simulate_risk: crc, rcps and hpd",
        f"{trials:,} trials, n = 200",
        partial(bqcp.simulate_risk, draw, 200, true_risk=true_risk, trials=trials, rng=0),
        "drawing and sorting the scores",
        lambda: np.sort(errors(np.random.default_rng(0), 200 * trials).reshape(trials, -1)),
    )
