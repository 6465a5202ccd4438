import copy
import datetime as dt
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bqcp
from bqcp import CoverageLaw, CoverageMonitor, GroupMonitor, Posterior

LAW = CoverageLaw(271, 30)
FORMAT_1 = Path(__file__).with_name("monitor-format-1.bqcp")


def assert_same(one, other):
    np.testing.assert_equal(one.state(), other.state())


def falling(rng, n):
    return rng.random(n) < np.linspace(1, 0.4, n), rng.exponential(size=n)


def fixture_monitor(burst=1):
    monitor = CoverageMonitor(LAW, window=50, burst=burst).update(
        np.arange(100) % 2, np.arange(100)
    )
    return monitor.restart(CoverageLaw(46, 5, "at least"), "alarm").update(np.arange(30) % 4 > 0)


@given(
    st.lists(st.integers(1, 4999), unique=True, max_size=8),
    st.sampled_from([1, 7, 60, 9000]),
    st.sampled_from([1, 5, 16]),
)
def test_batches_change_nothing(cuts, window, burst):
    hits, sizes = falling(np.random.default_rng(window), 5000)
    hits[200:230] = False
    parts = CoverageMonitor(LAW, window, burst=burst)
    for rows in np.split(np.arange(5000), sorted(cuts)):
        parts.update(hits[rows], sizes[rows])
    assert parts.drifted
    assert_same(parts, CoverageMonitor(LAW, window, burst=burst).update(hits, sizes))


def test_single_outcomes_give_the_batch_to_the_last_bit(rng):
    (hits, sizes), single = falling(rng, 2500), CoverageMonitor(LAW, 20)
    for seen, (hit, size) in enumerate(zip(hits.tolist(), sizes.tolist(), strict=True), 1):
        assert single.update(hit, size).drifted == (
            bool(single.alarms) and single.alarms[0] <= seen
        )
    assert_same(single, CoverageMonitor(LAW, 20).update(hits, sizes))


def test_rolling_figures_are_those_of_pandas_and_scipy(rng):
    hits, sizes = falling(rng, 30_011)
    monitor = CoverageMonitor(LAW, 100).update(hits, sizes)
    history = monitor.history(0.9)
    rolling = pd.DataFrame({"coverage": hits, "mean_size": sizes}).rolling(100, 1).mean()
    np.testing.assert_allclose(history[rolling.columns], rolling.iloc[history.index - 1])
    assert 500 <= len(history) <= 1000
    assert history.index[-1] == monitor.seen == 30_011
    for seen, row in history.iloc[[0, -1]].iterrows():
        band = stats.betabinom.ppf([0.05, 0.95], min(seen, 100), 271, 30) / min(seen, 100)
        np.testing.assert_allclose(row[["lower", "upper"]], band)
    assert monitor.band(0.9) == tuple(band)
    assert monitor.gate(0.3, 0.9) == bqcp.coverage_gate(hits[-100:], 0.3, 0.9)


def test_missing_and_infinite_sizes_pass_out_of_the_window():
    monitor = CoverageMonitor(LAW, 3)
    assert np.isnan([monitor.coverage, monitor.mean_size]).all()
    assert monitor.gate() == "undecided"
    assert monitor.history().empty
    monitor.update(True).update([1, 1], [np.inf, 2]).update(False).update(True, 4)
    np.testing.assert_equal(monitor.history().mean_size.tolist(), [np.nan, *[np.inf] * 3, 3])


def test_memory_is_constant(rng):
    monitor = CoverageMonitor(LAW).update(rng.random(1_000_000) < 0.9)
    assert len(pickle.dumps(monitor)) < 50_000
    assert monitor._window.hits.base is None


def test_restart_records_and_rearms():
    monitor = fixture_monitor()
    assert not monitor.drifted
    assert list(monitor.update([0] * 20).alarms)[1] > 130
    assert [(at, why, law.a) for at, why, law in monitor.recalibrations] == [(100, "alarm", 46)]


def test_the_scaled_law_becomes_a_beta_with_its_moments(rng):
    law = Posterior(rng.random(200), rng.random(200), law="scaled").coverage(0.1)
    beta = CoverageMonitor(law).law
    assert (beta.mean(), beta.std()) == pytest.approx((law.mean(), law.std()))
    assert beta.kind == "approximate"


@pytest.mark.parametrize("burst", [1, 16])
def test_saved_and_copied_monitors_go_on_as_the_original(tmp_path, burst):
    monitor = fixture_monitor(burst)
    monitor.save(tmp_path / "m.bqcp")
    others = [CoverageMonitor.load(tmp_path / "m.bqcp"), pickle.loads(pickle.dumps(monitor))]
    others.append(copy.deepcopy(monitor))
    monitor.update([1, 0] * 50)
    for other in others:
        assert_same(other.update([1, 0] * 50), monitor)


