"""The search down a ranking, against a plain loop, exact sums and repeated calibration."""

from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import factorial

from bqcp.posterior.selection.ranking import Ranking, run_starts


def row_by_row(ranking, alpha, confidence):
    """Every threshold is tested in turn, by the binomial tail."""
    values, allowance, most = ranking.values, 0.0, 0
    ends = [0, *(np.sum(values >= one) for one in np.unique(values)[::-1])]
    shares = dict.fromkeys(ends, 0.0)
    for start, share in zip(*run_starts(len(values), alpha, 1 - confidence), strict=True):
        shares[max(end for end in ends if end <= start)] += share
    p_values = stats.binom.cdf(np.append(0, np.cumsum(ranking.wrong))[ends], ends, alpha)
    for rows, p_value in zip(ends, [0, *p_values[1:]], strict=True):
        most = rows if p_value <= allowance else most
        allowance = allowance * (p_value <= allowance) + shares[rows]
        most = rows if p_value <= allowance else most
        allowance *= p_value <= allowance
    return most


@given(st.integers(0, 10**6), st.integers(1, 3000), st.sampled_from([1, 2, 9]))
def test_the_search_equals_a_test_of_every_row(seed, size, digits):
    rng = np.random.default_rng(seed)
    values, alpha = rng.random(size), rng.uniform(0.05, 0.5)
    wrong = rng.random(size) < alpha * (0.7 + 0.7 * np.sin(rng.uniform(0, 30) * values))
    ranking = Ranking.of(values.round(digits), wrong, None)
    assert ranking.most_selected(alpha, 0.9) == row_by_row(ranking, alpha, 0.9)


@given(st.integers(1, 10**7), st.floats(0.001, 0.9), st.floats(0.001, 0.5))
def test_the_runs_share_the_failure_and_the_first_can_pass(size, alpha, failure):
    starts, shares = run_starts(size, alpha, failure)
    if starts:
        assert sum(shares) == pytest.approx(failure)
        assert starts[-1] <= size
        assert (1 - alpha) ** starts[0] <= shares[0] * (1 + 1e-6)
    else:
        assert (1 - alpha) ** size > failure * (1 - 1e-6)


@pytest.mark.parametrize(("alpha", "confidence"), [(0.5, 0.75), (0.4, 0.6)])
def test_where_every_threshold_just_fails_the_exact_chance_of_passing_is_small(alpha, confidence):
    values, chance = -np.arange(11.0), 0.0
    for wrong in map(np.array, product([False, True], repeat=11)):
        if Ranking(values, wrong, None).most_selected(alpha, confidence):
            chance += alpha ** wrong.sum() * (1 - alpha) ** (~wrong).sum()
    assert (1 - confidence) / 5 < chance <= 1 - confidence


def test_on_three_tied_values_the_exact_chance_of_a_miss_is_small(rng):
    """Every table of 10 rows, under populations whose precision falls and rises near the target."""
    alpha, confidence = 0.5, 0.75
    tables = np.array(
        [np.bincount(x, minlength=6) for x in combinations_with_replacement(range(6), 10)]
    )
    values, wrong, blocks = -(np.arange(6) // 2.0), np.arange(6) % 2 == 1, []
    for counts in tables:
        ranking = Ranking(values.repeat(counts), wrong.repeat(counts), None)
        rows = ranking.most_selected(alpha, confidence)
        blocks.append(np.sum(values[::2] >= ranking.thresholds[10 - rows]) if rows else 0)
    masses = rng.dirichlet([0.7] * 3, 3000)
    rates = alpha + rng.choice([1e-6, 1e-6, -0.1, 0.1, 0.3, 0.5], masses.shape)
    own = np.diff(rates * masses.cumsum(axis=1), prepend=0) / masses
    real = ((own > 0) & (own < 1)).all(axis=1)
    cells = (masses[..., None] * np.stack([1 - own, own], axis=2))[real].reshape(-1, 6)
    chances = np.exp(
        np.log(cells) @ tables.T + np.log(factorial(10) / factorial(tables).prod(axis=1))
    )
    missed = np.insert(rates[real] > alpha, 0, False, axis=1)[:, blocks]
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert 0.1 < (chances * missed).sum(axis=1).max() <= 1 - confidence


def test_a_large_tie_at_the_top_is_tested_whole():
    values, wrong = np.repeat([1.0, 0.0], [100, 2900]), np.arange(3000) >= 96
    assert Ranking.of(values, wrong, None).most_selected(0.1, 0.95) == 100
