import copy
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from bqcp import CalibrationWarning, CoverageLaw, Posterior, required_calibration_size

score_lists = st.lists(st.integers(-50, 50), min_size=1, max_size=80)
levels = st.integers(1, 999).map(lambda k: k / 1000)


def quiet_threshold(post, alpha, confidence=None):
    return post.threshold_at(post.rank(alpha, confidence))


def every_size(largest):
    sizes = np.arange(1, largest + 1)
    return sizes, Posterior.by_group(np.zeros(sizes.sum()), np.repeat(sizes, sizes))


@pytest.mark.parametrize(
    ("n", "alpha", "expected"),
    [(9, 0.1, 9), (19, 0.1, 18), (99, 0.1, 90), (99, 0.2, 80), (99, 0.45, 55)],
)
def test_thresholds_on_the_boundary(n, alpha, expected):
    assert Posterior(range(1, n + 1)).threshold(alpha) == expected


def test_mean_ranks_equal_rational_arithmetic():
    sizes, post = every_size(400)
    for thousandths in range(1, 1000):
        expected = -((sizes + 1) * (thousandths - 1000) // 1000)
        np.testing.assert_array_equal(post.rank(thousandths / 1000), expected)


@given(st.integers(1, 3000), st.integers(1, 10**12 - 1))
def test_mean_ranks_are_exact_for_twelve_digits(n, digits):
    expected = math.ceil((n + 1) * (1 - Fraction(digits, 10**12)))
    assert Posterior(np.arange(n)).rank(digits / 1e12) == expected


@pytest.mark.parametrize("alpha", ["0.333333333333", "0.999999999999", "0.100000000001"])
def test_a_near_miss_in_the_twelfth_digit_counts(alpha):
    sizes, post = every_size(60)
    expected = [math.ceil((n + 1) * (1 - Fraction(alpha))) for n in sizes.tolist()]
    assert post.rank(float(alpha)).tolist() == expected


@pytest.mark.parametrize("alpha", ["0.01", "0.1", "0.25", "0.5", "0.9"])
@pytest.mark.parametrize("confidence", ["0.1", "0.19", "0.5", "0.75", "0.95", "0.9999"])
def test_confidence_ranks_equal_the_binomial_pac_rank(alpha, confidence):
    def pac_rank(n):
        miss, below = Fraction(alpha), 0
        for rank in range(1, n + 1):
            below += math.comb(n, rank - 1) * (1 - miss) ** (rank - 1) * miss ** (n - rank + 1)
            if below >= Fraction(confidence):
                return rank
        return n + 1

    sizes, post = every_size(70)
    expected = [pac_rank(n) for n in sizes.tolist()]
    assert post.rank(float(alpha), float(confidence)).tolist() == expected


def test_confidence_rank_at_a_million():
    n = 1_000_000
    assert Posterior(np.arange(n)).rank(0.1, 0.99) == stats.binom.ppf(0.99, n, 0.9) + 1


def test_too_few_scores_give_infinity_and_one_warning():
    with pytest.warns(CalibrationWarning, match="needs 9 calibration points") as caught:
        assert Posterior(range(1, 9)).threshold(0.1) == np.inf
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(CalibrationWarning, match="needs 29"):
        assert Posterior(range(1, 29)).threshold(0.1, 0.95) == np.inf
    assert Posterior(range(1, 30)).threshold(0.1, 0.95) == 29
    assert Posterior(range(1, 201)).threshold(0.1, 0.95) == 188


@pytest.mark.parametrize("alpha", [1 - 0.9, np.float32(0.1), np.array(0.1)])
def test_alpha_is_read_as_it_was_meant(alpha):
    assert Posterior(range(1, 100)).threshold(alpha) == 90


@pytest.mark.parametrize("alpha", [0, 1, -0.1, np.nan, None, "0.1", [], [[0.1]], True])
def test_bad_alphas_are_refused(alpha):
    with pytest.raises(ValueError, match="alpha"):
        Posterior(range(20)).threshold(alpha)


@pytest.mark.parametrize("levels", [{"alpha": 10}, {"alpha": 90}, {"confidence": 95}])
def test_percentages_are_named_as_such(levels):
    with pytest.raises(ValueError, match="fraction"):
        Posterior(range(20)).threshold(**levels)


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ([1, 2, np.nan], "scores is missing in row 2"),
        ([1, None], "scores is missing in row 1"),
        (np.ma.array([1, 2], mask=[0, 1]), "scores is missing in row 1"),
        ([], "no rows"),
        ([1, "n/a"], "row 1 has 'n/a'"),
        (3.0, "shape"),
    ],
)
def test_bad_scores_are_refused(scores, message):
    with pytest.raises(ValueError, match=message):
        Posterior(scores)


