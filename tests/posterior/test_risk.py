import copy
import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bqcp import (
    CalibrationWarning,
    Posterior,
    RiskPosterior,
    count_loss,
    false_negative_loss,
    miscoverage_loss,
    step_loss,
)

LAWS = ["kish", "guarded", "scaled"]
seeds = st.integers(0, 10**6)


def random_table(rng, n, columns=12):
    return np.sort(rng.random((n, columns)))[:, ::-1] ** rng.uniform(1, 5)


def quiet(posterior, alpha, confidence=None):
    return posterior.threshold_at(posterior.rank(alpha, confidence))


@given(seeds, st.sampled_from(LAWS), st.sampled_from([None, 0.3, 0.5, 0.9, 0.9999]))
def test_miscoverage_gives_the_thresholds_of_posterior(seed, law, confidence):
    rng = np.random.default_rng(seed)
    n, alphas = rng.integers(1, 150), [0.03, 0.1, 0.25, 0.5]
    scores = rng.normal(size=n).round(rng.choice([0, 1, 9]))
    weights = [None, rng.integers(1, 4, n), rng.lognormal(size=(3, n)) * (rng.random(n) < 0.8)]
    options = {"weights": weights[seed % 3], "test_weight": [None, 2, 1][seed % 3], "law": law}
    post = Posterior(scores, **options)
    expected = post.threshold_at(post.rank(alphas, confidence))
    grid = np.append(-99, np.unique(scores))
    for risk in (
        RiskPosterior(miscoverage_loss(scores), **options),
        RiskPosterior(scores[:, None] > grid, grid, **options),
    ):
        np.testing.assert_array_equal(quiet(risk, alphas, confidence), expected)


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize(
    ("n", "alpha", "confidence", "expected"),
    [
        (9, 0.1, None, 9),
        (19, 1 - 0.9, None, 18),
        (99, 0.45, None, 55),
        (200, 0.1, 0.95, 188),
        (29, 0.1, 0.95, 29),
        (2, 0.5, 0.75, 2),  # the probability is exactly the confidence
        (99, 0.5, 0.5, 50),
    ],
)
def test_exact_ties_of_the_levels(law, n, alpha, confidence, expected):
    risk = RiskPosterior(miscoverage_loss(range(1, n + 1)), weights=np.full(n, 0.1), law=law)
    assert risk.threshold(alpha, confidence) == expected
    assert (risk.kind, risk.n_eff) == ("at least", n + 1)


@given(seeds, st.integers(1, 39))
def test_mean_rule_is_conformal_risk_control_in_rational_arithmetic(seed, tenths):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 30)
    table, weights = -np.sort(-rng.integers(0, 5, (n, 9))), rng.integers(1, 4, n)
    risks = [Fraction(int(weights @ column) + 3 * 4, int(weights.sum()) + 3) for column in table.T]
    expected = sum(risk > Fraction(tenths, 10) for risk in risks)
    risk = RiskPosterior(table, range(9), 4, weights, 3, "guarded")
    assert quiet(risk, tenths / 10) == (expected if expected < 9 else np.inf)


@given(seeds, st.sampled_from(LAWS), st.sampled_from([0.8, 0.95, 0.9999]))
def test_hpd_threshold_is_the_first_that_is_confident(seed, law, confidence):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 200)
    risk = RiskPosterior(random_table(rng, n), range(12), weights=rng.lognormal(size=n), law=law)
    reach = risk.risk(range(12), alpha=0.3).cdf(0.3)
    assert risk.rank(0.3, confidence) == np.count_nonzero(reach < confidence) + 1


def test_hpd_rule_agrees_with_dirichlet_draws(rng):
    table, draws = random_table(rng, 40), 100_000
    upper = rng.dirichlet(np.ones(41), draws) @ np.vstack([table, np.ones(12)])
    exact = RiskPosterior(table, range(12)).risk(range(12)).cdf(0.3)
    error = np.sqrt(exact * (1 - exact) / draws)
    assert (np.abs((upper <= 0.3).mean(axis=0) - exact) <= 4 * error + 1 / draws).all()


def test_guarded_law_equals_its_definition(rng):
    size, grid = rng.exponential(size=400), np.linspace(0, 6, 50)
    table, weights = 2 * np.tanh(np.maximum(size[:, None] - grid, 0)), 0.1 + size**2
    w = np.append(weights, (weights**2).sum() / weights.sum())
    w, losses = w / w.sum(), np.vstack([table, np.full(50, 2)])
    concentrations = [1 / (w**2).sum()]
    for level in (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32):
        column = losses[:, min(np.count_nonzero(w @ losses > 2 * level), 49)]
        squares = (column - w @ column) ** 2
        concentrations.append((w @ squares) / (w**2 @ squares))
    law = RiskPosterior(table, grid, 2, weights, 0.01, "guarded").risk(grid[20], alpha=0.2)
    variance = w @ (losses[:, 20] - w @ losses[:, 20]) ** 2
    assert variance / law.std() ** 2 - 1 == pytest.approx(min(concentrations))
    assert min(concentrations) < 0.8 * concentrations[0]


