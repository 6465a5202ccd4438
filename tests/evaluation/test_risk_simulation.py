import numpy as np
import pytest
from scipy import special, stats

from bqcp import (
    ConformalMultilabel,
    DensityRatio,
    WeightedDesign,
    miscoverage_loss,
    simulate_coverage,
    simulate_risk,
    step_loss,
)

GRID = np.linspace(0, 1, 41)


def within(check, expected, errors=4):
    error = np.sqrt(expected * (1 - expected) / len(check.draws))
    return abs(check.failure_rate - expected) <= errors * error


def binomial(rng, size):
    return step_loss(rng.random((size, 4)), 1 / 4)


def uniform_scores(rng, size):
    return miscoverage_loss(rng.random(size))


def test_the_binomial_experiment_has_its_exact_rates():
    checks = simulate_risk(binomial, 10, 0.4, true_risk=lambda t: 1 - t, trials=10_000, rng=0)
    # The mean rule allows 13 of the 40 uniforms above the threshold.
    assert within(checks["crc"], stats.binom.cdf(13, 40, 0.4))
    assert checks["rcps"].failure_rate == 0
    assert checks["hpd"].failure_rate < 0.003
    assert all(check.consistent for check in checks.values())
    interval = stats.binomtest(round(checks["crc"].failure_rate * 10_000), 10_000).proportion_ci()
    assert checks["crc"].failure_interval == pytest.approx(tuple(interval))


def test_miscoverage_thresholds_are_the_known_order_statistics():
    checks = simulate_risk(uniform_scores, 200, true_risk=lambda t: 1 - t, trials=3000, rng=1)
    for rule, rank in {"crc": 181, "rcps": 198, "hpd": 188}.items():
        law = stats.beta(rank, 201 - rank)
        assert stats.kstest(checks[rule].thresholds, law.cdf).pvalue > 1e-3
        assert within(checks[rule], law.cdf(0.9))


DESIGNS = {
    "two-point": (lambda rng, size: 0.8 * (rng.random((size, 1)) > GRID), lambda t: 0.8 * (1 - t)),
    "skewed": (lambda rng, size: rng.beta(0.1, 0.3, (size, 1)) * (1 - GRID), lambda t: (1 - t) / 4),
    "continuous": (
        lambda rng, size: np.maximum(rng.random((size, 1)) - GRID, 0),
        lambda t: (1 - t) ** 2 / 2,
    ),
}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(("n", "confidence"), [(25, 0.8), (150, 0.95)])
def test_failure_rates_stay_below_the_promise(design, n, confidence):
    draw, true_risk = DESIGNS[design]
    rules = ("rcps_bentkus", "hpd")
    options = {"true_risk": true_risk, "thresholds": GRID, "rules": rules, "rng": 2}
    checks = simulate_risk(draw, n, 0.12, confidence, **options)
    error = np.sqrt(confidence * (1 - confidence) / 2000)
    assert checks["hpd"].failure_rate <= 1 - confidence + 3 * error
    assert np.isfinite(checks["hpd"].thresholds).mean() > 0.9
    assert (checks["hpd"].thresholds <= checks["rcps_bentkus"].thresholds).all()


def test_the_scaled_law_holds_under_a_shift_that_breaks_the_unweighted_rule():
    def draw(rng, size):  # the target has density 3 x^2, and the loss grows with x
        x = rng.random(size)
        return step_loss(x[:, None] * rng.random((size, 2)), 1 / 2), 3 * x**2

    def true_risk(t):
        return 1 - 1.5 * t + t**3 / 2

    options = {"true_risk": true_risk, "test_weight": 3, "law": "scaled", "rng": 3}
    checks = simulate_risk(draw, 150, 0.2, 0.9, rules=("hpd", "rcps_bentkus"), **options)
    assert 0.005 < checks["hpd"].failure_rate <= 0.1 + 3 * np.sqrt(0.09 / 2000)
    assert checks["hpd"].consistent
    assert not checks["rcps_bentkus"].consistent
    assert "NOT consistent" in str(checks["rcps_bentkus"])


def test_predictors_keep_the_scaled_promise_under_a_known_shift():
    nodes, weights = special.roots_legendre(6)
    design = WeightedDesign(
        source=lambda rng, size: rng.uniform(0, 4, size),
        scores=lambda x: stats.halfnorm(scale=x),
        weighting=DensityRatio(np.exp, bound=np.exp(4)),
        target=2 + 2 * nodes,
        target_weights=weights * np.exp(2 * nodes),
    )
    check = simulate_coverage(design, 200, 0.1, 0.9, trials=300, law="scaled", rng=4)
    assert check.kind == "at least"
    assert 0 < check.failure_rate <= 0.1 + 3 * np.sqrt(0.09 / 300)


def test_a_mean_above_alpha_is_found():
    check = simulate_risk(uniform_scores, 99, true_risk=lambda t: 1.01 - t, rules="crc", rng=5)
    assert not check["crc"].consistent


def test_pools_are_drawn_from_or_resplit(rng):
    scores = (np.arange(1000) + 1) / 1000
    pool = miscoverage_loss(rng.permutation(scores))
    drawn = simulate_risk(pool, 100, rng=6)["hpd"]
    np.testing.assert_allclose(drawn.draws, 1 - drawn.thresholds, atol=1e-12)
    table = simulate_risk(
        pool.points[:, None] > scores[800:], 100, thresholds=scores[800:], trials=50, rng=6
    )
    np.testing.assert_allclose(table["hpd"].draws, 1 - table["hpd"].thresholds, atol=1e-12)

    resplit = simulate_risk(pool, 99, n_test=50, rng=7)
    assert within(resplit["crc"], stats.betabinom.sf(5, 50, 10, 90))
    assert "No verdict" in str(resplit["hpd"])

    tagger = ConformalMultilabel().calibrate(1 - pool.points[:, None], np.ones((1000, 1)))
    np.testing.assert_allclose(simulate_risk(tagger, 100, rng=6)["hpd"].draws, drawn.draws)


def test_infinite_thresholds_have_no_risk_and_are_counted():
    check = simulate_risk(uniform_scores, 5, true_risk=lambda t: 1 - t, trials=10)["hpd"]
    assert (check.failure_rate, check.p_value) == (0, 1)
    assert "infinite in 10" in str(check)


def test_workers_do_not_change_the_result():
    from joblib import parallel_config

    options = {"true_risk": lambda t: 1 - t, "trials": 30, "rules": "crc", "rng": 8}
    with parallel_config("threading"):
        one, two = (simulate_risk(uniform_scores, 40_000, n_jobs=k, **options) for k in (1, 2))
    np.testing.assert_array_equal(one["crc"].draws, two["crc"].draws)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (uniform_scores, {}, "needs true_risk"),
        (uniform_scores, {"true_risk": abs, "rules": ["bq"]}, "'rcps_bentkus'"),
        (uniform_scores, {"true_risk": abs, "alpha": 10}, "not a percentage"),
        (uniform_scores, {"true_risk": lambda t: [0]}, "rows differ"),
        (lambda rng, size: miscoverage_loss([1]), {"true_risk": abs}, "gave 1"),
        (miscoverage_loss(range(60)), {"n_test": 20}, "too few"),
        (miscoverage_loss(range(60)), {"true_risk": abs}, "its own truth"),
    ],
)
def test_bad_input_is_refused(source, options, message):
    with pytest.raises(ValueError, match=message):
        simulate_risk(source, 50, trials=5, **options)
