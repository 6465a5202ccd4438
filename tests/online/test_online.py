import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bqcp
from bqcp import CalibrationWarning, ConformalClassifier, ConformalRegressor, OnlineConformal
from bqcp.online.pending import PendingRows

CLASSES = np.array(["cat", "dog", "fox", "owl"])


def regressor(n=99, **settings):
    return ConformalRegressor(**settings).calibrate(np.zeros(n), np.arange(1, n + 1))


def animals(rng, n, noise=0.0):
    p = rng.dirichlet([0.5] * 4, n)
    truth = (1 - noise) * p + noise / 4
    return p, CLASSES[(truth.cumsum(axis=1)[:, :-1] < rng.random((n, 1))).sum(axis=1)]


def serve(online, X, y, batch):
    parts = [slice(start, start + batch) for start in range(0, len(y), batch)]
    return np.concatenate([online.observe(online.predict(X[at]).tickets, y[at]) for at in parts])


def test_adaptation_is_the_textbook_recursion(rng):
    online, level = OnlineConformal(regressor(), step=0.0371), 0.1
    levels = []
    for y in rng.uniform(0, 130, 300):
        rank = math.ceil(100 * (1 - level) - 1e-9)
        threshold = rank if rank < 100 else np.inf
        ticket, interval = online.predict([0])
        assert interval.tolist() == [[-threshold, threshold]]
        assert online.observe(ticket[0], y) == [y <= threshold]
        levels.append(level := level + 0.0371 * (0.1 - (y > threshold)))
        assert online.level == pytest.approx(level)
    assert min(levels) < 0


@pytest.mark.parametrize("recalibrate", [None, 200])
@pytest.mark.parametrize(
    "scale", [np.repeat([1, 3], 2000), np.linspace(1, 3, 4000), np.linspace(1, 0.8, 4000)]
)
def test_long_run_coverage_of_intervals(rng, scale, recalibrate):
    reg = ConformalRegressor().calibrate(np.zeros(300), rng.normal(size=300))
    online = OnlineConformal(reg, step=0.01, recalibrate=recalibrate)
    hits = serve(online, np.zeros(4000), scale * rng.normal(size=4000), 20)
    assert abs(hits.mean() - 0.9) < 0.01


@pytest.mark.parametrize("weighting", [None, bqcp.ByClass(), bqcp.Decay(200)])
def test_long_run_coverage_of_sets(rng, weighting):
    clf = ConformalClassifier(classes=CLASSES, weighting=weighting).calibrate(*animals(rng, 400))
    stream = animals(rng, 4000, noise=0.7)
    assert serve(OnlineConformal(clf), *stream, 4000).mean() < 0.8
    assert abs(serve(OnlineConformal(clf, step=0.01), *stream, 20).mean() - 0.9) < 0.01


def test_the_bound_holds_when_every_finite_interval_misses():
    online, step, batch = OnlineConformal(regressor(), step=0.01, recalibrate=50), 0.01, 25
    hits = serve(online, np.zeros(3000), 1e3 + np.arange(3000), batch)
    seen = np.arange(1, 3001)
    assert ((~hits).cumsum() <= 0.1 * seen + 0.1 / step + batch).all()


def test_a_spell_of_sure_hits_is_not_stored_up():
    reg = ConformalRegressor().calibrate(np.zeros(100), np.maximum(np.arange(100) - 94, 0))
    online = OnlineConformal(reg, step=0.01)
    serve(online, np.zeros(2000), np.zeros(2000), 50)
    assert online.level == 0.1


def test_late_labels_are_judged_by_what_was_issued_and_do_not_accuse_the_new_calibration():
    online = OnlineConformal(regressor(), recalibrate=99)
    late, intervals = online.predict(np.zeros(50))
    intervals[:] = 1e9  # the caller's array is the caller's
    online.observe(online.predict(np.zeros(99)).tickets, 10 * np.arange(1, 100))
    assert online.predict([0]).predictions.tolist() == [[-900, 900]]
    assert online.observe(late[::-1], [500] * 49 + [90]).tolist() == [False] * 49 + [True]
    assert (online.monitor.seen, online.monitor.evidence, online.pending) == (149, 0, 1)


