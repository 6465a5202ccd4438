import numpy as np
import pytest

import bqcp
from bqcp.posterior.distributions.paired import probability_lower


def sampled(first, second, alpha, rng, draws=20_000):
    """The share of draws of the rows' masses under which the first quantile is the lower."""
    masses = rng.dirichlet(np.ones(len(first) + 1), draws)

    def quantiles(scores):
        scores = np.append(scores, np.inf)
        order = np.argsort(scores, kind="stable")
        return scores[order][np.argmax(masses[:, order].cumsum(axis=1) >= 1 - alpha, axis=1)]

    return np.mean(quantiles(first) < quantiles(second))


@pytest.mark.parametrize(("n", "alpha"), [(6, 0.2), (25, 0.1), (150, 0.1), (60, 0.7)])
@pytest.mark.parametrize(("noise", "digits"), [(0.05, 9), (1, 9), (0.5, 0)])
def test_the_probability_equals_sampling_the_masses(rng, n, alpha, noise, digits):
    first = rng.normal(size=n)
    first, second = np.round([first, first + rng.normal(0, noise, n)], digits)
    for pair in ((first, second), (second, first)):
        error = probability_lower(*pair, alpha) - sampled(*pair, alpha, rng)
        assert abs(error) < 4 * np.sqrt(0.25 / 20_000)


def test_equally_good_models_give_a_uniform_probability(rng):
    scores = np.abs(rng.normal(size=(300, 1, 200)) + rng.normal(0, 0.5, (300, 2, 200)))
    chances = np.array([probability_lower(*pair, 0.1) for pair in scores])
    assert np.mean(np.abs(chances - 0.5) > 0.45) < 0.1 + 2 * np.sqrt(0.09 / 300)
    assert chances.std() > 0.2


def test_predictors_are_compared_by_size_and_not_by_score(rng):
    centre = rng.uniform(1, 5, 2000)
    y = centre * rng.lognormal(0, 0.1, 2000)
    scaled = bqcp.ConformalRegressor(lambda x: np.c_[x, x], "normalized").calibrate(centre, y)
    plain = bqcp.ConformalRegressor().calibrate(centre, y)
    widths = 2 * centre.mean() * scaled.scores_, 2 * plain.scores_
    chance = bqcp.probability_smaller(scaled, plain, centre, y, 0.3)
    assert chance == pytest.approx(probability_lower(*widths, 0.3), abs=1e-6)
    assert chance + bqcp.probability_smaller(plain, scaled, centre, y, 0.3) == pytest.approx(
        1, abs=1e-3
    )
    assert bqcp.probability_smaller(plain, plain, centre, y) == 0


def test_lac_gives_smaller_sets_than_aps(rng):
    p = rng.dirichlet(np.full(8, 0.4), 3000)
    y = rng.multinomial(1, p).argmax(axis=1)
    lac, aps = (bqcp.ConformalClassifier(score=one).calibrate(p, y) for one in ("lac", "aps"))
    assert bqcp.probability_smaller(lac, aps, p, y) > 0.8


def test_rows_that_a_predictor_may_have_learnt_from_are_left_out(rng):
    centre, y = rng.normal(size=(2, 600))
    half = bqcp.ConformalRegressor(lambda x: x * 0.9).calibrate(centre[::2], y[::2])
    plain = bqcp.ConformalRegressor().calibrate(centre, y)
    chance = bqcp.probability_smaller(half, plain, centre[::2], y[::2])
    assert bqcp.probability_smaller(half, plain, centre, y) == pytest.approx(chance, abs=1e-6)


def test_weighted_dependent_and_risk_predictors_are_refused(rng):
    x, p = rng.random(100), rng.random((100, 3))
    plain = bqcp.ConformalRegressor().calibrate(x, 2 * x)
    grouped = bqcp.ConformalRegressor(weighting=bqcp.Groups()).calibrate(x, 2 * x, x > 0.5)
    with pytest.raises(bqcp.InputError, match="second has a weighting"):
        bqcp.probability_smaller(plain, grouped, x, 2 * x)
    panel = bqcp.ConformalRegressor().calibrate(x, 2 * x, units=np.arange(100) // 4)
    with pytest.raises(bqcp.InputError, match="25 units"):
        bqcp.probability_smaller(panel, plain, x, 2 * x)
    tagger = bqcp.ConformalMultilabel().calibrate(p, p > 0.5)
    with pytest.raises(bqcp.InputError, match="first controls a risk"):
        bqcp.probability_smaller(tagger, tagger, p, p > 0.5)
