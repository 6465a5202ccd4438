"""Learn-then-Test."""

import numpy as np
import pytest
from scipy import stats

import bqcp
from bqcp import CalibrationWarning, InputError, RiskPosterior
from bqcp.posterior.risk.testing import rejected


def test_a_passed_candidate_hands_its_level_on():
    p_values = np.array([0.0099, 0.0101, 0.041, 0.029, 0.019, 0.009, 0.5, 0.011, 0.5, 0.01])
    assert np.flatnonzero(rejected(p_values, 0.1)).tolist() == [0, 3, 4, 5, 9]


@pytest.mark.parametrize("form", ["table", "runs", "function"])
def test_misses_get_the_binomial_test(rng, form):
    values, grid = rng.normal(5, 1, 800), np.linspace(0, 10, 21 if form == "table" else 201)
    table = np.abs(values[:, None] - grid) > 2
    losses = (lambda t: np.abs(values - t) > 2) if form == "function" else table
    post = RiskPosterior(losses, grid, monotone=False)
    passed = rejected(stats.binom.cdf(table.sum(axis=0), 800, 0.1), 0.05)
    assert post.threshold(0.1, 0.95) == grid[passed][0]
    assert grid[passed][0] <= post.rcps_threshold(0.1, 0.95) < 5.5
    assert np.array_equal(post.losses(grid * (1 + 1e-15)).T, table)
    assert (post.losses([4.999, np.inf]) == 1).all()


@pytest.mark.parametrize("design", ["all just too risky", "half safe", "graded", "shifted"])
def test_an_unsafe_candidate_is_chosen_no_more_often_than_stated(rng, design):
    trials, risks, weights = 800, np.full(12, 0.2001), None
    risks[6:] = 0.02 if design == "half safe" else risks[6:]
    uniforms = rng.random((trials, 150, 12))
    losses = uniforms < risks
    if design == "graded":
        losses = uniforms ** (1 / risks - 1)
    elif design == "shifted":  # the target has twice the source's density where x is 1
        x = rng.random((trials, 150, 1))
        losses, weights = uniforms < 1.5 * risks * x, x[..., 0]
    post = RiskPosterior(losses, range(12), weights=weights, law="guarded", monotone=False)
    rank = post.rank(0.2, 0.8)
    truth = np.append(risks, 0)[rank - 1]
    allowed = 0.2 + 2 * np.sqrt(0.16 / trials)
    assert 0.02 < np.mean(truth > 0.2) <= allowed
    assert np.mean(post.law_under(0.2, 0.8).sf(truth) < 0.2) <= allowed
    assert post[3].rank(0.2, 0.8) == rank[3]


def test_the_mean_rule_takes_each_rows_largest_later_loss(rng):
    grid = np.linspace(0, 1, 30)
    losses = (1 - grid) * rng.random((2, 100, 30))
    largest = np.maximum.accumulate(losses[..., ::-1], axis=-1)[..., ::-1]
    post, falling = RiskPosterior(losses, grid, monotone=False), RiskPosterior(largest, grid)
    assert np.array_equal(post.threshold([0.1, 0.3]), falling.threshold([0.1, 0.3]))
    assert post.law_under(0.3).std() == pytest.approx(falling.law_under(0.3).std())


def test_what_cannot_be_tested_is_named(rng):
    losses = rng.random((100, 3))
    with pytest.raises(InputError, match="monotone=False"):
        RiskPosterior(losses, range(3))
    with pytest.warns(CalibrationWarning, match="pass a confidence"):
        RiskPosterior(losses, range(3), monotone=False).threshold(0.1)
    losses[7, 1] = 2
    with pytest.raises(InputError, match="exceeds its bound of 1 in row 7") as error:
        RiskPosterior(losses, range(3), monotone=False)
    assert error.value.row == 7
    with pytest.raises(InputError, match="never rise"):
        RiskPosterior(bqcp.miscoverage_loss([1, 2]), monotone=False)


def test_it_has_a_report_and_draws(rng):
    values = rng.normal(5, 1, 500)
    post = RiskPosterior(lambda t: abs(values - t) > 2, np.arange(41) / 4, monotone=False)
    assert f"{post.threshold(0.1, 0.95):g}" in str(post.report())
    assert post.to_arviz(0.1, 0.95, rng=0).risk.quantile(0.95) < 0.105