@pytest.mark.parametrize(
    ("weighting", "context"),
    [
        (None, None),
        (bqcp.Decay(60), None),
        (bqcp.Decay(60), np.arange(451.0)),
        (bqcp.Groups(), np.resize(["a", "bb"], 451)),
        (bqcp.GeoKernel(neighbors=60), np.random.default_rng(0).random((451, 2))),
    ],
)
def test_rolling_recalibration_is_calibration_on_the_latest_rows(rng, weighting, context):
    def rows(at):
        return X[at], y[at], None if context is None else context[at]

    X, y, calls = rng.normal(size=451), rng.normal(size=451), []
    reg = ConformalRegressor(lambda x: calls.append(1) or x / 2, weighting=weighting)
    first = reg.calibrate(*rows(slice(300))).scores_
    online = OnlineConformal(reg, recalibrate=150, calibration_size=200)
    tickets, order = online.predict(*rows(slice(300, 450))[::2]).tickets, rng.permutation(150)
    online.observe(tickets[order], y[300 + order])
    assert len(calls) == 2
    assert reg.scores_ is first
    new, _, where = rows(slice(450, None))
    expected = reg.calibrate(*rows(slice(250, 450))).predict_interval(new, context=where)
    np.testing.assert_array_equal(online.predictor.scores_, reg.scores_)
    np.testing.assert_array_equal(online.predict(new, where).predictions, expected)
    assert [event[:2] for event in online.monitor.recalibrations] == [(150, "schedule")]


@pytest.mark.parametrize("settings", [{"score": "lac"}, {"weighting": bqcp.ByClass()}])
def test_sets_recalibrate_too(rng, settings):
    clf, (p, y) = ConformalClassifier(classes=CLASSES, **settings), animals(rng, 300, 0.5)
    online = OnlineConformal(clf.calibrate(*animals(rng, 300)), confidence=0.9)
    serve(online, p, y, 70)
    expected = clf.calibrate(p, y).predict_set(p, confidence=0.9)
    np.testing.assert_array_equal(online.recalibrate().predict(p).predictions, expected)


def test_after_an_alarm_only_later_rows_calibrate(rng):
    online, y = OnlineConformal(regressor(), recalibrate="alarm"), rng.uniform(0, 300, 600)
    serve(online, np.zeros(600), y, 37)
    (alarm,), (event,) = online.monitor.alarms, online.monitor.recalibrations
    assert event[:2] == (alarm + 99, "alarm")
    np.testing.assert_array_equal(online.predictor.scores_, y[alarm : alarm + 99])
    assert not online.monitor.drifted


@pytest.mark.parametrize("settings", [{"recalibrate": "alarm"}, {"recalibrate": 40, "step": 0.002}])
def test_a_batch_of_labels_equals_single_labels(rng, settings):
    batch = OnlineConformal(regressor(), calibration_size=30, **settings)
    tickets = rng.permutation(batch.predict(np.zeros(490)).tickets)
    single, y = pickle.loads(pickle.dumps(batch)), rng.uniform(0, 400, 490)
    hits = [single.observe(*row)[0] for row in zip(tickets, y, strict=True)]
    assert batch.observe(tickets, y).tolist() == hits
    assert batch.monitor.recalibrations
    assert batch.level == single.level
    np.testing.assert_equal(batch.monitor.state(), single.monitor.state())
    np.testing.assert_equal(batch.predictor.scores_, single.predictor.scores_)


def test_a_density_ratio_adapts_but_does_not_recalibrate(rng):
    x = rng.normal(size=300)
    reg = ConformalRegressor(weighting=bqcp.DensityRatio(lambda x: np.exp(x / 4))).calibrate(
        x, 2 * x
    )
    online = OnlineConformal(reg, step=0.01)
    np.testing.assert_array_equal(online.predict(x).predictions, reg.predict_interval(x))
    assert abs(serve(online, np.tile(x, 10), np.tile(3 * x, 10), 20).mean() - 0.9) < 0.01
    with pytest.raises(ValueError, match="with_weighting"):
        online.recalibrate()


@given(st.integers(1, 20), st.lists(st.tuples(st.integers(1, 20), st.integers(1, 4)), max_size=12))
def test_pending_rows_act_as_a_dict_with_an_age_limit(limit, actions):
    pending, model = PendingRows(limit), {}
    for count, every in actions:
        texts = np.array(["x" * (pending.issued + row) for row in range(min(count, limit))])
        model |= dict(zip(pending.add({"text": texts}).tolist(), texts, strict=True))
        model = {key: text for key, text in model.items() if key >= pending.issued - limit}
        assert np.flatnonzero(pending.holds(np.arange(300))).tolist() == list(model)
        some = np.array(list(model))[::every]
        assert pending.look_up(some)["text"].tolist() == [model.pop(key) for key in some]
        pending.release(some)
        assert pending.waiting == len(model)


