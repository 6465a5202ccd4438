"""A bound stated at a threshold that the same rows chose must hold over repeated calibrations."""

import pickle

import numpy as np
import pytest
from scipy import stats

from bqcp import Posterior, RiskPosterior
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.terms import Terms


def assert_rarely(failed, promised):
    """At most the promised rate, within 2 standard errors."""
    assert np.mean(failed) <= promised + 2 * np.sqrt(promised * (1 - promised) / len(failed))


def wrong_risk_bounds(losses, risks, confidence):
    """Which calibrations' true risks exceed the 95% bound: as stated, and ignoring the choice."""
    post = RiskPosterior(losses, np.arange(len(risks)))
    chosen = post.threshold(0.1, confidence)
    truth = np.array(risks)[chosen.astype(int)]
    return post.law_under(0.1, confidence).sf(truth) < 0.05, post.risk(chosen).sf(truth) < 0.05


@pytest.mark.parametrize(
    ("risks", "confidence"), [([0.1165, 0.0605, 0], None), ([0.1, 0.06, 0], 0.95)]
)
def test_a_risk_bound_allows_for_the_choice_among_candidates(rng, risks, confidence):
    losses = rng.random((3000, 1000, 1)) < risks
    stated, naive = wrong_risk_bounds(losses, risks, confidence)
    assert_rarely(stated, 0.05)
    assert naive.mean() > 0.06


@pytest.mark.parametrize("confidence", [None, 0.95])
@pytest.mark.parametrize("design", ["shares of four", "scaled misses"])
def test_risk_bounds_hold_for_graded_losses(rng, design, confidence):
    if design == "shares of four":
        risks = np.array([0.2, 0.116 if confidence is None else 0.1001, 0.07, 0.04, 0])
        losses = (rng.random((1500, 300, 4, 1)) < risks).mean(axis=2)
    else:
        risks = np.array([0.15, 0.124 if confidence is None else 0.1001, 0.06, 0.03, 0])
        sizes = rng.choice([0.5, 1.0], (1500, 300, 1))
        losses = sizes * (rng.random((1500, 300, 1)) < risks / 0.75)
    assert_rarely(wrong_risk_bounds(losses, risks, confidence)[0], 0.05)


@pytest.mark.parametrize("confidence", [None, 0.9])
@pytest.mark.parametrize("law", ["kish", "guarded", "scaled"])
def test_a_chosen_risk_of_misses_is_the_coverage_of_the_rank(rng, law, confidence):
    scores, weights = rng.integers(0, 8, 400), rng.uniform(0.5, 2, 400)
    risk = RiskPosterior(scores[:, None] > np.arange(8), np.arange(8), weights=weights, law=law)
    coverage = Posterior(scores, weights, law=law).coverage(0.3, confidence)
    chosen = pickle.loads(pickle.dumps(risk.law_under(0.3, confidence)))
    assert 1 - chosen.ppf([0.95, 0.5]) == pytest.approx(coverage.ppf([0.05, 0.5]))


@pytest.mark.parametrize("confidence", [None, 0.95])
@pytest.mark.parametrize(
    "coverages", [[0.8835, 0.9395, 1], [0.8999, 0.94, 1], [0.95, 0.97, 1], [0.5, 0.885, 0.92, 1]]
)
def test_coverage_bounds_hold_with_ties_and_a_counted_floor(rng, coverages, confidence):
    counts = rng.multinomial(1000, np.diff(coverages, prepend=0), 4000)
    scores = np.repeat(np.tile(np.arange(len(coverages), dtype=float), 4000), counts.ravel())
    post = Posterior.assemble(SortedScores.stacked(scores.reshape(4000, -1)), Terms(floor=0.0))
    truth = np.array(coverages)[post.threshold(0.1, confidence).astype(int)]
    stated = post.law_under(0.1, confidence)
    assert_rarely(truth < stated.ppf(0.05), 0.05)
    if coverages[0] == 0.95:
        assert stated.mean().mean() == pytest.approx(0.95, abs=0.002)


SHIFTS = {
    # The ratio, the noise, and draws from the target.
    "tilt": (lambda x: np.exp(1.5 * x), lambda x: 1 + 0 * x, stats.norm(1.5)),
    "noisy tilt": (np.exp, lambda x: np.exp(x / 2), stats.norm(1)),
    "narrow": (lambda x: np.exp(-1.5 * x**2), lambda x: 0.2 + np.abs(x), stats.norm(0, 0.5)),
}


@pytest.mark.parametrize("design", SHIFTS)
def test_the_guarded_mean_rule_states_its_weighted_share(rng, design):
    ratio, noise, target = SHIFTS[design]
    x, new = rng.normal(size=(2000, 300)), target.rvs(2000, random_state=rng)
    scores, weights = np.abs(rng.normal(0, noise(x))), ratio(x)
    post = Posterior(scores, weights, ratio(new), "guarded")
    thresholds, stated = post.threshold_at(post.rank(0.1)), post.coverage(0.1).mean()
    below = np.vecdot(weights, scores <= thresholds[:, None]) / (weights.sum(axis=1) + ratio(new))
    assert stated == pytest.approx(np.where(thresholds < np.inf, below, 1))
    assert stated.min() >= 0.9
    truth = 2 * stats.norm.cdf(thresholds / noise(new)) - 1
    assert truth.mean() >= 0.9 - 2 * stats.sem(truth)
    assert truth.mean() >= stated.mean() - 0.01


def test_the_guarded_mean_rule_is_widened_by_the_rise_in_its_mean(rng):
    scores, weights = rng.random(400), rng.lognormal(size=400)
    post = Posterior(scores, weights, 0.01, "guarded")
    raised, stated = post.coverage_at(post.threshold(0.1)), post.coverage(0.1)
    rise = stated.mean() - raised.mean()
    assert rise > 0.003
    assert stated.std() - raised.std() == pytest.approx(rise, rel=0.15)
    assert stated.ppf(0.05) <= raised.ppf(0.05)


@pytest.mark.parametrize("columns", [5, 400])
def test_a_table_of_losses_is_copied(rng, columns):
    grid, scores = np.linspace(0, 1, columns), rng.random(200)
    table = (scores[:, None] > grid).astype(float)
    post, original = RiskPosterior(table, grid), table.copy()
    table[:] = 0
    assert np.array_equal(post.losses(grid).T, original)
    assert post.threshold(0.1) == grid[np.searchsorted(grid, np.sort(scores)[180])]


@pytest.mark.parametrize("kept", [0, 10**6])
def test_a_function_of_edited_data_never_changes_the_answer(monkeypatch, kept):
    monkeypatch.setattr("bqcp.posterior.risk.curves.function.KEPT_CELLS", kept)
    errors = np.linspace(0, 2, 200)
    post = RiskPosterior(lambda t: np.clip(errors - t, 0, 1), np.arange(201) / 100)
    errors[:] = 0
    if kept:
        assert post.threshold(0.1) == 1.39
    else:
        with pytest.raises(ValueError, match="has changed"):
            post.threshold(0.1)


def test_too_many_draws_are_refused_before_they_are_made():
    with pytest.raises(ValueError, match="limit"):
        Posterior(range(100)).to_arviz(draws=10**10)