@given(seeds, st.sampled_from(LAWS), st.sampled_from([None, 0.4, 0.8, 0.99]))
def test_thresholds_nest(seed, law, confidence):
    rng = np.random.default_rng(seed)
    losses = step_loss(rng.normal(size=(60, 3)), 1 / 3)
    risk = RiskPosterior(losses, weights=rng.lognormal(size=(4, 60)), law=law)
    assert (np.diff(risk.rank([0.1, 0.124999, 0.125, 0.249999, 0.25, 0.6], confidence)) <= 0).all()


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("confidence", [None, 0.9])
def test_steps_tables_functions_and_batches_agree(law, confidence, rng):
    scores, labels = rng.random((120, 5)).round(2), rng.random((120, 5)) < 0.4
    weights, tests, alphas = rng.lognormal(size=40), np.linspace(0.1, 6, 25), [0.2, 0.4]
    grid = np.unique(scores)
    missed = (labels[..., None] & (scores[..., None] > grid)).sum(axis=1)
    table = missed / np.maximum(labels.sum(axis=1), 1)[:, None]
    steps, options = false_negative_loss(scores, labels), {"weights": weights, "law": law}

    singles = [RiskPosterior(part, grid, **options) for part in np.split(table, 3)]
    expected = [quiet(one, alphas, confidence) for one in singles]
    for batch in (
        RiskPosterior(steps.split(3), **options),
        RiskPosterior(table.reshape(3, 40, -1), grid, **options),
    ):
        np.testing.assert_array_equal(quiet(batch, alphas, confidence), expected)
        np.testing.assert_allclose(batch.losses(grid[30]).ravel(), table[:, 30])

    def function(threshold):
        return table[:40, np.searchsorted(grid, threshold)]

    each = [RiskPosterior(steps[:40], test_weight=v, **options) for v in tests]
    shared = RiskPosterior(function, grid, test_weight=tests, **options)
    np.testing.assert_array_equal(
        quiet(shared, 0.3, confidence), [quiet(one, 0.3, confidence) for one in each]
    )


def test_steps_are_searched_at_their_own_points():
    scores = [[0.11, 0.523], [0.37, 0.9], [0.2, 0.1]]
    risk = RiskPosterior(count_loss(scores, [[1, 1], [1, 0], [0, 0]]))
    assert (risk.thresholds.tolist(), risk.bound) == ([-np.inf, 0.11, 0.37, 0.523], 2)
    assert risk.threshold([1.5, 1, 0.75, 0.5]).tolist() == [-np.inf, 0.11, 0.37, 0.523]
    assert risk.losses([0, 0.4, np.inf]).tolist() == [[2, 1, 0], [1, 0, 0], [0, 0, 0]]


def test_rows_without_any_true_label():
    risk = RiskPosterior(false_negative_loss(np.ones((50, 2, 2)), np.zeros((50, 2, 2))))
    assert risk.threshold(0.1, 0.95) == -np.inf
    assert risk.risk(0).mean() == pytest.approx(1 / 51)


def test_off_the_grid_a_table_gives_upper_bounds_and_a_function_is_called():
    table = RiskPosterior([[0.5, 0.25]], [1, 2])
    assert table.losses([0, 1, 1.5, 9]).ravel().tolist() == [1, 0.5, 0.5, 0.25]
    assert RiskPosterior(lambda t: [0.5 / t], [1, 2]).losses(1.25) == 0.4


@pytest.mark.parametrize("scale", [1e-12, 1e12])
@pytest.mark.parametrize("law", LAWS)
def test_scales_do_not_matter(scale, law, rng):
    table, weights = random_table(rng, 80, 60), rng.lognormal(size=80)
    plain = RiskPosterior(table, range(60), 1, weights, law=law)
    scaled = RiskPosterior(table * scale, range(60), scale, weights * scale**16, law=law)
    for confidence in (None, 0.9):
        assert scaled.threshold(0.3 * scale, confidence) == plain.threshold(0.3, confidence)


def test_frames_float32_pickles_and_immutability(rng):
    table = random_table(rng, 50).astype(np.float32)
    risk = RiskPosterior(
        pd.DataFrame(table, index=range(50, 0, -1)), range(12), weights=table[:, 0]
    )
    expected = RiskPosterior(table.tolist(), range(12), weights=table[:, 0]).threshold(0.3, 0.9)
    assert risk.threshold(0.3, 0.9) == expected
    for clone in (pickle.loads(pickle.dumps(risk)), copy.deepcopy(risk)):
        assert clone.threshold(0.3, 0.9) == expected
    with pytest.raises(AttributeError, match="immutable"):
        risk.law = "scaled"


