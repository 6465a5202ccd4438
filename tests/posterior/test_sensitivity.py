from itertools import product

import numpy as np
import pytest
from scipy import integrate, stats

from bqcp import InputError, Posterior, RiskPosterior


@pytest.mark.parametrize("law", ["kish", "scaled"])
def test_the_worst_case_is_the_worst_reweighting_of_the_masses(rng, law):
    post = Posterior(range(7), rng.uniform(0.5, 1, 7), law=law)
    masses, covered = post.sample(20_000, rng), np.arange(8) < post.rank(0.4)
    errors = np.array(list(product([1 / 1.5, 1.5], repeat=8))).T
    draws = ((masses * covered) @ errors / (masses @ errors)).min(axis=1)
    worst = post.sensitivity(0.4, 1.5)
    assert abs(worst.mean() - draws.mean()) < 4 * stats.sem(draws)
    assert worst.std() == pytest.approx(draws.std(), rel=0.02)
    assert worst.cdf(np.quantile(draws, [0.1, 0.5, 0.9])) == pytest.approx(
        [0.1, 0.5, 0.9], abs=0.015
    )


@pytest.mark.parametrize("n", [9, 200, 10**5])
def test_the_methods_describe_one_distribution(rng, n):
    post = Posterior(np.arange(n))
    worst, same = post.sensitivity(0.1, 3), post.sensitivity(0.1, 1)
    low, high = worst.ppf([0.2, 0.9])
    assert integrate.quad(worst.pdf, low, high)[0] == pytest.approx(0.7)
    assert worst.sf([-1, low, 2]) == pytest.approx([1, 0.8, 0])
    assert worst.mean() == pytest.approx(integrate.quad(worst.ppf, 0, 1)[0], abs=1e-7)
    assert abs(np.mean(worst.rvs(4000, rng) < low) - 0.2) < 4 * np.sqrt(0.16 / 4000)
    assert same.std() == pytest.approx(post.coverage(0.1).std(), rel=1e-6)
    assert (worst.kind, same.kind) == ("at least", "exact")


def test_the_bound_holds_as_often_as_stated_under_the_worst_shift(rng):
    post = Posterior(rng.random((5000, 200)))
    covered = post.threshold(0.1, 0.9)
    shifted = covered / 2 / (covered / 2 + 2 * (1 - covered))
    failed = np.mean(shifted < post.sensitivity(0.1, 2, 0.9).ppf(0.1))
    assert abs(failed - 0.1) < 3 * np.sqrt(0.09 / 5000)


def test_the_critical_factor_uses_up_the_slack():
    post = Posterior(range(300))
    factor = post.critical_factor(0.1, 0.9, limit=0.8)
    assert post.sensitivity(0.1, factor, 0.9).sf(0.8) == pytest.approx(0.9)
    assert 0.8 <= post.sensitivity(0.1, post.critical_factor(0.1, limit=0.8)).mean() < 0.802
    assert 1 <= post.critical_factor(0.1, 0.9) < 1.03
    assert post.critical_factor(0.1, limit=0.95) < 1


def test_an_infinite_threshold_survives_any_weights():
    post = Posterior.by_group(range(105), [0] * 100 + [1] * 5)
    assert post.critical_factor(0.1)[1] == np.inf
    worst = post.sensitivity(0.1)
    assert (worst.mean()[1], worst.std()[1]) == (1, 0)
    assert worst.mean()[0] == pytest.approx(Posterior(range(100)).sensitivity(0.1).mean())


def test_a_risk_of_misses_is_as_sensitive_as_coverage():
    grid = np.arange(200)
    risk, post = RiskPosterior(5.0 * (grid[:, None] > grid), grid, bound=5), Posterior(grid)
    worst = post.sensitivity(0.1, 2, 0.9)
    assert risk.sensitivity(0.5, 2, 0.9).mean() == pytest.approx(5 * (1 - worst.mean()))
    assert risk.sensitivity(0.5, 2, 0.9).pdf(1.2) == pytest.approx(worst.pdf(0.76) / 5)
    assert risk.critical_factor(0.5, 0.9, 1) == pytest.approx(post.critical_factor(0.1, 0.9, 0.8))


@pytest.mark.parametrize("factor", [0.5, np.nan, np.inf, "2", None])
def test_a_factor_is_at_least_one(factor):
    with pytest.raises(InputError, match="factor must be"):
        Posterior(range(50)).sensitivity(0.1, factor)
