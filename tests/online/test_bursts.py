import numpy as np
import pytest
from scipy import signal

from bqcp import (
    ConformalRegressor,
    CoverageLaw,
    CoverageMonitor,
    OnlineConformal,
    Posterior,
    Serial,
)
from bqcp.online.bursts import BlockCutter

LAW = CoverageLaw(901, 100)


def autoregressive(rng, n, memory=0.95):
    return signal.lfilter([1], [1, -memory], rng.normal(size=n + 200))[200:]


def in_units(rng, n, size=20, share=0.8):
    shared = np.repeat(rng.normal(size=n // size), size)
    return np.sqrt(share) * shared + np.sqrt(1 - share) * rng.normal(size=n)


def overlapping(rng, n):
    return np.convolve(rng.normal(size=n + 23), np.ones(24), "valid")


def false_alarms(rng, errors, runs, **settings):
    raised = 0
    for _ in range(runs):
        scores = abs(errors(rng, 7000))
        post = Posterior(scores[:1000])
        monitor = CoverageMonitor(post.coverage(0.1), false_alarm=0.05, **settings)
        raised += monitor.update(scores[1000:] <= post.threshold(0.1)).drifted
    return raised / runs


@pytest.mark.parametrize("errors", [autoregressive, in_units, overlapping])
def test_bursts_do_not_raise_the_default_alarm(rng, errors):
    assert false_alarms(rng, errors, 150) <= 0.05  # the true share is 3 standard errors lower
    assert false_alarms(rng, errors, 20, burst=1) > 0.8


def test_a_panels_shared_shock_needs_the_rows_of_one_time(rng):
    def panel(rng, n):
        return in_units(rng, n, size=200, share=0.2)

    assert false_alarms(rng, panel, 150, burst=200) <= 0.05


def test_a_fall_is_caught_among_bursts(rng):
    caught = 0
    for _ in range(20):
        errors = in_units(rng, 8000) * np.repeat([1, 2], [3000, 5000])
        alarms = CoverageMonitor(LAW).update(abs(errors) < 1.645).alarms
        caught += bool(alarms) and alarms[0] > 3000
    assert caught >= 18


def test_the_design_effect_of_copies_is_their_number(rng):
    cutter = BlockCutter(16)
    blocks = cutter.cut(missed := np.repeat(rng.random(100_000) < 0.1, 8), 0.1)
    assert cutter.design_effect == pytest.approx(8, rel=0.2)
    np.testing.assert_array_equal(blocks.ends, blocks.sizes.cumsum())
    np.testing.assert_array_equal(blocks.misses.cumsum(), missed.cumsum()[blocks.ends - 1])


def test_a_lasting_fall_does_not_pass_for_a_burst(rng):
    cutter = BlockCutter(16)
    cutter.cut(rng.random(6000) < np.repeat([0.1, 0.6], 3000), 0.1)
    assert (cutter.design_effect, cutter.block_bins) == (1, 1)


def test_bursts_are_remembered_after_a_restart_but_a_fall_is_not(rng):
    monitor = CoverageMonitor(LAW).update(np.repeat(rng.random(500) < 0.9, 10)[:-3])
    assert monitor.restart(LAW).burst > 60
    assert monitor.update(np.zeros(9000, bool)).drifted
    assert monitor.restart(LAW).update(np.ones(900, bool)).burst == 16


def test_outcomes_before_a_restart_do_not_count_against_the_new_law():
    after = [CoverageMonitor(LAW).update([hit] * 15).restart(LAW) for hit in (True, False)]
    assert len({monitor.update([1, 1, 0] * 20).evidence for monitor in after}) == 1


def test_the_band_and_the_gate_widen_with_bursts(rng):
    inside = 0
    for _ in range(200):
        monitor = CoverageMonitor(LAW).update(np.repeat(rng.random(600) < LAW.rvs(rng=rng), 5))
        lower, upper = monitor.band(0.9)
        inside += lower <= monitor.coverage <= upper
    assert inside / 200 > 0.9 - 2 * 0.021  # standard errors; a binomial band holds 65%
    assert monitor.gate().design_effect > 2


def test_a_service_takes_the_length_of_bursts_from_its_calibration(rng):
    raised, times = 0, Serial(np.repeat(range(40), 100))
    for _ in range(60):
        errors = in_units(rng, 14_000, size=100, share=0.3)
        reg = ConformalRegressor().calibrate(np.zeros(4000), errors[:4000], units=times)
        online = OnlineConformal(reg, false_alarm=0.05)
        online.observe(online.predict(np.zeros(10_000)).tickets, errors[4000:])
        raised += online.monitor.drifted
    assert raised / 60 <= 0.05 + 2 * 0.028  # standard errors
    assert OnlineConformal(reg).monitor.burst >= 100
    assert OnlineConformal(reg, burst=1).monitor.burst == 1
