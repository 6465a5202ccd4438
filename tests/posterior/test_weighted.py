from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bqcp import CalibrationWarning, Posterior, effective_sample_size

LAWS = ["kish", "guarded"]
ALPHAS = np.arange(1, 100) / 100
seeds = st.integers(0, 10**6)


def random_problem(seed, rows=4):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 300)
    weights = rng.lognormal(sigma=rng.uniform(0, 2.5), size=(rows, n))
    weights *= rng.random((rows, n)) < rng.uniform(0.3, 1.2)
    return np.sort(rng.normal(size=n)), weights, rng.lognormal(size=rows)


@given(st.lists(st.integers(0, 7), min_size=1, max_size=90), st.integers(1, 7), st.integers(1, 99))
def test_mean_rule_is_the_weighted_quantile_in_rational_arithmetic(weights, test_weight, percent):
    needed = (1 - Fraction(percent, 100)) * (sum(weights) + test_weight)
    reached = [below >= needed for below in accumulate([*weights, test_weight])]
    for given_weights in (weights, [weights, weights]):
        post = Posterior(range(len(weights)), given_weights, test_weight, "guarded")
        assert np.all(post.rank(percent / 100) == reached.index(True) + 1)


@given(seeds, st.sampled_from([0.02, 0.1, 0.4]), st.sampled_from([0.3, 0.9, 0.999]))
def test_kish_answers_equal_a_direct_transcription(seed, alpha, confidence):
    scores, weights, test = random_problem(seed)
    batch = Posterior(scores, weights, test)
    ideal = batch.threshold_distribution(alpha)
    for row, (w, v) in enumerate(zip(weights, test, strict=True)):
        shares = np.append(w, v) / (w.sum() + v)
        n_eff, below = 1 / (shares**2).sum(), np.cumsum(shares)[:-1]
        reach = np.nan_to_num(stats.beta.sf(1 - alpha, n_eff * below, n_eff * (1 - below)))
        rank = np.count_nonzero(reach < confidence) + 1
        assert batch.rank(alpha, confidence)[row] == rank
        assert Posterior(scores, w, v).rank(alpha, confidence) == rank
        assert batch.n_eff[row] == pytest.approx(n_eff)
        assert batch.concentration[row] == pytest.approx(n_eff * shares)
        assert ideal.p_infinite[row] == pytest.approx(1 - reach[-1], abs=1e-9)
        if reach[-1] > 1e-100:
            pmf = np.diff(reach, prepend=0) / reach[-1]
            assert ideal.mean()[row] == pytest.approx(pmf @ scores, abs=1e-7)
            variance = pmf @ (scores - pmf @ scores) ** 2
            assert ideal.std()[row] ** 2 == pytest.approx(variance, abs=1e-7)


@pytest.mark.parametrize("law", LAWS)
def test_closed_forms_agree_with_sampling(law, rng):
    scores = np.sort(rng.exponential(size=120))
    post, draws = Posterior(scores, 0.2 + scores * rng.random(120), 1.0, law), 40_000
    coverage = np.cumsum(post.sample(draws, rng=1, alpha=0.1), axis=1)
    at_threshold, exact = coverage[:, post.rank(0.1, 0.9) - 1], post.coverage(0.1, 0.9)
    assert stats.kstest(at_threshold, exact.cdf).pvalue > 1e-3

    ideal = np.append(scores, np.inf)[np.argmax(coverage >= 0.9, axis=1)]
    law = post.threshold_distribution(0.1)
    finite = ideal[np.isfinite(ideal)]
    assert abs(finite.mean() - law.mean()) < 4 * finite.std() / len(finite) ** 0.5
    for threshold in scores[-15:]:
        expected = law.cdf(threshold)
        error = (expected * (1 - expected) / draws) ** 0.5
        assert abs(np.mean(ideal <= threshold) - expected) < 4 * error


def test_guarded_law_equals_its_definition(rng):
    scores = np.sort(rng.exponential(size=500))
    weights = 0.1 + scores**2 * rng.random(500)
    raised = (weights**2).sum() / weights.sum()
    w = np.append(weights, raised) / (weights.sum() + raised)
    concentrations = [1 / (w**2).sum()]
    for level in (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32):
        k = min(np.argmax(np.cumsum(w) >= 1 - level) + 1, 500)
        p = w[:k].sum()
        spread = (1 - p) ** 2 * (w[:k] ** 2).sum() + p**2 * (w[k:] ** 2).sum()
        concentrations.append(p * (1 - p) / spread)
    law = Posterior(scores, weights, 0.01, "guarded").coverage(0.1, 0.9)
    assert law.a + law.b == pytest.approx(min(concentrations))
    assert min(concentrations) < 0.8 * concentrations[0]


