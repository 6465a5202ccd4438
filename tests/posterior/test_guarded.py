"""Each part of the guarded law, on weights where that part decides the answer."""

import numpy as np
import pytest
from scipy import stats

import bqcp
from bqcp import Posterior, RiskPosterior


def concentrations(weights, test_weight, levels):
    """Kish's, and the one that matches the variance of each tail, as the manual defines them."""
    w = np.append(weights, max(test_weight, (weights**2).sum() / weights.sum()))
    w, found = w / w.sum(), []
    for level in levels:
        k = min(np.argmax(np.cumsum(w) >= 1 - level) + 1, len(weights))
        p = w[:k].sum()
        found.append(p * (1 - p) / ((1 - p) ** 2 * (w[:k] ** 2).sum() + p**2 * (w[k:] ** 2).sum()))
    return np.array([1 / (w**2).sum(), *found])


def stated_concentration(weights, test_weight, alpha):
    coverage = Posterior(range(len(weights)), weights, test_weight, "guarded").coverage(alpha, 0.9)
    return coverage.a + coverage.b


@pytest.mark.parametrize(("alpha", "shares"), [(0.1, 5), (0.125, 4), (0.2, 4), (0.05, 6)])
def test_the_deepest_tail_share_is_half_of_alpha_or_just_below(alpha, shares):
    weights = np.arange(20_000, 0, -1) ** -0.3
    expected = concentrations(weights, 1, 0.5 ** np.arange(1, shares + 2))
    assert (np.diff(expected[-3:]) < -0.005 * expected[-1]).all()
    assert stated_concentration(weights, 1, alpha) == pytest.approx(expected[-2])


def test_the_first_tail_share_is_a_half():
    weights = np.repeat([1.0, 20, 1], [520, 20, 200])
    expected = concentrations(weights, 1, 0.5 ** np.arange(1, 6))
    assert expected.argmin() == 1
    assert stated_concentration(weights, 1, 0.1) == pytest.approx(expected[1])


def test_a_heavy_test_weight_counts_towards_each_tail():
    weights = np.exp(np.linspace(0, 3, 400))
    expected = concentrations(weights, 40, 0.5 ** np.arange(1, 6))
    assert expected.argmin() > 0
    assert stated_concentration(weights, 40, 0.1) == pytest.approx(expected.min())


def test_the_mean_rule_is_worth_at_least_one_observation():
    coverage = Posterior([1, 2, 3], [1, 1e-3, 1e-3], 1e-3, "guarded").coverage(0.01)
    assert coverage.a + coverage.b == pytest.approx(1)


def test_a_test_weight_alone_makes_weights_unequal():
    light = Posterior(range(100), test_weight=0.2, law="guarded")
    assert light.kind == "approximate"
    assert light.coverage(0.1, 0.9).mean() == Posterior(range(100)).coverage(0.1, 0.9).mean()


def test_a_risk_looks_at_alpha_as_a_share_of_its_bound():
    weights, scores = np.exp(np.linspace(0, 1.5, 1000) ** 3), np.arange(1000)
    losses = bqcp.step_loss(scores[:, None], drops=8, bound=8)
    risk = RiskPosterior(losses, weights=weights, test_weight=1, law="guarded")
    coverage = Posterior(scores, weights, 1, "guarded").coverage(0.1, 0.9)
    assert risk.law_under(0.8, 0.9).std() == pytest.approx(8 * coverage.std())


def test_rounding_in_sums_of_weights_moves_no_rank():
    assert Posterior(range(5), [9, 7, 5, 7, 7], 5).rank(0.3) == 4  # 12 of 40 lie above
    assert Posterior(range(11), [3, 5, 3, 8, 8, 9, 1, 9, 3, 1, 3], 7).rank(0.4) == 6  # 24 of 60


def test_the_predictive_distribution_is_scipys_beta_binomial():
    predictive, counts = (
        bqcp.PredictiveLaw(bqcp.CoverageLaw(18.5, 2), 30),
        stats.betabinom(30, 18.5, 2),
    )
    assert predictive.probabilities == pytest.approx(counts.pmf(range(31)))
    assert predictive.std() == pytest.approx(counts.std() / 30)
