import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.base import clone

import bqcp
from tests.metric.samples import SAMPLES, calibrated, draw


@pytest.fixture
def model(rng):
    return calibrated("line", 100, rng)


@pytest.mark.parametrize(
    ("name", "score"),
    [*((name, "celr") for name in SAMPLES), ("sphere", "cps"), ("log_euclidean", "distance")],
)
def test_realized_coverage_follows_the_posterior(name, score, rng):
    """Over 40 fresh calibrations: the mean within 4 standard errors, and a KS test at 0.001."""
    model, realized = calibrated(name, 100, rng, score=score), []
    test_scores = model.conformity_scores(*draw(name, 1500, rng))
    for _ in range(40):
        model.calibrate(*draw(name, 19, rng))
        realized.append(np.mean(test_scores <= model.threshold(0.3)))
    law = model.posterior().coverage(0.3)
    error = np.sqrt(law.std() ** 2 / 40 + 0.3 * 0.7 / 1500)
    assert law.mean() == pytest.approx(0.7)
    assert abs(np.mean(realized) - law.mean()) < 4 * error
    assert stats.kstest(realized, law.cdf).pvalue > 0.001


def test_thresholds_are_the_conformal_ranks(rng):
    model, (x, Y) = calibrated("sphere", 200, rng), draw("sphere", 200, rng)
    model.calibrate(x, Y)
    ascending = np.sort(model.scores_)
    assert np.array_equal(model.contains(x, Y), model.scores_ <= ascending[181 - 1])
    assert np.array_equal(model.contains(x, Y, 0.1, 0.95), model.scores_ <= ascending[188 - 1])
    assert bqcp.simulate_coverage(model, trials=200, rng=0).consistent


def test_groups_are_calibrated_apart(rng):
    model = bqcp.MetricConformal("sphere", weighting=bqcp.Groups()).fit(*draw("sphere", 100, rng))
    (x, Y), groups = draw("sphere", 118, rng), np.arange(118) < 19
    inside = model.calibrate(x, Y, groups).contains(x, Y, context=groups)
    assert (inside[groups].sum(), inside[~groups].sum()) == (18, 90)
    assert np.array_equal(model.predict_set(x, Y, context=groups).diagonal(), inside)


def test_a_density_ratio_looks_at_x(rng):
    ratio = bqcp.DensityRatio(np.exp)
    model = bqcp.MetricConformal(weighting=ratio).fit(*draw("line", 100, rng))
    x, y = draw("line", 200, rng)
    frame = model.calibrate(x, y).predict_frame([0.5] * 30)
    posterior = bqcp.Posterior(model.scores_, weights=np.exp(x), test_weight=np.exp(0.5))
    assert frame.threshold[0] == posterior.threshold(0.1)


@pytest.mark.parametrize(("name", "whole"), [("line", np.inf), ("sphere", 4 * np.pi)])
def test_too_few_rows_give_the_whole_space(name, whole, rng):
    model = calibrated(name, 8, rng)
    with pytest.warns(bqcp.CalibrationWarning, match="9"):
        assert model.predict_set([0.0]).all()
    with pytest.warns(bqcp.CalibrationWarning, match="9"):
        assert model.set_size([0.0]) == pytest.approx([whole])


def test_the_frame_describes_the_sets(model):
    X = pd.DataFrame({"x": [-0.5, 0.5]}, index=["a", "b"])
    frame = model.predict_frame(X, [0.1, 0.2], confidence=0.9)
    assert frame.index.tolist() == ["a", "a", "b", "b"]
    assert np.array_equal(frame["size"], model.set_size(X, [0.1, 0.2], 0.9).ravel())
    assert np.array_equal(frame.prediction[::2], model.predict(X))
    ends = frame.intervals.iloc[3].ravel()
    assert model.candidate_radii([0.5], ends) == pytest.approx(frame.radius.iloc[3])


def test_the_frame_holds_whole_points(rng):
    model = calibrated("networks", 50, rng)
    assert np.array_equal(model.predict_frame([0, 1]).prediction[1], model.predict([1])[0])


@pytest.mark.parametrize("score", ["celr", "cps", "distance"])
@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_sets_scale_with_the_responses(score, scale, rng):
    (x, y), found = draw("line", 120, rng), []
    for each in (y, scale * y):
        model = bqcp.MetricConformal(score=score).fit(x[:60], each[:60])
        found.append(np.concatenate(model.calibrate(x[60:], each[60:]).predict_intervals(x[:3])))
    assert found[1] / scale == pytest.approx(found[0])


