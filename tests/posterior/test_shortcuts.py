"""Large batches take shortcuts, which must give what each entry gives by itself."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special

import bqcp
from bqcp import Posterior, RiskPosterior
from bqcp.posterior.numerics.beta import beta_ppf
from bqcp.posterior.numerics.interpolation import interpolated

SCORES = {
    "normal": lambda rng, n: np.abs(rng.normal(size=n)),
    "outliers": lambda rng, n: np.abs(rng.standard_cauchy(n)),
    "ties": lambda rng, n: rng.poisson(30, n) * 1e200,
}


def summed_moments(post, alpha):
    """From the probability of each distinct score."""
    values = np.unique(post.scores)
    pmf = np.diff(post.threshold_distribution(alpha).cdf(values), prepend=0)
    mean = np.average(values, weights=pmf)
    return mean, values[-1] * np.average(((values - mean) / values[-1]) ** 2, weights=pmf) ** 0.5


@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize(("n", "alpha"), [(40, 0.1), (300, 0.1), (2000, 0.01), (2000, 0.7)])
def test_moments_on_a_map_equal_the_sums_over_scores(rng, scores, n, alpha):
    weights = np.exp(-rng.random((12, n)) * rng.uniform(0, 8, (12, 1)))
    post = Posterior(SCORES[scores](rng, n), weights, [*[1.0] * 10, 1e-4, 50], "guarded")
    ideal = replace(post.threshold_distribution(alpha), rough=True)
    tolerance = 1e-2 if scores == "outliers" else 1e-3
    mean, std = np.transpose([summed_moments(post[row], alpha) for row in range(12)])
    assert (np.abs([ideal.mean() - mean, ideal.std() - std]) <= tolerance * std + 1e-6 * mean).all()


@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize(("n", "alpha"), [(30, 0.1), (400, 0.1), (400, 0.8)])
def test_scaled_moments_equal_the_sums_over_scores(rng, scores, n, alpha):
    post = Posterior(SCORES[scores](rng, n), rng.lognormal(size=n), [0, 20, 1e5], "scaled")
    ideal = post.threshold_distribution(alpha)
    mean, std = np.transpose([summed_moments(post[row], alpha) for row in range(3)])
    assert (np.abs([ideal.mean() - mean, ideal.std() - std]) <= 1e-6 * std + 1e-9 * mean).all()


@pytest.mark.parametrize("law", ["guarded", "scaled"])
def test_many_test_weights_give_what_each_gives_alone(rng, law):
    tests = np.append(rng.lognormal(size=12_000 if law == "guarded" else 400), 1e4)
    post = Posterior(rng.random(300), rng.lognormal(0, 0.5, 300), tests, law)
    coverage, ideal = post.coverage([0.1, 0.2]), post.threshold_distribution(0.1)
    found = np.column_stack([coverage.ppf(0.05), coverage.mean(), coverage.std(), ideal.std()])
    finite = post.coverage_at(post.scores[-1], 0.01).sf(0.99)
    assert 1 - post.threshold_distribution(0.01).p_infinite == pytest.approx(finite)
    for row in [*range(8), -1]:
        one, alone = post[row].coverage([0.1, 0.2]), post[row].threshold_distribution(0.1)
        expected = [*one.ppf(0.05), *one.mean(), *one.std(), alone.std()]
        assert found[row] == pytest.approx(expected, rel=1e-7)


def test_one_quantile_of_many_betas_inverts_the_distribution_function(rng):
    a, b = np.exp(rng.uniform([[3], [-1]], [[7], [4]], (2, 20_000)))
    b[0], a[1] = 0, 0
    x = beta_ppf(a, b, 0.05)
    assert x[:2].tolist() == [1, 0]
    assert np.abs(special.betainc(a, b, x)[2:] - 0.05).max() < 1e-8


def test_interpolation_finds_a_kink_and_infinite_values(rng):
    def function(points):
        return np.where(points[0] > 0.9, np.inf, 1 + np.abs(points[0] - 0.3) + points[1] ** 2)[None]

    points = rng.random((2, 5000))
    assert interpolated(function, points) == pytest.approx(function(points), rel=1e-8)


@pytest.mark.parametrize("law", ["kish", "guarded"])
@pytest.mark.parametrize("form", ["steps", "table"])
def test_many_test_weights_give_each_its_own_risk(rng, law, form):
    scores, grid = rng.random((300, 4)), np.linspace(0, 1, 400)
    losses = (bqcp.step_loss(scores, drops=1 / 4), None)
    if form == "table":
        losses = (scores[..., None] > grid).mean(axis=1), grid
    tests = np.append(rng.lognormal(0, 0.7, 300), 1e4)
    post = RiskPosterior(*losses, weights=rng.lognormal(0, 0.5, 300), test_weight=tests, law=law)
    for confidence in (None, 0.9):
        ranks, stated = post.rank(0.2, confidence), post.law_under(0.2, confidence)
        bounds = stated.ppf(0.9)
        assert stated.cdf(bounds)[:-1] == pytest.approx(0.9)
        assert len(np.unique(stated.rvs(rng=rng))) > 290
        for row in [*range(8), -1]:
            assert ranks[row] == post[row].rank(0.2, confidence)
            assert bounds[row] == pytest.approx(
                post[row].law_under(0.2, confidence).ppf(0.9), abs=1e-3
            )