def test_format_1_still_loads():
    old, new = CoverageMonitor.load(FORMAT_1), fixture_monitor()
    assert old.evidence == pytest.approx(new.evidence)
    assert old.update([0] * 20).alarms == new.update([0] * 20).alarms
    pd.testing.assert_frame_equal(old.history(), new.history())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2],), "hits is neither true nor false in row 1"),
        (([1, 0], [1, np.nan]), "sizes is missing in row 1"),
        (([1, 0], [1, -1]), "sizes is negative in row 1"),
        (([1, 0], 3), "hits has 2, sizes has 1"),
    ],
)
def test_a_bad_update_changes_nothing(arguments, message):
    monitor = fixture_monitor()
    with pytest.raises(ValueError, match=message):
        monitor.update(*arguments)
    assert_same(monitor, fixture_monitor())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Posterior(range(50)),), r"posterior\.coverage"),
        ((Posterior(range(50)).coverage([0.1, 0.2]),), "not a batch"),
        ((CoverageLaw(np.nan, 1),), "finite shapes"),
        ((LAW, 0), "window"),
        ((LAW, 500, 5), "fraction"),
    ],
)
def test_bad_settings(arguments, message):
    with pytest.raises(ValueError, match=message):
        CoverageMonitor(*arguments)


def test_each_group_has_its_own_law_outcomes_and_share_of_false_alarms(rng, tmp_path):
    post = Posterior.by_group(rng.random(400), ["a"] * 100 + [7] * 300)
    groups = rng.choice(np.array(["a", 7], object), 2000)
    hits, sizes = rng.random(2000) < np.where(groups == "a", 0.5, 0.9), rng.random(2000)
    monitors = GroupMonitor(post, 0.1, window=50, false_alarm=0.02)
    monitors.update(hits[0], groups[0], sizes[0]).save(tmp_path / "g.bqcp")
    monitors = GroupMonitor.load(tmp_path / "g.bqcp").update(hits[1:], groups[1:], sizes[1:])
    with pytest.raises(ValueError, match="unknown group in row 1"):
        monitors.update([1, 1], ["a", "b"])
    assert monitors.drifted
    assert monitors.drifted_groups == ["a"]
    for position, label in enumerate(post.labels):
        alone = CoverageMonitor(post[position].coverage(0.1), 50, 0.01)
        assert_same(monitors[label], alone.update(hits[groups == label], sizes[groups == label]))
    with pytest.raises(ValueError, match="by_group"):
        GroupMonitor(Posterior(range(50)))


def test_a_law_of_risk_is_refused():
    law = bqcp.RiskPosterior(bqcp.miscoverage_loss(range(100))).risk(90)
    with pytest.raises(ValueError, match="that of a risk"):
        bqcp.CoverageMonitor(law)


def test_an_empty_batch_changes_nothing():
    reg = bqcp.ConformalRegressor().calibrate([0] * 50, range(50))
    online = bqcp.OnlineConformal(reg)
    assert len(online.observe([], [])) == 0
    assert online.monitor.update([], []).seen == 0
    monitors = bqcp.GroupMonitor(bqcp.Posterior.by_group(range(50), ["a"] * 50))
    assert monitors.update([], [])["a"].seen == 0


def test_four_threads_lose_no_outcome(in_threads):
    monitor = CoverageMonitor(LAW, 50)
    monitors = GroupMonitor(Posterior.by_group(range(600), ["a", "b"] * 300), window=50)

    def work(_):
        for turn in range(200):
            monitor.update([True] * 7, [2.0] * 7)
            monitors.update([True] * 3, ["a", "b", "a"])
            assert (monitor.coverage, monitor.mean_size) == (1, 2)
            if turn % 20 == 0:
                assert pickle.loads(pickle.dumps(monitor)).seen % 7 == 0
                copied = copy.deepcopy(monitors)
                assert copied["a"].seen == 2 * copied["b"].seen

    in_threads(work)
    assert_same(monitor, CoverageMonitor(LAW, 50).update([True] * 5600, [2.0] * 5600))
    assert [one.seen for one in monitors.values()] == [1600, 800]


def test_groups_of_several_keys_and_dates_of_any_library():
    days = pd.to_datetime(["2025-01-01", "2025-01-02"] * 100)
    keys = pd.DataFrame({"shop": ["a"] * 200, "day": days})
    monitors = GroupMonitor(Posterior.by_group(range(200), keys))
    monitors.update([1, 0, 1], keys[:3]).update(True, ("a", dt.date(2025, 1, 2)))
    assert monitors["a", dt.date(2025, 1, 2)].coverage == 0.5
    assert ("b", dt.date(2025, 1, 2)) not in monitors


def test_shuffled_and_masked_arguments_are_refused():
    monitors = GroupMonitor(Posterior.by_group(range(600), [1, 2] * 300))
    hits, other = pd.Series([True, False]), pd.Series([1, 2])[::-1]
    for update in (monitors.update, monitors[1].update):
        with pytest.raises(bqcp.InputError, match="another order"):
            update(hits, other)
        with pytest.raises(bqcp.InputError, match="is missing in row 1"):
            update(hits, np.ma.array([1, 2], mask=[0, 1]))
        with pytest.raises(bqcp.InputError, match="hits is missing in row 1"):
            update(np.ma.array([True, True], mask=[0, 1]), [1, 2])
    assert monitors[1].seen == 0
