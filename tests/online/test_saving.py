import datetime as dt

import numpy as np
import pytest

import bqcp
from bqcp import ConformalClassifier, ConformalRegressor, OnlineConformal

DAYS = np.array([dt.date(2025, 1, day) for day in (1, 2, 3)])


def halve(x):
    return x / 2


def numbers(rng, n):
    return rng.normal(size=n), 2 * rng.normal(size=n), None


def grouped(rng, n):
    return *numbers(rng, n)[:2], [("shop", one) for one in rng.integers(2, size=n).tolist()]


def classes(rng, n):
    return rng.dirichlet([1] * 3, n), rng.choice(["a", "b", "c"], n), None


def labels(rng, n):
    return (p := rng.random((n, 4))), rng.random((n, 4)) < p, None


CASES = {
    "plain": (ConformalRegressor(halve), numbers),
    "decay": (ConformalRegressor(weighting=bqcp.Decay(100)), numbers),
    "groups": (ConformalRegressor(weighting=bqcp.Groups()), grouped),
    "randomized": (ConformalClassifier(classes=list("abc"), randomized=True), classes),
    "by class": (ConformalClassifier(classes=list("abc"), weighting=bqcp.ByClass()), classes),
    "risk": (bqcp.ConformalMultilabel(), labels),
}


@pytest.mark.parametrize("step", [0, 0.005, None])
@pytest.mark.parametrize("case", CASES)
def test_a_loaded_service_goes_on_as_the_saved_one(rng, tmp_path, case, step):
    predictor, draw = CASES[case]
    online = OnlineConformal(predictor.calibrate(*draw(rng, 200)), step=step, recalibrate=70)
    batches = [(draw(rng, 30), None if step == 0 else rng.choice(DAYS, 30)) for _ in range(9)]

    def serve(service, turns):
        for turn in turns:
            (X, _, context), series = batches[turn]
            yield service.predict(X, context, series=series)
            if turn >= 2:
                yield service.observe(30 * (turn - 2) + np.arange(30), batches[turn - 2][0][1])

    list(serve(online, range(5)))
    online.save(tmp_path / "first.bqcp")
    loaded = bqcp.load(tmp_path / "first.bqcp", predictor.model)
    assert (loaded.pending, loaded.levels) == (60, online.levels)
    np.testing.assert_equal(*(list(serve(one, range(5, 9))) for one in (loaded, online)))
    online.save(tmp_path / "first.bqcp")
    loaded.save(tmp_path / "second.bqcp")
    assert (tmp_path / "first.bqcp").read_bytes() == (tmp_path / "second.bqcp").read_bytes()


@pytest.mark.parametrize("served", [0, 150, 200])
def test_saving_before_any_row_and_while_an_alarm_waits(rng, tmp_path, served):
    reg = ConformalRegressor().calibrate(np.zeros(99), rng.normal(size=99))
    online, y = OnlineConformal(reg, recalibrate="alarm", max_pending=400), rng.normal(9, 1, 400)
    if served:
        online.observe(online.predict(np.zeros(served)).tickets, y[:served])
    online.save(tmp_path / "s.bqcp")
    loaded = bqcp.load(tmp_path / "s.bqcp")
    for one in (online, loaded):
        one.observe(one.predict(np.zeros(400)).tickets, y)
    assert len(online.monitor.recalibrations) == 1
    np.testing.assert_equal(loaded.monitor.state(), online.monitor.state())
    np.testing.assert_equal(loaded.predictor.scores_, online.predictor.scores_)


def test_code_is_asked_for_and_never_saved(rng, tmp_path):
    online = OnlineConformal(ConformalRegressor(halve).calibrate(*numbers(rng, 50)))
    online.save(tmp_path / "s.bqcp")
    with pytest.raises(ValueError, match="model="):
        bqcp.load(tmp_path / "s.bqcp")
    online.predict(np.zeros(1), series=[frozenset("a")])
    with pytest.raises(bqcp.InputError, match="more than data"):
        online.save(tmp_path / "s.bqcp")
    assert bqcp.load(tmp_path / "s.bqcp", halve).pending == 0
