import numpy as np
import pytest
from scipy import stats

import bqcp
from bqcp import DensityRatio, WeightedDesign, simulate_coverage


def bimodal(rng, size):
    return rng.normal(10 * (rng.random(size) < 0.1))


SOURCES = {
    "light": stats.uniform(),
    "heavy": stats.cauchy(),
    "bimodal": stats.dweibull(4),
    "generator": bimodal,
    "resplits": np.random.default_rng(0).exponential(size=1200),
}


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize(("confidence", "rank"), [(None, 91), (0.95, 96)])
def test_coverage_follows_the_beta_law_and_an_off_by_one_rank_does_not(name, confidence, rank):
    check = simulate_coverage(SOURCES[name], 100, 0.1, confidence, rng=0)
    assert check.kind == "exact"
    assert check.consistent
    assert abs(check.draws.mean() - rank / 101) < 4 * check.law.std() / 2000**0.5
    expected = check.expected_failure_rate
    assert abs(check.failure_rate - expected) < 4 * (expected * (1 - expected) / 2000) ** 0.5
    for wrong in (rank - 2, rank):
        off = simulate_coverage(
            SOURCES[name], 100, 0.1, confidence, rule=lambda s, k=wrong: s[:, k], rng=0
        )
        assert off.p_value < 1e-6
        assert "NOT consistent" in str(off)


def test_the_figures_equal_scipys():
    check = simulate_coverage(stats.expon(), 50, rng=1)
    test = stats.kstest(check.draws, stats.beta(46, 5).cdf)
    assert (check.distance, check.p_value) == pytest.approx((test.statistic, test.pvalue))
    interval = stats.binomtest(np.sum(check.draws < 0.9), 2000).proportion_ci()
    assert check.failure_interval == pytest.approx(interval)


def test_ties_cover_at_least_as_much_and_a_low_rule_is_still_caught():
    check = simulate_coverage(stats.poisson(3), 100, rng=0)
    assert (check.kind, check.consistent) == ("at least", True)
    assert check.draws.mean() > 91 / 101 + 4 * check.draws.std() / 2000**0.5
    assert not simulate_coverage(stats.poisson(3), 100, rule=lambda s: s[:, 80], rng=0).consistent


@pytest.mark.parametrize("n_test", [None, 7])
def test_overlapping_resplits_raise_no_more_false_alarms_than_stated(rng, n_test):
    """Many more trials than rows: a test that needed fresh data would reject nearly always."""
    p_values = [
        simulate_coverage(rng.normal(size=40), 19, trials=600, n_test=n_test, rng=rng).p_value
        for _ in range(40)
    ]
    assert np.mean(np.array(p_values) < 0.1) < 0.1 + 3 * (0.09 / 40) ** 0.5


def test_resplits_equal_literal_shuffles(rng):
    pool = rng.integers(0, 12, 60)
    shuffled = rng.permuted(np.tile(pool, (4000, 1)), axis=1)
    thresholds = np.sort(shuffled[:, :19])[:, 17:18]
    literal = (shuffled[:, 19:44] <= thresholds).mean(axis=1)
    draws = simulate_coverage(pool, 19, trials=4000, n_test=25, rng=0).draws
    assert stats.ks_2samp(draws, literal).pvalue > 1e-3


def test_the_predictive_law_is_beta_binomial():
    law, hits = bqcp.PredictiveLaw(bqcp.CoverageLaw(46, 5), 70), np.arange(71)
    reference = stats.betabinom(70, 46, 5)
    np.testing.assert_allclose(law.cdf(hits / 70), reference.cdf(hits), atol=1e-12)
    assert law.ppf([0.025, 0.5]).tolist() == (reference.ppf([0.025, 0.5]) / 70).tolist()
    assert law.std() == pytest.approx(reference.std() / 70)


def test_workers_change_nothing_and_a_predictor_is_its_scores(rng):
    reg = bqcp.ConformalRegressor().calibrate(np.zeros(3000), rng.normal(size=3000))
    alone = simulate_coverage(reg.scores_, trials=800, rng=3)
    np.testing.assert_array_equal(
        simulate_coverage(reg, trials=800, rng=3, n_jobs=2).draws, alone.draws
    )


def test_bad_requests_are_refused():
    with pytest.raises(ValueError, match="n must be"):
        simulate_coverage(stats.norm())
    with pytest.raises(ValueError, match="too few"):
        simulate_coverage(np.arange(10), 10)
    with pytest.raises(ValueError, match="asked for 1020 scores, and gave 3"):
        simulate_coverage(lambda rng, size: [1, 2, 3], 20)
    with pytest.raises(ValueError, match="limit"):
        simulate_coverage(stats.norm(), 10**12)


def normal_shift(shift, noise, weighting=None):
    nodes, weights = np.polynomial.hermite_e.hermegauss(13)
    return WeightedDesign(
        lambda rng, size: rng.normal(size=size),
        lambda x: stats.halfnorm(scale=np.exp(noise * x)),
        weighting or DensityRatio(lambda x: np.exp(shift * x)),
        shift + nodes,
        weights,
    )


def noisy_minority(share, weight):
    return WeightedDesign(
        lambda rng, size: 1.0 * (rng.random(size) < share),
        lambda x: stats.halfnorm(scale=1 + 4 * x),
        DensityRatio(lambda x: 1 + (weight - 1) * x),
        [0.0, 1.0],
        [1 - share, share * weight],
    )


@pytest.mark.parametrize("design", [normal_shift(1, 0.7), noisy_minority(0.02, 10)])
@pytest.mark.parametrize("confidence", [0.9, 0.95, 0.99])
def test_the_default_law_keeps_its_promise_where_kish_breaks_it(design, confidence):
    limit = 1 - confidence + 3 * (confidence * (1 - confidence) / 1500) ** 0.5
    guarded, kish = (
        simulate_coverage(design, 1500, 0.1, confidence, trials=1500, law=law, rng=0)
        for law in ("guarded", "kish")
    )
    assert guarded.failure_rate <= limit < kish.failure_rate
    assert guarded.kind == "approximate"


def test_batched_trials_equal_one_calibration_at_a_time():
    def ratio(x, calibration_x):
        return np.tile(np.exp(calibration_x), (len(x), 1)), np.exp(x)

    batched, looped = (
        simulate_coverage(normal_shift(1, 0.5, weighting), 400, 0.1, 0.9, trials=20, rng=0)
        for weighting in (bqcp.DensityRatio(np.exp, bound=np.inf), ratio)
    )
    np.testing.assert_array_equal(batched.thresholds, looped.thresholds)
    np.testing.assert_allclose(batched.levels, looped.levels)


def test_the_randomized_kernel_has_marginal_coverage():
    design = normal_shift(0, 1, bqcp.GeoKernel(0.5, randomized=True))
    draws = simulate_coverage(design, 300, trials=300, rng=0).draws
    assert 0.9 - 3 * draws.std() / 300**0.5 < draws.mean() < 0.92