@given(st.integers(20, 400), st.sampled_from([0.1, 0.3]))
def test_rcps_against_a_scan_of_its_inequalities(n, alpha):
    def p_value(misses):
        r = min(misses / n, alpha)
        entropy = (r and r * math.log(r / alpha)) + (1 - r) * math.log((1 - r) / (1 - alpha))
        return min(math.exp(-n * entropy), math.e * stats.binom.cdf(misses, n, alpha))

    risk, misses = RiskPosterior(miscoverage_loss(range(n))), range(int(alpha * n) + 1)
    plain = sum(k / n + math.sqrt(math.log(20) / (2 * n)) <= alpha for k in misses)
    sharp = sum(p_value(k) <= 0.05 for k in misses)
    assert risk.rcps_rank(alpha, 0.95, "hoeffding") == n + 2 - plain
    assert risk.rcps_rank(alpha, 0.95, "hoeffding_bentkus") == n + 2 - sharp
    assert risk.rank(alpha, 0.95) <= n + 2 - sharp <= n + 2 - plain


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: RiskPosterior(miscoverage_loss(range(8))).threshold(), "needs 9 calibration"),
        (lambda: RiskPosterior(np.zeros((28, 1)), [0]).threshold(0.1, 0.95), "needs 29"),
        (lambda: RiskPosterior(np.full((99, 1), 0.3), [0]).threshold(), "0.3.*larger thresholds"),
        (lambda: RiskPosterior(step_loss([0, np.inf] * 50)).threshold(), "largest is 0.5"),
        (lambda: RiskPosterior(miscoverage_loss(range(20))).rcps_threshold(), "no candidate"),
        (lambda: RiskPosterior([[0]], [0], 1, [0], 1, "scaled").threshold(0.5, 0.5), "are 0"),
        (
            lambda: RiskPosterior([[0]], [0], 1, [1], 1e300, "guarded").threshold(0.5, 0.9),
            "flatter",
        ),
    ],
)
def test_no_qualifying_threshold_is_infinite_with_one_warning(ask, message):
    with pytest.warns(CalibrationWarning, match=message) as caught:
        assert ask() == np.inf
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RiskPosterior([[1, 0], [0, 0.1]], [1, 2]), "rises in row 1 at threshold 2"),
        (lambda: RiskPosterior(lambda t: [0, t / 9], [1, 2]), "rises in row 1 at threshold 2"),
        (lambda: RiskPosterior(lambda t: np.full(70_000, t / 9), [1, 2]), "rises in row 0"),
        (lambda: RiskPosterior([[1, 0], [3, 0]], [1, 2]), "exceeds its bound of 1 in row 1"),
        (lambda: RiskPosterior([[np.inf]], [1]), "exceeds its bound"),
        (lambda: RiskPosterior(step_loss([[1, 2]])), "exceeds its bound"),
        (lambda: RiskPosterior(lambda t: [1 / t], [1, 2]).risk(0.5).mean(), "exceeds its bound"),
        (lambda: RiskPosterior([[1]], [1], bound=np.inf), "unbounded"),
        (lambda: RiskPosterior([[1, -1]], [1, 2]), "negative in row 0"),
        (lambda: RiskPosterior([[1, 1, 0], [1, np.nan, 0]], [1, 2, 3]), "missing in row 1"),
        (lambda: RiskPosterior([[1, 0]], [2, 1]), "thresholds does not rise in row 1"),
        (lambda: RiskPosterior([[1, 0]], [1]), r"shape \(1, 2\)"),
        (lambda: RiskPosterior([[1, 0]]), "needs thresholds"),
        (lambda: RiskPosterior([], [1]), "no rows"),
        (lambda: RiskPosterior(miscoverage_loss([1]), [1]), "leave out thresholds"),
        (lambda: RiskPosterior(lambda t: np.zeros(int(t)), [1, 2]), "has 2 rows, but had 1"),
        (lambda: RiskPosterior(np.ones((2, 1, 1)), [1], test_weight=[1, 2, 3]), "batch of 2"),
        (lambda: RiskPosterior([[1]], [1], law="exact"), "'scaled'"),
        (lambda: RiskPosterior([[1]], [1], bound=4).threshold(4), "between 0 and 4"),
        (lambda: RiskPosterior([[1]], [1], test_weight=2).rcps_threshold(), "under weights"),
        (lambda: RiskPosterior([[1]], [1]).rcps_threshold(inequality="x"), "'hoeffding'"),
        (lambda: step_loss([1, 2], [1, -1]), "drops is negative in row 1"),
        (lambda: step_loss([[1, 2]], [1, 1, 1]), "broadcast"),
        (lambda: false_negative_loss([[1, 2]], [[0, 2]]), "neither 0 nor 1 in row 0"),
        (lambda: false_negative_loss([[1, 2]], [1]), "MultiLabelBinarizer"),
        (lambda: false_negative_loss([[1, np.nan]], [[0, 1]]), "scores is missing"),
        (lambda: miscoverage_loss(range(5)).split(2), "do not split"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_rise_by_rounding_alone_is_accepted():
    assert RiskPosterior([[0.3, 0.1 + 0.2]], [1, 2]).n == 1
    assert RiskPosterior(step_loss(np.ones((2, 9)), 1 / 9)).n == 2
