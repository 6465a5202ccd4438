import datetime as dt
import enum
import functools
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

import bqcp

RNG = np.random.default_rng(0)
N = 300
F, X = RNG.normal(size=N), RNG.random((N, 2))
Y = F + RNG.normal(size=N) * X[:, 0]
P = RNG.dirichlet([0.5] * 3, N)
CODES = (P.cumsum(axis=1) < RNG.random((N, 1))).sum(axis=1)
DAYS = pd.date_range("2025-01-01", periods=N)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.bqcp"


def assert_same(before, after, X, context=None):
    for confidence in (None, 0.8):
        frames = (one.predict_frame(X, 0.2, confidence, context) for one in (before, after))
        pd.testing.assert_frame_equal(*frames, check_exact=True)


@pytest.mark.parametrize(
    ("weighting", "context"),
    [
        (None, None),
        (bqcp.Groups(), np.array(["a", "b", "c"])[CODES]),
        (bqcp.Decay(200), None),
        (bqcp.Decay(dt.timedelta(days=900)), DAYS),
        (bqcp.Decay(np.timedelta64(900, "D")), DAYS),
        (bqcp.DensityRatio(np.asarray, bound=2), 1 + X[:, 0]),
        (bqcp.DensityRatio.fit(X, X + 0.02), X),
        (bqcp.GeoKernel(), X),
        (bqcp.GeoKernel(80, metric="haversine", randomized=True), X),
    ],
)
def test_a_loaded_regressor_gives_identical_results(path, weighting, context):
    saved = bqcp.ConformalRegressor(weighting=weighting, law="kish", random_state=None)
    saved.calibrate(F, Y, context).save(path)
    assert_same(saved, bqcp.load(path), F, context)


@pytest.mark.parametrize(
    "settings",
    [
        {"score": "lac", "allow_empty": True},
        {"score": bqcp.RAPS(0.2, k=1)},
        {"randomized": True, "allow_empty": True, "random_state": np.random.default_rng(1)},
        {"weighting": bqcp.ByClass(), "classes": range(3)},
    ],
)
def test_a_loaded_classifier_gives_identical_results(path, settings):
    saved = bqcp.ConformalClassifier(**settings).calibrate(P, CODES)
    saved.save(path)
    assert_same(saved, bqcp.load(path), P)


@pytest.mark.parametrize(("weighting", "context"), [(None, None), (bqcp.Groups(), CODES)])
def test_a_loaded_multilabel_predictor_gives_identical_results(path, weighting, context):
    true = np.random.default_rng(0).random(P.shape) < P
    saved = bqcp.ConformalMultilabel(classes=["a", "b", "c"], weighting=weighting)
    saved.calibrate(P, true, context).save(path)
    for confidence in (None, 0.9):
        expected = saved.predict_labels(P, 0.2, confidence, context)
        assert bqcp.load(path).predict_labels(P, 0.2, confidence, context) == expected


@pytest.mark.parametrize(
    "labels",
    [
        [1, "1", 2.5],
        ["007", "=1+1", "<b>é"],
        [b"a", True, 2**70],
        [dt.date(2025, 1, 1), pd.Timestamp("2025-01-02", tz="UTC"), Decimal("1.50")],
        [pd.Interval(0, 1), pd.Period("2025-03"), ("north", 2)],
    ],
)
def test_labels_keep_their_types(path, labels):
    classes = np.fromiter(labels, object)
    saved = bqcp.ConformalClassifier(classes=classes, weighting=bqcp.Groups())
    saved.calibrate(P, classes[CODES], classes[CODES[::-1]]).save(path)
    loaded = bqcp.load(path)
    assert [(type(one), one) for one in loaded.classes_] == [(type(one), one) for one in labels]
    assert_same(saved, loaded, P, classes[CODES])


def test_context_columns_are_still_matched_by_name(path):
    places = pd.DataFrame(X, columns=["lon", "lat"])
    bqcp.ConformalRegressor(weighting=bqcp.GeoKernel()).calibrate(F, Y, places).save(path)
    swapped, plain = (bqcp.load(path).threshold(context=one) for one in (places[["lat", "lon"]], X))
    np.testing.assert_array_equal(swapped, plain)


class Doubled:
    def __call__(self, predictions, y):
        return 2 * abs(y - predictions)

    def interval(self, predictions, threshold):
        return predictions - threshold / 2, predictions + threshold / 2


def window(x, calibration_x):
    return abs(x[:, None, 0] - calibration_x[:, 0]) < 0.4, 1.0


def tilt(x):
    return 1 + x[:, 0]


BY_CLASSIFIER = bqcp.DensityRatio.fit(X, X + 0.02, GaussianNB())


@pytest.mark.parametrize(
    ("weighting", "code"),
    [
        (bqcp.DensityRatio(tilt), {"ratio": tilt}),
        (BY_CLASSIFIER, {"ratio": BY_CLASSIFIER}),
        (window, {"weighting": window}),
    ],
)
def test_load_names_the_code_that_is_missing(path, weighting, code):
    code = code | {"model": LinearRegression().fit(X, Y), "score": Doubled()}
    saved = bqcp.ConformalRegressor(code["model"], code["score"], weighting).calibrate(X, Y, X)
    saved.save(path)
    assert_same(saved, bqcp.load(path, **code), X, X)
    for missing in code:
        with pytest.raises(ValueError, match=rf"Pass {missing}= \(it was \w+\) to load"):
            bqcp.load(path, **code | {missing: None})


def test_code_that_the_calibration_never_had_is_refused(path):
    bqcp.ConformalRegressor().calibrate(F, Y).save(path)
    with pytest.raises(ValueError, match="Leave out score="):
        bqcp.load(path, score=Doubled())


def test_a_calibration_on_predictions_takes_their_model(path):
    saved = bqcp.ConformalRegressor().calibrate(F, Y)
    saved.save(path)
    loaded = bqcp.load(path, functools.partial(np.multiply, 2))
    assert (loaded.predict_interval(F) == saved.predict_interval(2 * F)).all()


def test_what_cannot_be_saved_is_refused_and_the_old_file_stays(path):
    colours = np.array(list(enum.Enum("Colour", "red green blue")))
    by_colour = bqcp.ConformalRegressor(weighting=bqcp.Groups()).calibrate(F, Y, colours[CODES])
    path.write_text("old")
    for predictor, reason in [
        (bqcp.ConformalRegressor(), "not calibrated"),
        (by_colour, "a Colour is more than data"),
    ]:
        with pytest.raises(ValueError, match=reason):
            predictor.save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