@pytest.mark.parametrize("score", ["celr", "cps", "distance"])
@pytest.mark.parametrize("value", [0, 1])
def test_constant_covariates_and_responses(score, value):
    model = bqcp.MetricConformal(score=score).fit(np.zeros((4, 2)), np.full(4, value))
    model.calibrate(np.zeros((20, 2)), np.full(20, value))
    assert model.predict_set([[0, 0]], [-1, value]).tolist() == [[False, True]]
    assert model.predict_intervals([[0, 0]])[0] == pytest.approx(np.full((1, 2), value))


@pytest.mark.parametrize("convert", [list, pd.Series, pl.Series, pd.DataFrame, np.float32])
def test_containers_are_read_by_position(convert, rng):
    x, y = np.float32(draw("line", 60, rng)).astype(float)
    scores = [
        bqcp.MetricConformal().fit(read(x), read(y)).conformity_scores(read(y), read(x))
        for read in (np.asarray, convert)
    ]
    assert np.array_equal(*scores)


def test_words_under_a_users_distance(rng):
    x = rng.random(120)
    words = ["a" * rng.poisson(1 + 12 * (each > 0.5)) for each in x]
    model = bqcp.MetricConformal(lambda a, b: abs(len(a) - len(b))).fit(x[:60], words[:60])
    sets = model.calibrate(x[60:], words[60:]).predict_set([0.1, 0.9], ["a", "a" * 13], alpha=0.2)
    assert sets.tolist() == [[True, False], [False, True]]
    assert isinstance(model.predict([0.9])[0], str)


def test_copies_give_the_same_sets(model, rng):
    for other in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert np.array_equal(other.predict_set([0.2]), model.predict_set([0.2]))
    refitted = clone(model).fit(model.training_.covariates, model.responses_)
    assert np.array_equal(refitted.candidate_scores([0.2]), model.candidate_scores([0.2]))


def test_changing_the_callers_arrays_changes_nothing(rng):
    x, y = draw("line", 50, rng)
    model = bqcp.MetricConformal().fit(x, y)
    before = model.candidate_scores([0.2])
    x[:] = y[:] = 0
    assert np.array_equal(model.candidate_scores([0.2]), before)


def test_memory_is_far_below_an_n_by_n_table(rng):
    n, model = 8000, bqcp.MetricConformal(smoother=bqcp.MetricForest(4))
    tracemalloc.start()
    model.fit(*draw("line", n, rng))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * n * n / 10


def test_calibrating_on_the_training_rows_warns(model):
    with pytest.warns(bqcp.CalibrationWarning, match="training rows"):
        model.calibrate(model.training_.covariates, model.responses_)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: clone(m).calibrate([0], [0]), "Call fit first"),
        (lambda m: clone(m).predict([0]), "Call fit first"),
        (lambda m: m.fit(range(9), range(9)).contains([0], [0]), "Call calibrate first"),
        (lambda m: m.fit([0, 1], [0, 1]), "fit needs 4"),
        (lambda m: m.fit(range(9), range(8)), "X has 9, Y has 8"),
        (lambda m: m.contains([0, np.nan], [0, 0]), "X is missing in row 1"),
        (lambda m: m.contains([[0, 1]], [0]), "fit saw 1 columns"),
        (lambda m: m.predict_set([0], [[0, 1]]), r"candidates holds points of shape \(2,\)"),
        (lambda m: m.predict_set([0], alpha=90), "fraction"),
        (lambda m: m.predict_set(np.zeros(10**5), np.zeros(10**5)), "limit"),
        (lambda m: m.set_size([0], grid=[0, 1]), "must be a Grid"),
        (lambda m: m.grid(10**10), "limit"),
        (lambda m: m.fit(range(4), np.eye(4)).grid(), "your own candidates"),
        (lambda m: m.fit(range(4), np.eye(4)).predict_intervals([0]), "predict_set"),
        (lambda m: m.set_params(score="aps").fit([0], [0]), "score must be"),
        (lambda m: m.set_params(mass=25).fit([0], [0]), "mass must lie"),
        (lambda m: m.set_params(smoother="forest").fit([0], [0]), "MetricForest"),
    ],
)
def test_mistakes_are_named(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)


def test_reordered_columns_are_matched_by_name(rng):
    X = pd.DataFrame(rng.random((20, 2)), columns=["a", "b"])
    model = bqcp.MetricConformal().fit(X, X.a)
    np.testing.assert_array_equal(model.predict(X[["b", "a"]]), model.predict(X))
