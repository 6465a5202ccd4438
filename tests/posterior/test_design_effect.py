import datetime as dt
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from bqcp import InputError, Posterior, Serial, design_effect


def misses(values):
    return values > np.quantile(values, 0.9)


def autoregressive(rng, correlation, size):
    return lfilter([1], [1, -correlation], rng.normal(size=size))


def test_copies_count_as_one_row():
    hits = np.random.default_rng(0).random(500) < 0.9
    assert design_effect(np.repeat(hits, 7), np.repeat(range(500), 7)) == pytest.approx(7)


def test_units_give_the_textbook_design_effect():
    rng = np.random.default_rng(0)
    units = np.repeat(np.arange(20_000), 10)
    values = rng.normal(size=20_000)[units] + rng.normal(size=len(units))
    # The estimate's standard error is 1%.
    assert design_effect(values, units) == pytest.approx(1 + 9 * 0.5, rel=0.04)


@pytest.mark.parametrize("correlation", [0.5, 0.9])
def test_a_series_is_more_cautious_than_arviz(correlation):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import arviz

    rng, ratios = np.random.default_rng(0), []
    for _ in range(20):
        missed = misses(autoregressive(rng, correlation, 20_000)).astype(float)
        theirs = len(missed) / arviz.ess(missed[None], method="mean")
        ratios.append(design_effect(missed, Serial()) / theirs)
    assert 0.95 < np.median(ratios) < 1.5


def test_only_the_order_of_times_counts():
    rng = np.random.default_rng(0)
    missed, shuffled = misses(autoregressive(rng, 0.9, 1000)), rng.permutation(1000)
    expected = design_effect(missed, Serial())
    days = pd.date_range("2020-01-01", periods=1000)
    dates = [dt.date(2020, 1, 1) + dt.timedelta(day) for day in range(1000)]
    assert expected > 3
    for times in (np.arange(1000) ** 2.0, days, days.tz_localize("UTC"), days.astype(str), dates):
        found = design_effect(missed[shuffled], Serial(pd.Series(times).iloc[shuffled]))
        assert found == pytest.approx(expected)


def test_row_order_is_tested_unless_independence_is_stated():
    missed = misses(autoregressive(np.random.default_rng(0), 0.9, 2000))
    assert design_effect(missed) == pytest.approx(design_effect(missed, Serial()))
    assert design_effect(missed, "independent") == design_effect(np.sort(missed)) == 1


def test_independent_rows_are_rarely_taken_for_a_series():
    rng = np.random.default_rng(0)
    assert sum(design_effect(rng.random(500) < 0.9) > 1 for _ in range(1000)) <= 8


@pytest.mark.parametrize(
    ("units", "message"),
    [
        ("patient", "not its name"),
        (Serial, "must be a label for each row"),
        ([1, 2], "rows"),
        ([1, None, 2], "missing"),
        (Serial([1.0, np.nan, 2.0]), "times"),
        (Serial(["2020-01-01", "soon", "2020-01-03"]), "has no date"),
    ],
)
def test_bad_units_are_named(units, message):
    with pytest.raises(InputError, match=message):
        design_effect([1, 0, 1], units)


def test_likeness_that_only_fades_is_no_period(rng):
    overlapping = np.convolve(rng.normal(size=16_000), np.ones(3), "valid")
    subjects = rng.normal(size=14_400) + np.repeat(rng.normal(size=300), 48)
    weekly = overlapping[:14_000] + np.tile(rng.normal(size=7), 2000)
    periods = [
        Posterior(one, units=Serial()).units.period for one in (overlapping, subjects, weekly)
    ]
    assert periods == [1, 1, 7]
