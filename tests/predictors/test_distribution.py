import numpy as np
import pytest
from scipy import stats

import bqcp
from bqcp import ConformalRegressor
from tests.contract.methods import BY_LABEL, WEIGHTINGS, Root

SCORES = {
    "absolute": {},
    "normalized": {"score": "normalized"},
    "relative": {"score": "relative"},
    "log": {"score": "log"},
    "cqr": {"score": "cqr"},
    "adaptive": {"score": "adaptive"},
    "bounded": {"bounds": (4, 7)},
    "own": {"score": Root()},
}


def rows(name, rng, n):
    f, scale = 5 + rng.random(n), 0.2 + rng.random(n) / 3
    y = (f + scale * rng.standard_t(9, n)).clip(*SCORES[name].get("bounds", (0.1, None)))
    columns = {"normalized": [f, scale], "adaptive": [f, scale], "cqr": [f - scale, f + 2 * scale]}
    return np.column_stack(columns.get(name, [f])), y


def integrated(forecast, y):
    """The integral of (cdf - step)^2, on a grid fine enough for four digits."""
    grid = np.linspace(0, 14, 40_001)
    return np.trapezoid((forecast.cdf(grid[None]) - (grid >= y[:, None])) ** 2, grid)


@pytest.mark.parametrize("name", SCORES)
def test_crps_equals_direct_integration_under_every_score(name, rng):
    reg = ConformalRegressor(**SCORES[name]).calibrate(*rows(name, rng, 120))
    X, y = rows(name, rng, 4)
    y[0] = 13
    forecast = reg.predict_distribution(X)
    np.testing.assert_allclose(forecast.crps(y), integrated(forecast, y), atol=3e-4)


@pytest.mark.parametrize("name", [one for one in WEIGHTINGS if one not in BY_LABEL])
def test_every_weighting_gives_the_weighted_errors_around_each_prediction(name, rng):
    weighting, context_of = WEIGHTINGS[name]
    (X, y), (new, outcomes) = rows("normalized", rng, 200), rows("normalized", rng, 5)
    old, context = context_of(rng.random(200)), context_of(rng.random(5))
    reg = ConformalRegressor(score="normalized", weighting=weighting, law="kish")
    forecast = reg.calibrate(X, y, old).predict_distribution(new, context)

    calibration = reg.calibration
    read = calibration.read(context)
    drawn = None if read is None else calibration.weigher.drawn(read)
    weights = calibration.weigher.weights(drawn, False).dense(200)[0]
    weights = weights / weights.sum(axis=1, keepdims=True)
    atoms = new[:, :1] + new[:, 1:] * (y - X[:, 0]) / X[:, 1]
    below = (weights * (atoms <= outcomes[:, None])).sum(axis=1)
    np.testing.assert_allclose(forecast.cdf(outcomes), below, atol=1e-12)
    pairs = abs(atoms[:, :, None] - atoms[:, None]) * weights[:, :, None] * weights[:, None]
    energy = (weights * abs(atoms - outcomes[:, None])).sum(axis=1) - pairs.sum(axis=(1, 2)) / 2
    np.testing.assert_allclose(forecast.crps(outcomes), energy)
    lower, upper = forecast.band(0.9).at(outcomes)
    assert ((lower <= below) & (below <= upper) & (upper - lower < 0.5)).all()
    quantiles = forecast.ppf([0.2, 0.8])
    assert (forecast.cdf(quantiles[:, 1]) >= 0.8).all()
    assert (forecast.cdf(quantiles[:, 0] - 1e-9) <= 0.2).all()


def test_the_transform_is_uniform_and_the_band_holds_everywhere_at_once(rng):
    trials, grid, found = 400, np.linspace(-4, 4, 801), []
    for y in rng.normal(size=(trials, 31)):
        forecast = ConformalRegressor().calibrate(np.zeros(30), y[1:]).predict_distribution([0])
        lower, upper = forecast.band(0.8).at(grid[None])
        holds = ((lower <= stats.norm.cdf(grid)) & (stats.norm.cdf(grid) <= upper)).all()
        low, high = forecast.ppf([0.1, 0.9])[0]
        found.append(
            (forecast.pit(y[0], rng)[0], holds, stats.norm.cdf(high) - stats.norm.cdf(low))
        )
    transforms, held, inside = np.transpose(found)
    assert stats.kstest(transforms, "uniform").pvalue > 0.001
    assert held.mean() >= 0.8 - 3 * stats.sem(held)
    assert inside.mean() == pytest.approx(25 / 31, abs=3 * stats.sem(inside))


def test_ties_are_spread_by_the_transform(rng):
    old, new = rng.poisson(1, (2, 20_000))
    forecast = ConformalRegressor().calibrate(1 + 0 * old, old).predict_distribution(np.ones(500))
    assert stats.kstest(forecast.pit(new[:500], rng), "uniform").pvalue > 0.001


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_units_do_not_matter(scale, rng):
    f, y = rows("absolute", rng, 100)
    plain, scaled = (
        ConformalRegressor().calibrate(one * f, one * y).predict_distribution(one * f).crps(one * y)
        for one in (1, scale)
    )
    np.testing.assert_allclose(scaled, scale * plain)


def test_it_survives_saving_and_recalibration(rng, tmp_path):
    (f, y), (new, later) = rows("absolute", rng, 100), rows("absolute", rng, 100)
    reg = ConformalRegressor().calibrate(f, y)
    reg.save(tmp_path / "file")
    forecast = reg.predict_distribution(new)
    expected = forecast.crps(later)
    assert (bqcp.load(tmp_path / "file").predict_distribution(new).crps(later) == expected).all()
    online = bqcp.OnlineConformal(reg)
    online.observe(online.predict(new).tickets, later)
    renewed = online.recalibrate().predictor.predict_distribution(f).crps(y)
    assert (renewed == reg.calibrate(new, later).predict_distribution(f).crps(y)).all()
    assert (forecast.crps(later) == expected).all()


def test_what_is_not_known_is_said(rng):
    f, y = rows("absolute", rng, 100)
    with pytest.raises(bqcp.InputError, match="side='both'"):
        ConformalRegressor(side="upper").calibrate(f, y).predict_distribution(f)
    reg = ConformalRegressor(weighting=bqcp.Groups()).calibrate(f, y, ["a"] * 100)
    forecast = reg.predict_distribution(f[:2], ["a", "b"])
    with pytest.warns(bqcp.CalibrationWarning, match="1 of 2 rows"):
        assert np.isinf(forecast.crps(y[:2])).tolist() == [False, True]
    with pytest.warns(bqcp.CalibrationWarning, match="infinite"):
        assert forecast.ppf([0.1, 0.9])[1].tolist() == [-np.inf, np.inf]
    with pytest.raises(bqcp.InputError, match="q must lie"):
        forecast.ppf(95)
