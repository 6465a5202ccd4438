"""Sets that are centred on a user's model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import bqcp
from bqcp.metric.spaces import as_space
from tests.metric.samples import SAMPLES, calibrated, draw


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "custom"])
def test_carrying_keeps_distances_and_takes_start_to_end(name, rng):
    space = as_space(SAMPLES[name][0])
    points, end = np.split(space.encode(draw(name, 6, rng)[1], "Y"), [5])
    carried = space.carry(points, points[:1], end)
    assert carried[:1] == pytest.approx(end)
    assert space.between(carried, carried) == pytest.approx(space.between(points, points))


def test_on_the_sphere_carrying_is_the_turn_along_the_great_circle():
    x, y, z = np.eye(3)[:, None]
    assert bqcp.Sphere().carry(np.eye(3), x, y) == pytest.approx(np.concatenate([y, -x, z]))
    assert bqcp.Sphere().carry(x, x, -x) == pytest.approx(-x)


def test_the_distance_score_is_split_conformal_around_the_model(rng):
    x, y = draw("line", 200, rng)
    model = bqcp.MetricConformal(score="distance", model=np.sin).fit(x[:50], y[:50])
    found = model.calibrate(x[50:], y[50:]).predict_intervals(x[:4])
    expected = bqcp.ConformalRegressor(np.sin).calibrate(x[50:], y[50:]).predict_interval(x[:4])
    assert np.concatenate(found) == pytest.approx(expected)
    assert np.array_equal(model.predict(x), np.sin(x))


@pytest.mark.parametrize("score", ["celr", "cps"])
def test_sets_follow_a_steep_mean_and_keep_the_shape_of_the_errors(score, rng):
    x = rng.random(1500)
    y = 100 * x + rng.normal(rng.choice([-1, 1], 1500), 0.1)
    model = bqcp.MetricConformal(score=score, model=lambda x: 100 * np.asarray(x))
    model.fit(x[:500], y[:500]).calibrate(x[500:1000], y[500:1000])
    expected = 70 + np.array([[-1.16, -0.84], [0.84, 1.16]])
    assert model.predict_intervals([0.7])[0] == pytest.approx(expected, abs=0.1)
    assert model.contains(x[1000:], y[1000:]).mean() == pytest.approx(0.9, abs=0.06)  # 3 s.e.


def test_around_the_true_mean_directions_get_nearly_the_smallest_cap(rng):
    def mean(x):
        return np.column_stack([np.cos(3 * x.sum(axis=1)), np.sin(3 * x.sum(axis=1)), 0 * x[:, 0]])

    X = rng.random((1000, 4))
    Y = mean(X) + rng.normal(0, 0.1, (1000, 3))
    Y /= np.linalg.norm(Y, axis=1, keepdims=True)
    model = bqcp.MetricConformal("sphere", model=mean).fit(X[:500], Y[:500])
    areas = model.calibrate(X[500:], Y[500:]).set_size(X[:10])
    assert areas.mean() == pytest.approx(2 * np.pi * np.log(10) * 0.1**2, rel=0.2)


@pytest.mark.parametrize("model", [None, np.sin])
def test_frames_and_reports_describe_the_same_sets(model, rng):
    predictor, (x, y) = calibrated("line", 100, rng, model=model), draw("line", 30, rng)
    frame = predictor.predict_frame(x)
    assert np.array_equal(frame.prediction, predictor.predict(x))
    assert np.array_equal(frame["size"], predictor.set_size(x))
    assert f"{predictor.contains(x, y).mean():.1%}" in str(predictor.report(x, y))


@pytest.mark.parametrize(
    "name", ["sphere", "compositions", "quantiles", "networks", "log_cholesky"]
)
def test_a_regression_on_the_entries_predicts_points(name, rng):
    x, Y = draw(name, 60, rng)
    regression = KNeighborsRegressor().fit(x[:, None], Y.reshape(60, -1))
    model = bqcp.MetricConformal(SAMPLES[name][0], model=regression).fit(x[:, None], Y)
    points, raw = model.predict([[0.5]]), regression.predict([[0.5]]).ravel()
    assert points.shape == (1, *Y.shape[1:])
    assert points.ravel() == pytest.approx(raw / (np.linalg.norm(raw) if name == "sphere" else 1))


def test_pending_sets_are_judged_by_the_prediction_that_was_issued(rng):
    predictor, (x, y) = calibrated("line", 100, rng, model=np.sin), draw("line", 30, rng)
    online = bqcp.OnlineConformal(predictor)
    assert np.array_equal(online.observe(online.predict(x).tickets, y), predictor.contains(x, y))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_pipeline_reads_text_and_gaps_while_numbers_steer_the_sets(frame, rng):
    if frame is not pd.DataFrame:
        pytest.importorskip("sklearn", "1.8")  # older ones cannot name a column of today's Polars
    shop, noise = rng.choice(["a", "b"], 800), rng.choice([0.1, 1], 800)
    y = rng.normal(5 * (shop == "a"), noise)
    X = frame({"shop": shop, "noise": noise, "gaps": rng.choice([np.nan, 1, 2], 800)})
    encoder = make_column_transformer((OneHotEncoder(), ["shop"]))
    pipeline = make_pipeline(encoder, LinearRegression()).fit(X[:400], y[:400])
    model = bqcp.MetricConformal(model=pipeline).fit(X[:400], y[:400]).calibrate(X[400:], y[400:])
    new = frame({"gaps": [np.nan, 1.0], "noise": [0.1, 1.0], "shop": ["a", "b"]})
    assert model.set_size(new) == pytest.approx([0.33, 3.3], rel=0.3)
    with pytest.raises(bqcp.InputError, match=r"no numbers in the columns \['gaps'\]"):
        model.predict(new[["shop", "noise"]])


def test_without_numbers_in_x_the_prediction_steers_the_sets(rng):
    lengths = rng.choice([1, 10], 800)
    texts, y = ["a" * each for each in lengths], rng.normal(lengths, lengths / 10)
    model = bqcp.MetricConformal(model=lambda texts: [len(each) for each in texts])
    model.fit(texts[:400], y[:400]).calibrate(texts[400:], y[400:])
    assert model.set_size(["a", "a" * 10]) == pytest.approx([0.33, 3.3], rel=0.3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "forest"}, "function or a fitted object"),
        ({"model": lambda x: x[:3]}, "numbers of rows differ"),
        ({"model": lambda x: np.c_[x, x]}, r"model's output holds points of shape \(2,\)"),
        ({"model": lambda x: x * np.nan}, "model's output is missing in row 0"),
        ({"model": np.sin, "space": lambda a, b: abs(a - b)}, 'Use score="distance"'),
    ],
)
def test_mistakes_are_named(settings, message, rng):
    with pytest.raises(bqcp.InputError, match=message):
        bqcp.MetricConformal(**settings).fit(*draw("line", 20, rng))
