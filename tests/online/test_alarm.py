import itertools

import numpy as np
import pytest
from scipy import special, stats

from bqcp import CoverageLaw, CoverageMonitor, Posterior
from bqcp.online.alarm import ODDS_FACTORS, DriftAlarm, _peak

LAW = CoverageLaw(271, 30)


def unspent(t):
    return 1 / np.log(np.e + t / 100)


def wealth_after(hits, a, b):
    alarm = DriftAlarm(a, b, 1e-30)
    alarm.update(np.array(hits))
    return np.exp(alarm.log_growth + alarm.log_staked).mean()


def test_wealth_is_a_sum_of_likelihood_ratios_over_change_times_and_sizes(rng):
    hits, (a, b) = rng.random(60) < np.repeat([0.97, 0.6], 30), (18.5, 2.0)
    null = [min((a + hits[:t].sum()) / (a + b + t), a / (a + b)) for t in range(60)]
    total = 0
    for factor, start in itertools.product(ODDS_FACTORS, range(60)):
        fallen = special.expit(special.logit(null) - np.log(factor))
        ratios = stats.bernoulli.pmf(hits, fallen) / stats.bernoulli.pmf(hits, null)
        total += (unspent(start) - unspent(start + 1)) * ratios[start:].prod() / 5
    assert wealth_after(hits, a, b) == pytest.approx(total, rel=1e-10)


def test_over_all_streams_the_mean_wealth_is_at_most_the_stakes():
    a, b, steps = 4.0, 1.0, 9
    mean = sum(
        wealth_after(hits, a, b)
        * np.exp(special.betaln(a + sum(hits), b + steps - sum(hits)) - special.betaln(a, b))
        for hits in itertools.product([False, True], repeat=steps)
    )
    assert 0.5 < mean / (1 - unspent(steps)) <= 1


@pytest.mark.parametrize("false_alarm", [0.5, 0.05, 1e-4])
@pytest.mark.parametrize(("a", "b"), [(9, 1), (46, 5), (4501, 500), (2, 18), (30, 0.2)])
def test_the_bound_for_each_coverage_averages_to_at_most_false_alarm(a, b, false_alarm):
    logits = np.linspace(-30, 120, 300_001)
    density = np.exp(
        a * special.log_expit(logits) + b * special.log_expit(-logits) - special.betaln(a, b)
    )
    assert density.max() <= _peak(b, b / (a + b))
    height = DriftAlarm(a, b, false_alarm)._height
    bound = 1 / np.maximum(height * np.maximum.accumulate(density), 1)
    assert 0.7 * false_alarm < np.trapezoid(bound * density, logits) <= false_alarm


def test_evidence_is_the_wealth_over_the_boundary(rng):
    hits, alarm = rng.random(200) < 0.85, DriftAlarm(46, 5, 0.01)
    alarm.update(hits)
    a, b = 46 + hits.sum(), 5 + (~hits).sum()
    boundary = alarm._height * np.sqrt(a * b / (2 * np.pi * (a + b)))
    assert alarm.evidence == pytest.approx(wealth_after(hits, 46, 5) / boundary)


@pytest.mark.parametrize("values", [None, 40, 7])
@pytest.mark.parametrize("n", [50, 5000])
def test_false_alarms_over_fresh_calibration_sets(rng, n, values):
    runs, raised = 150, 0
    for scores in rng.random((runs, n)):
        post = Posterior(np.ceil(values * scores) / values if values else scores)
        monitor = CoverageMonitor(post.coverage(0.1), false_alarm=0.2, burst=1)
        raised += monitor.update(rng.random(3000) <= post.threshold(0.1)).drifted
    assert raised / runs <= 0.2  # no allowance: the true share is over 3 standard errors lower


@pytest.mark.parametrize("rates", [[1.0, 1.0], [0.999, 0.92], [0.87, 0.99], [0.999, 0.9]])
def test_no_alarm_for_high_or_rising_coverage(rng, rates):
    for _ in range(20):
        assert not CoverageMonitor(LAW).update(rng.random(10_000) < np.repeat(rates, 5000)).drifted


@pytest.mark.parametrize(("burst", "patience"), [(1, 1), (16, 2)])
@pytest.mark.parametrize(
    ("before", "after", "limit"),
    [(0.9, 700, 200), (0.9, 0, 200), (0.999, 5000, 200), (0.9, 30_000, 300)],
)
def test_a_fall_is_caught_early_and_late(rng, before, after, limit, burst, patience):
    limit *= patience
    caught = 0
    for _ in range(40):
        hits = rng.random(after + limit) < np.repeat([before, 0.75], [after, limit])
        alarms = CoverageMonitor(LAW, false_alarm=0.05, burst=burst).update(hits).alarms
        caught += any(at > after for at in alarms)
    assert caught > 20  # the median delay is within the limit, by over 2.5 standard errors


@pytest.mark.parametrize(("burst", "delay"), [(1, 10), (16, 200)])
def test_a_collapse_does_not_overflow_and_the_alarm_stays(burst, delay):
    monitor = CoverageMonitor(LAW, burst=burst).update(np.zeros(50_000, bool))
    assert 1 <= monitor.evidence < 25
    assert monitor.update(np.ones(50_000, bool)).drifted
    assert len(monitor.alarms) == 1
    assert monitor.alarms[0] < delay


def test_certain_laws():
    assert list(CoverageMonitor(CoverageLaw(9, 0)).update([1, 1, 0, 1]).alarms) == [3]
    assert not CoverageMonitor(CoverageLaw(0, 9)).update([0] * 100).drifted
