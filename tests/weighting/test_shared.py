from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

from bqcp import CalibrationWarning, ConformalRegressor, Decay, DensityRatio, Posterior


def calibrated(weighting, y, context, law="guarded"):
    return ConformalRegressor(weighting=weighting, law=law).calibrate(0 * y, y, context)


@pytest.fixture
def rows(rng):
    x = rng.uniform(0, 3, 600)
    return x, np.abs(rng.normal(scale=x))


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("confidence", [None, 0.9])
def test_a_known_ratio_weights_both_sides(rows, scale, confidence):
    (x, y), new = rows, np.array([3, 0, 1, 3])
    reg = calibrated(DensityRatio(lambda x: scale * np.exp(x), bound=np.inf), y, x)
    expected = Posterior(y, np.exp(x), np.exp(new), "guarded")
    frame = reg.predict_frame(0 * new, 0.1, confidence, new)
    np.testing.assert_array_equal(frame.upper, expected.threshold(0.1, confidence))
    np.testing.assert_allclose(frame.threshold_std, expected.threshold_distribution().std())


def test_the_bound_is_the_test_weight_under_a_confidence_rule(rows):
    x, y = rows
    reg = calibrated(DensityRatio(np.exp, bound=60), y, x)
    assert reg.threshold(context=[0]) == Posterior(y, np.exp(x), 1).threshold()
    bounded = Posterior(y, np.exp(x), 60, "guarded").threshold(0.1, 0.9)
    assert reg.threshold(0.1, 0.9, [0]) == reg.threshold(0.1, 0.9) == bounded
    with pytest.raises(ValueError, match="exceeds its bound in row 1"):
        reg.predict_interval([0, 0], context=[1, 5])


def test_the_context_of_a_ratio_defaults_to_x_untouched(rows):
    x, y = rows
    X = pd.DataFrame({"x": x, "note": "text"})
    reg = ConformalRegressor(lambda X: 0 * X.x, weighting=DensityRatio(lambda X: np.exp(X.x)))
    upper = reg.calibrate(X, y).predict_interval(X[:3])[:, 1]
    np.testing.assert_array_equal(upper, Posterior(y, np.exp(x), np.exp(x[:3])).threshold())


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1], "negative in row 1"), ([np.nan, 1], "missing in row 0"), ([0, 0], "all zero")],
)
def test_bad_ratios_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        calibrated(DensityRatio(np.asarray), np.ones(2), weights)


def test_a_heavy_test_point_is_infinite_alone(rows):
    reg = calibrated(DensityRatio(np.exp, bound=np.inf), rows[1], rows[0])
    with pytest.warns(CalibrationWarning, match="in 1 of 2 rows"):
        assert np.isinf(reg.threshold(0.1, 0.9, [1, 700])).tolist() == [False, True]


def test_a_fitted_ratio_finds_a_normal_shift(rng):
    source, target = rng.normal(size=20_000), rng.normal(1, size=5000)
    x = np.array([-1, 0, 1, 2])
    np.testing.assert_allclose(DensityRatio.fit(source, target).f(x), np.exp(x - 0.5), rtol=0.1)
    forest = RandomForestClassifier(20, min_samples_leaf=300, random_state=0)
    ratio = DensityRatio.fit(pd.DataFrame({"x": source}), pd.DataFrame({"x": target}), forest)
    np.testing.assert_allclose(ratio.f(pd.DataFrame({"x": x})), np.exp(x - 0.5), rtol=0.35)
    assert not hasattr(forest, "estimators_")


def test_decay_halves_weights_by_age(rows):
    y, days = rows[1], np.arange(600)
    expected = Posterior(y, 0.5 ** ((600 - days) / 100), 1, "guarded")
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(601), "D")
    for posterior in (
        calibrated(Decay(100), y, None).posterior(),
        calibrated(Decay(100), y[::-1], days[::-1]).posterior([600])[0],
        calibrated(Decay(timedelta(100)), y, dates[:-1]).posterior(dates[-1:])[0],
        calibrated(Decay(pd.Timedelta("100D")), y, dates[:-1].astype(str)).posterior(dates[-1:])[0],
    ):
        assert posterior.n_eff == pytest.approx(expected.n_eff)
        assert posterior.threshold(0.1, 0.9) == expected.threshold(0.1, 0.9)


def test_a_stale_calibration_gives_infinity(rows):
    reg = calibrated(Decay(100), rows[1], np.arange(600))
    with pytest.warns(CalibrationWarning):
        assert np.isinf(reg.threshold(context=[0, 600, 1e9])).tolist() == [False, False, True]


def test_times_must_suit_the_half_life():
    y, dates = np.ones(2), np.array(["2024-01-01", "NaT"], "datetime64[D]")
    for half_life, times, message in (
        (5, dates, "timedelta"),
        (timedelta(5), [1, 2], "must be a number"),
        (timedelta(5), dates, "no date in row 1"),
        (timedelta(5), None, "needs each row's date"),
    ):
        with pytest.raises(ValueError, match=message):
            calibrated(Decay(half_life), y, times)


def test_a_function_is_a_weighting(rows):
    (x, y), new = rows, np.array([0.5, 2.5])

    def triangle(x, calibration_x):
        return np.maximum(1 - abs(x[:, None] - calibration_x), 0)

    expected = Posterior(y, triangle(new, x), law="guarded").threshold(0.1, 0.9)
    reg = calibrated(triangle, y, x)
    np.testing.assert_array_equal(reg.threshold(0.1, 0.9, new), expected)
    with pytest.warns(CalibrationWarning):
        assert reg.threshold(context=[50]) == np.inf
    with pytest.raises(ValueError, match=r"shape \(600, 2\), not \(2, 600\)"):
        calibrated(lambda a, b: triangle(b, a), y, x).threshold(context=new)