@given(seeds, st.sampled_from(LAWS), st.sampled_from([None, 0.2, 0.5, 0.7, 0.75, 0.8, 0.9, 0.99]))
def test_weighted_ranks_nest(seed, law, confidence):
    post = Posterior(*random_problem(seed, rows=20), law)
    edges = np.ravel([[edge * 0.999999, edge] for edge in (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)])
    assert (np.diff(post.rank(np.sort([*ALPHAS[::9], *edges]), confidence)) <= 0).all()
    rising = [post.rank(0.1, confidence) for confidence in (0.3, 0.6, 0.749, 0.75, 0.9, 0.99)]
    assert (np.diff(rising, axis=0) >= 0).all()


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("weight", [0.1, 3, 1e-200, 1e200])
@pytest.mark.parametrize("confidence", [None, 0.5, 0.95])
def test_equal_and_zero_one_weights_are_split_and_mondrian(law, weight, confidence, rng):
    scores, kept = rng.normal(size=199), np.arange(199) % 2
    equal = Posterior(scores, np.full(199, weight), law=law)
    plain = Posterior(scores)
    np.testing.assert_array_equal(equal.rank(ALPHAS, confidence), plain.rank(ALPHAS, confidence))
    assert (equal.n_eff, equal.kind, equal.coverage().a) == (200, "exact", 180)
    masked = Posterior(scores, weight * np.stack([1 - kept, kept]), law=law)
    expected = Posterior.by_group(scores, kept).threshold(ALPHAS[4:], confidence)
    np.testing.assert_array_equal(masked.threshold(ALPHAS[4:], confidence), expected)


@pytest.mark.parametrize("law", LAWS)
def test_layouts_and_row_order_do_not_matter(law, rng):
    scores, weights = rng.integers(0, 30, 400), rng.lognormal(size=400)
    tests, order = np.array([0, 0.5, 4]), rng.permutation(400)
    expected = Posterior(scores, weights, tests, law).coverage(0.1, 0.9).a
    for post in (
        Posterior(scores[order], weights[order, None] * 1e200, tests * 1e200, law),
        Posterior(scores, np.tile(weights, (3, 1)), tests, law),
        Posterior(np.tile(scores, (3, 1)), weights, tests, law),
    ):
        np.testing.assert_allclose(post.coverage(0.1, 0.9).a, expected)
        assert post.kind == "approximate"


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("weights", [[0, 0, 0], [1e-300, 0, 1e-300]])
def test_no_weight_beside_the_test_point_gives_infinity(law, weights):
    post = Posterior([1, 2, 3], weights, 1e100, law)
    with pytest.warns(CalibrationWarning, match="infinite"):
        assert post.threshold(0.1, 0.9) == np.inf
    ideal = post.threshold_distribution()
    assert (ideal.p_infinite, post.n_eff, post.coverage().mean()) == (1, 1, 1)
    assert not np.isnan([ideal.mean(), ideal.std()]).any()


@pytest.mark.parametrize(
    ("weights", "test_weight", "message"),
    [
        ([1, -1, 1], None, "weights is negative in row 1"),
        ([1, np.nan, 1], None, "weights is missing in row 1"),
        ([1, np.inf, 1], None, "weights is infinite in row 1"),
        ([0, 0, 0], None, "all zero"),
        ([[1, 1, 1], [0, 0, 0]], 0, "all zero in row 1"),
        ([1, 1], None, r"shape \(2,\).*\(3,\)"),
        ([1, 1, 1], -1, "test_weight is negative"),
        ([[1, 1, 1]] * 2, [1, 1, 1], r"test_weight has shape \(3,\)"),
    ],
)
def test_bad_weights_are_refused(weights, test_weight, message):
    with pytest.raises(ValueError, match=message):
        Posterior([1, 2, 3], weights, test_weight)


@pytest.mark.parametrize(("law", "n"), [("kish", 60), ("guarded", 2000), ("scaled", 60)])
def test_moments_of_a_large_batch_equal_single_calls(law, n, rng):
    scores, weights, tests = (
        rng.exponential(size=n),
        rng.lognormal(size=n),
        rng.lognormal(size=3000),
    )
    batch = Posterior(scores, weights, tests, law).threshold_distribution()
    for row in np.argsort(tests)[::333]:
        single = Posterior(scores, weights, tests[row], law).threshold_distribution()
        found = batch.mean()[row], batch.std()[row]
        assert found == pytest.approx((single.mean(), single.std()), rel=1e-8)


def test_effective_sample_size():
    assert effective_sample_size([[1e200] * 4, [1, 1, 0, 0]]).tolist() == [4, 2]
    assert effective_sample_size([1, 3]) == pytest.approx(1.6)