@given(score_lists, levels, st.none() | levels, st.randoms())
def test_order_and_monotone_transforms_do_not_matter(scores, alpha, confidence, random):
    expected = quiet_threshold(Posterior(scores), alpha, confidence)
    shuffled = np.array(random.sample(scores, len(scores)))
    assert quiet_threshold(Posterior(shuffled), alpha, confidence) == expected
    assert quiet_threshold(Posterior(shuffled**3), alpha, confidence) == expected**3


@given(score_lists, st.lists(levels, min_size=2, max_size=6).map(sorted), levels)
def test_ranks_nest_in_alpha_and_confidence(scores, rising, level):
    post = Posterior(scores)
    assert (np.diff(post.rank(rising)) <= 0).all()
    assert (np.diff(post.rank(rising, level)) <= 0).all()
    assert (np.diff([post.rank(level, confidence) for confidence in rising]) >= 0).all()


def test_coverage_is_the_beta_law_of_the_rank():
    law, beta = Posterior(range(200)).coverage(0.1), stats.beta(181, 20)
    x = np.array([-1, 0, 0.8, 0.9, 0.99, 1, 2])
    assert law.kind == "exact"
    assert (law.mean(), law.std()) == pytest.approx((beta.mean(), beta.std()))
    for method in ("pdf", "cdf", "sf"):
        np.testing.assert_allclose(getattr(law, method)(x), getattr(beta, method)(x), rtol=1e-10)
    assert law.ppf(0.05) == pytest.approx(beta.ppf(0.05))
    assert stats.kstest(law.rvs(5000, rng=0), beta.cdf).pvalue > 1e-3


@pytest.mark.parametrize(("a", "b"), [(181, 20), (9, 1), (1, 9), (3, 2), (0.5, 0.7), (40, 1.01)])
def test_hdi_is_the_shortest_interval(a, b):
    beta = stats.beta(a, b)
    lower, upper = CoverageLaw(a, b).hdi(0.9)

    def width(below):
        return beta.ppf(below + 0.9) - beta.ppf(below)

    best = optimize.minimize_scalar(width, bounds=(0, 0.1), method="bounded").fun
    assert beta.cdf(upper) - beta.cdf(lower) == pytest.approx(0.9)
    assert upper - lower <= min(best, width(0), width(0.1)) + 1e-12


def test_coverage_at_an_infinite_threshold_is_one():
    law = Posterior(range(5)).coverage(0.1)
    assert (law.mean(), law.std(), law.ppf(0.05), law.cdf(0.999), law.cdf(1)) == (1, 0, 1, 0, 1)
    assert (law.sf(0.999), law.pdf(0.5)) == (1, 0)
    assert law.hdi().tolist() == law.rvs(2).tolist() == [1, 1]


def test_coverage_at_is_clopper_pearson():
    post = Posterior([1] * 30 + [2] * 10)
    bound = stats.binomtest(30, 40, alternative="greater").proportion_ci(0.95).low
    assert post.coverage_at(1.5).ppf(0.05) == pytest.approx(bound)
    assert post.coverage_at([0, 1, 2, np.inf]).mean() == pytest.approx([0, 30 / 41, 40 / 41, 1])
    assert post.coverage_at(1).kind == post.coverage(0.5).kind == "at least"
    assert post.coverage(0.5).a == 21