def test_old_predictions_expire_with_one_warning():
    online = OnlineConformal(regressor(), max_pending=10)
    online.predict(np.zeros(10))
    with pytest.warns(CalibrationWarning, match="max_pending=10"):
        online.predict(np.zeros(3))
    online.predict([0])
    assert (online.pending, online.expired) == (10, 4)
    assert online.is_pending([-1, 3, 4, 13, 14]).tolist() == [False, False, True, True, False]
    with pytest.raises(ValueError, match="X has 11 rows"):
        online.predict(np.zeros(11))


def test_a_step_too_large_for_the_delay_is_warned_of():
    with pytest.warns(CalibrationWarning, match="swing"):
        serve(OnlineConformal(regressor(), step=0.01), np.zeros(500), np.ones(500), 500)


@pytest.mark.parametrize(
    ("tickets", "y", "message"),
    [
        ([1, 0], [1, 1], "not pending in row 1"),
        ([1, 9], [1, 1], "not pending in row 1"),
        ([1, 2, 1], [1, 1, 1], "repeat in row 2"),
        ([1, 2], [1, np.nan], "y is missing in row 1"),
        ([1, 2], [1], "tickets has 2, y has 1"),
        ([1.5], [1], "whole numbers"),
    ],
)
def test_a_bad_label_changes_nothing(tickets, y, message):
    online = OnlineConformal(regressor(), step=0.01)
    online.observe(online.predict(np.zeros(3)).tickets[0], 1)
    before = copy.deepcopy(online)
    with pytest.raises(ValueError, match=message):
        online.observe(tickets, y)
    assert (online.level, online.pending, online.monitor.seen) == (before.level, 2, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"step": -0.1}, "step"),
        ({"step": 0.01, "confidence": 0.9}, "one of them"),
        ({"step": 0.01, "recalibrate": "alarm"}, "hides drift"),
        ({"recalibrate": "often"}, "recalibrate"),
        ({"recalibrate": True}, "recalibrate"),
        ({"recalibrate": 10, "calibration_size": 8}, "needs 9"),
        ({"predictor": ConformalRegressor()}, "not calibrated"),
        ({"predictor": bqcp.Posterior([1])}, "must be a calibrated predictor"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        OnlineConformal(**{"predictor": regressor()} | settings)


@pytest.mark.parametrize("step", [0, "auto"])
def test_four_threads_get_distinct_tickets_and_exact_counts(in_threads, step):
    online = OnlineConformal(regressor(), step=step, recalibrate=100)

    def work(thread):
        tickets = []
        for turn in range(100):
            issued = online.predict(np.full(5, 1e6 * thread), series=thread if step else None)
            y = 1e6 * thread + np.arange(turn, turn + 5) * 37 % 100
            assert (online.observe(issued.tickets, y) == bqcp.covered(y, issued.predictions)).all()
            tickets += issued.tickets.tolist()
            if turn % 25 == 0:
                copied = pickle.loads(pickle.dumps(online))
                assert copied.predict([0]).tickets[0] == copied.monitor.seen + copied.pending - 1
        return tickets

    assert sorted(np.concatenate(in_threads(work))) == list(range(2000))
    assert (online.pending, online.monitor.seen) == (0, 2000)
    assert len(online.monitor.recalibrations) == 20


def test_an_adapting_monitor_expects_the_spread_of_the_effective_size(rng):
    weights = np.append(0.5 ** (np.arange(500) / 20), 0.5 ** (-1 / 20))
    law = OnlineConformal(regressor(500, weighting=bqcp.Decay(20)), step=0.01).monitor.law
    size = weights.sum() ** 2 / (weights**2).sum()
    assert (law.a, law.b) == pytest.approx((0.9 * size, 0.1 * size))

    x = np.repeat([1.0, 9.0], [450, 50])
    reg = ConformalRegressor(weighting=bqcp.DensityRatio(abs)).calibrate(x, rng.normal(size=500))
    law = OnlineConformal(reg, step=0.01).monitor.law
    assert law.a + law.b == pytest.approx(900**2 / 4500, rel=0.01)


def test_labels_in_another_order_than_their_tickets_are_refused():
    online = OnlineConformal(regressor())
    tickets = pd.Series(online.predict([0, 0]).tickets)
    with pytest.raises(bqcp.InputError, match="another order"):
        online.observe(tickets, pd.Series([1, 500])[::-1])
