import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import bqcp
from bqcp import CalibrationWarning, ConformalClassifier, ConformalRegressor, OnlineConformal


def regressor(rng, n=300, **settings):
    return ConformalRegressor(**settings).calibrate(np.zeros(n), rng.normal(size=n))


def serve(online, X, Y, lag=1, **keywords):
    """The predictions for a table of (times, rows), whose labels come `lag` times later."""
    issued = []
    for now, x in enumerate(X):
        if now >= lag:
            online.observe(issued[now - lag].tickets, Y[now - lag])
        issued.append(online.predict(x, **keywords))
    return np.array([one.predictions for one in issued])


def inside(Y, intervals):
    return (intervals[..., 0] <= Y) & (intervals[..., 1] >= Y)


def test_it_starts_at_the_predictors_own_threshold_and_moves_the_log_odds(rng):
    online = OnlineConformal(reg := regressor(rng), step="auto")
    tickets, intervals = online.predict([0])
    np.testing.assert_array_equal(intervals, reg.predict_interval([0]))
    online.observe(tickets, [9])
    assert online.level == pytest.approx(special.expit(special.logit(0.1) - 0.9))
    lower, upper = reg.threshold([1 / 19, 1 / 37])  # at twice and four times the odds
    assert lower < online.predict([0]).predictions[0, 1] < upper


@pytest.mark.parametrize("scale", [0.1, 1, 3, 1000])
@pytest.mark.parametrize(("batch", "lag"), [(5, 1), (20, 3)])
def test_any_change_of_scale_is_followed_with_finite_intervals(rng, scale, batch, lag):
    Y = scale * rng.normal(size=(4000 // batch, batch))
    intervals = serve(OnlineConformal(regressor(rng), step="auto"), 0 * Y, Y, lag)
    assert np.isfinite(intervals).all()
    assert inside(Y, intervals)[len(Y) // 2 :].mean() == pytest.approx(0.9, abs=0.02)


def test_the_unit_of_the_scores_changes_nothing(rng):
    calibration, Y, served = rng.normal(size=99), 5 * rng.normal(size=(60, 5)), []
    for unit in (1e-12, 1e12):
        reg = ConformalRegressor().calibrate(np.zeros(99), unit * calibration)
        served.append(serve(OnlineConformal(reg, step="auto"), 0 * Y, unit * Y) / unit)
    np.testing.assert_allclose(*served)


@pytest.mark.parametrize("step", [None, 0.02])
@pytest.mark.parametrize("grouped", [False, True])
def test_each_series_is_served_as_if_it_were_alone(rng, step, grouped):
    keys = pd.DataFrame({"shop": ["a", "a", "b"], "horizon": [1, 2, 1]})
    reg = ConformalRegressor(weighting=bqcp.Groups() if grouped else None)
    context = np.array([1, 2, 1]) if grouped else None
    reg.calibrate(np.zeros(300), rng.normal(size=300), np.tile(context, 100) if grouped else None)
    Y, online = rng.normal(size=(80, 3)) * [0.3, 1, 4], OnlineConformal(reg, step=step)
    together = serve(online, 0 * Y, Y, lag=2, series=keys, context=context)
    for column, key in enumerate([("a", 1), ("a", 2), ("b", 1)]):
        alone, y = OnlineConformal(reg, step=step or "auto"), Y[:, [column]]
        served = serve(alone, 0 * y, y, lag=2, context=context[[column]] if grouped else None)
        np.testing.assert_allclose(together[:, column], served[:, 0])
        assert online.levels[key] == alone.level
    assert (online.level, online.monitor.law.kind) == (0.1, "approximate")


@pytest.mark.parametrize("weighting", [None, bqcp.ByClass()])
def test_sets_by_series(rng, weighting):
    p = rng.dirichlet([0.5] * 4, (600, 2))
    truth = np.stack([p[:, 0], 0.3 * p[:, 1] + 0.7 / 4], axis=1)
    Y = (truth.cumsum(axis=-1)[..., :-1] < rng.random((600, 2, 1))).sum(axis=-1)
    clf = ConformalClassifier(weighting=weighting).calibrate(p[:200, 0], Y[:200, 0])
    sets = serve(OnlineConformal(clf), p[200:], Y[200:], series=["calm", "noisy"])
    hits = np.take_along_axis(sets, Y[200:, :, None], axis=-1)
    assert hits.mean(axis=0).ravel() == pytest.approx([0.9, 0.9], abs=0.03)


def test_an_unseen_group_stays_infinite_and_is_named(rng):
    reg = ConformalRegressor(weighting=bqcp.Groups()).calibrate([0] * 50, range(50), ["a"] * 50)
    with pytest.warns(CalibrationWarning, match="'b'"):
        intervals = OnlineConformal(reg).predict([0, 0], ["a", "b"], series="one").predictions
    assert intervals[:, 1].tolist() == [45, np.inf]


def test_a_batch_of_labels_equals_single_labels(rng):
    batch, single = (OnlineConformal(regressor(np.random.default_rng(0))) for _ in range(2))
    for _ in range(3):
        series, y, order = rng.integers(3, size=40), 2 * rng.normal(size=40), rng.permutation(40)
        batch.observe(batch.predict(0 * y, series=series).tickets[order], y)
        for row in zip(single.predict(0 * y, series=series).tickets[order], y, strict=True):
            single.observe(*row)
    assert batch.levels == single.levels


@pytest.mark.parametrize(
    ("settings", "series", "message"),
    [
        ({"step": 0}, "a", "no series gets a level"),
        ({"confidence": 0.9}, "a", "undoes the margin"),
        ({"recalibrate": "alarm"}, "a", "hides drift"),
        ({}, ["a"], "series has 1"),
        ({}, ["a", None], "series is missing in row 1"),
        ({}, pd.Series(["a", "b"])[::-1], "another order"),
    ],
)
def test_bad_series_change_nothing(rng, settings, series, message):
    online = OnlineConformal(regressor(rng), **settings)
    with pytest.raises(bqcp.InputError, match=message):
        online.predict(pd.Series([0, 0]), series=series)
    assert (online.pending, online.levels, online.monitor.law.kind) == (0, {}, "exact")


@pytest.mark.skipif("BQCP_DATA" not in os.environ, reason="needs the M4 hourly series")
@pytest.mark.parametrize("by_series", [False, True])
def test_the_m4_hourly_panel_a_day_ahead(by_series):
    table = pd.read_csv(Path(os.environ["BQCP_DATA"], "Hourly-train.csv"), index_col=0)
    Y = table.to_numpy()[:, :700].T
    errors = (Y[24:] - Y[:-24]) / abs(Y[24:192] - Y[:168]).mean(axis=0)
    hours = bqcp.Serial(np.repeat(range(168), 414))
    reg = ConformalRegressor().calibrate(np.zeros(168 * 414), errors[168:336].ravel(), units=hours)
    online, new = OnlineConformal(reg, step="auto"), errors[360:]
    intervals = serve(online, 0 * new, new, 24, series=table.index if by_series else None)
    assert np.isfinite(intervals).all()
    assert inside(new, intervals).mean() == pytest.approx(0.9, abs=0.01)
