"""Conditional coverage and size of sets on the line, against laws that are known exactly.

``python -m tests.metric.accuracy`` prints the figures of docs/metric-spaces.md.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

import bqcp

ROWS, TEST_ROWS, ALPHA = 1000, 100, 0.1


class Design(NamedTuple):
    """Y is `noise`, scaled, around one of equally likely centres. `law(X)` gives both."""

    covariates: int
    law: Callable
    noise: object = stats.norm()

    def draw(self, n, rng):
        X = rng.uniform(-1, 1, (n, self.covariates))
        centers, scales = self.law(X)
        chosen = np.array(centers)[rng.integers(len(centers), size=n), np.arange(n)]
        return X, chosen + scales * self.noise.rvs(n, random_state=rng)

    def cdf(self, x, y):
        centers, scale = self.law(x[None])
        return np.mean([self.noise.cdf((y - center) / scale) for center in centers], axis=0)

    def shortest_size(self, x):
        """The length of the highest-density set, on a fine grid."""
        centers, scale = self.law(x[None])
        low, high = self.noise.ppf([0.001, 0.999]) * scale
        edges, step = np.linspace(np.min(centers) + low, np.max(centers) + high, 2000, retstep=True)
        masses = np.sort(np.diff(self.cdf(x, edges)))[::-1]
        return step * np.interp(1 - ALPHA, masses.cumsum(), np.arange(1, len(edges)))


def cubic(x):
    return (x - 1) ** 2 * (x + 1)


def noise_jump(x):
    return [cubic(x)], np.where(x < 0, 0.5, 0.1)


def parting_modes(X):
    x = X[:, 0]
    gap = 2 * np.sqrt(np.maximum(x, 0))
    return [cubic(x) + gap, cubic(x) - 0.2 * gap], 0.1


DESIGNS = {
    "setting 1": Design(1, lambda X: noise_jump(X[:, 0])),
    "setting 2": Design(1, parting_modes),
    "setting 4": Design(10, lambda X: noise_jump(0.2 * X[:, 0] + 0.8 * X[:, 1])),
    "skewed": Design(5, lambda X: ([np.sin(3 * X[:, 0])], np.exp(X[:, 1] / 2) / 2), stats.gamma(3)),
    "heavy tails": Design(3, lambda X: ([2 * X[:, 0] * X[:, 1]], 0.4), stats.t(3)),
    "little noise": Design(1, lambda X: ([np.sin(3 * X[:, 0])], 0.02)),
}


def replicate(design, score, seed):
    """The mean error of conditional coverage, the ratio of mean sizes, and mean coverage."""
    rng = np.random.default_rng(seed)
    model = bqcp.MetricConformal(score=score, random_state=seed).fit(*design.draw(ROWS, rng))
    model.calibrate(*design.draw(ROWS, rng))
    X, _ = design.draw(TEST_ROWS, rng)
    sets = model.predict_intervals(X, ALPHA)
    coverage = np.array([np.diff(design.cdf(*row)).sum() for row in zip(X, sets, strict=True)])
    size = sum(np.diff(each).sum() for each in sets) / sum(map(design.shortest_size, X))
    return abs(coverage - (1 - ALPHA)).mean(), size, coverage.mean()


def measure(design, score, replications):
    """The means of `replicate`, and their standard errors."""
    results = [replicate(design, score, 1000 + seed) for seed in range(replications)]
    return np.mean(results, axis=0), stats.sem(results)


if __name__ == "__main__":
    print("| design | score | coverage error | size | mean coverage |\n|---|---|--:|--:|--:|")
    for name, design in DESIGNS.items():
        for score in ("celr", "cps", "distance"):
            cells = [
                f"{mean:.{digits}f} ({error:.{digits}f})"
                for mean, error, digits in zip(*measure(design, score, 50), (4, 3, 3), strict=True)
            ]
            print(f"| {name} | {score} | {' | '.join(cells)} |", flush=True)
