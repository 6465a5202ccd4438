"""The search down a ranking, against a plain loop, exact sums and repeated calibration."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bqcp.posterior.ranking import Ranking, run_starts


def row_by_row(ranking, alpha, confidence):
    """Every number of rows is tested in turn, by the binomial tail."""
    size, allowance, most = len(ranking), 0.0, 0
    shares = dict(zip(*run_starts(size, alpha, 1 - confidence), strict=True))
    p_values = stats.binom.cdf(np.cumsum(ranking.wrong), np.arange(1, size + 1), alpha)
    for rows, p_value in enumerate(p_values, 1):
        whole = rows == size or ranking.values[rows] < ranking.values[rows - 1]
        most = rows if p_value <= allowance and whole else most
        allowance = allowance * (p_value <= allowance) + shares.get(rows, 0)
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
        assert starts[-1] < size
        assert (1 - alpha) ** starts[0] <= shares[0] * (1 + 1e-6)
    else:
        assert (1 - alpha) ** (size - 1) > failure * (1 - 1e-6)


@pytest.mark.parametrize(("alpha", "confidence"), [(0.5, 0.75), (0.4, 0.6)])
def test_where_every_threshold_just_fails_the_exact_chance_of_passing_is_small(alpha, confidence):
    values, chance = -np.arange(11.0), 0.0
    for wrong in map(np.array, product([False, True], repeat=11)):
        if Ranking(values, wrong, None).most_selected(alpha, confidence):
            chance += alpha ** wrong.sum() * (1 - alpha) ** (~wrong).sum()
    assert (1 - confidence) / 5 < chance <= 1 - confidence


def test_ties_do_not_depend_on_the_order_of_the_table(rng):
    values, wrong = rng.integers(5, size=500).astype(float), rng.random(500) < 0.07
    orders = [np.argsort(wrong), np.argsort(~wrong), rng.permutation(500)]
    first, *others = (Ranking.of(values[one], wrong[one], None).wrong for one in orders)
    assert all(np.array_equal(first, other) for other in others)