def test_threshold_distribution_is_binomial(rng):
    scores = np.sort(rng.exponential(size=40))
    law = Posterior(scores).threshold_distribution(0.1)
    pmf = stats.binom.pmf(np.arange(41), 40, 0.9)
    np.testing.assert_allclose(law.pmf([*scores, np.inf]), pmf, atol=1e-14)
    assert law.p_infinite == pytest.approx(0.9**40)
    mean = np.average(scores, weights=pmf[:-1])
    assert law.mean() == pytest.approx(mean)
    assert law.std() == pytest.approx(np.average((scores - mean) ** 2, weights=pmf[:-1]) ** 0.5)
    assert law.ppf([0.5, 0.95, 0.999]).tolist() == [scores[36], scores[39], np.inf]


@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e12, 1e200])
def test_scale_does_not_matter(scale):
    plain, scaled = Posterior(np.arange(99)), Posterior(np.arange(99) * scale)
    assert scaled.threshold() == plain.threshold() * scale
    std = scaled.threshold_distribution().std() / scale
    assert std == pytest.approx(plain.threshold_distribution().std())


def test_draws_are_gap_masses():
    draws = Posterior(range(19)).sample(4000, rng=0)
    assert draws.shape == (4000, 20)
    np.testing.assert_allclose(draws.sum(axis=1), 1)
    assert stats.kstest(draws[:, :18].sum(axis=1), stats.beta(18, 2).cdf).pvalue > 1e-3


def test_batches_and_several_alphas_equal_single_calls(rng):
    scores, alphas = rng.normal(size=(3, 50)), [0.05, 0.1, 0.3]
    post = Posterior(scores)
    for answer in (
        lambda post, alpha: post.threshold(alpha, 0.8),
        lambda post, alpha: post.coverage(alpha).hdi(),
        lambda post, alpha: post.threshold_distribution(alpha).std(),
        lambda post, alpha: post.threshold_distribution(alpha).cdf(1.0),
    ):
        singles = [[answer(Posterior(row), alpha) for alpha in alphas] for row in scores]
        np.testing.assert_allclose(answer(post, alphas), singles)
    assert post[1].threshold() == Posterior(scores[1, :, None]).threshold()


def test_a_posterior_is_immutable_and_copies():
    scores = np.arange(20.0)
    post = Posterior(scores)
    scores[:] = 0
    with pytest.raises(AttributeError):
        post.law = "guarded"
    with pytest.raises(ValueError, match="read-only"):
        post.scores[0] = 1
    assert pickle.loads(pickle.dumps(post)).threshold() == copy.deepcopy(post).threshold() == 18


@pytest.mark.parametrize("alpha", [0.01, 0.1, 0.15, 0.5, 0.9])
@pytest.mark.parametrize("confidence", [None, 0.19, 0.75, 0.95])
def test_required_size_is_where_the_threshold_turns_finite(alpha, confidence):
    sizes, post = every_size(320)
    first = sizes[post.rank(alpha, confidence) <= sizes][0]
    assert required_calibration_size(alpha, confidence) == first


@pytest.mark.parametrize(
    ("alpha", "confidence", "tolerance"),
    [(0.1, 0.95, 0.02), (0.07, 0.9, 0.03), (0.3, 0.99, 0.05), (0.1, 0.8, 0.5)],
)
def test_required_size_for_a_margin_holds_from_there_on(alpha, confidence, tolerance):
    sizes = np.arange(1, 3000)
    ranks = -((sizes + 1) * (round(alpha * 100) - 100) // 100)
    holds = stats.beta.sf(1 - alpha - tolerance, ranks, sizes + 1 - ranks) >= confidence
    assert required_calibration_size(alpha, confidence, tolerance) == sizes[~holds][-1] + 1


def test_the_hint_for_alpha_90_leads_to_90_percent_coverage():
    with pytest.raises(ValueError, match=r"for 90% coverage, use alpha=0\.1\.$"):
        Posterior(range(20)).threshold(90)
