import numpy as np
import pytest
from scipy import signal, stats

import bqcp
from bqcp.evaluation.dependent_trials import unit_resplits
from bqcp.posterior.dependence.design_effect import as_units

PERSON = np.arange(2000) // 20


def people(rng, size):
    return abs(2 * np.repeat(rng.normal(size=size // 20), 20) + rng.normal(size=size))


def series(rng, size):
    return abs(signal.lfilter([1], [1, -0.9], rng.normal(size=size)))


def test_units_are_dealt_whole(rng):
    rows = np.arange(2000.0)
    calibration, units, test = unit_resplits(rows, as_units(PERSON, rows), 5, 600, 400).split(rng)
    assert (len(calibration), len(test), len(set(units))) == (600, 400, 30)
    assert len(set(calibration // 20) | set(test // 20)) == 50


def test_a_series_is_dealt_in_blocks_of_whole_times(rng):
    times = rng.permutation(np.arange(2000.0) // 4)
    resplits = unit_resplits(times, as_units(bqcp.Serial(times), times), 25, 1000, 1000)
    calibration, units, test = resplits.split(rng)
    assert not set(calibration) & set(test)
    np.testing.assert_array_equal(units.times, calibration)
    assert np.count_nonzero(np.diff(np.unique(calibration)) > 1) <= 5  # half of ten blocks


def test_resplits_of_copies_vary_as_resplits_of_the_originals(rng):
    scores, settings = rng.random(200), {"trials": 400, "rng": 0}
    copies = bqcp.simulate_coverage(np.repeat(scores, 10), units=np.arange(2000) // 10, **settings)
    originals = bqcp.simulate_coverage(scores, **settings)
    assert copies.draws.std() == pytest.approx(originals.draws.std(), rel=3 * 0.05)


@pytest.mark.parametrize(("draw", "units"), [(people, PERSON[:1000]), (series, bqcp.Serial())])
def test_stated_units_pass_where_the_plain_rule_fails(draw, units):
    def check(**settings):
        return bqcp.simulate_coverage(
            draw, 1000, 0.1, 0.9, trials=300, n_test=8000, rng=0, **settings
        )

    assert check(units=units).failure_rate < 0.1 + 2 * 0.017 < 0.2 < check().failure_rate
    assert check(units=units).consistent
    assert not check(units=units, rule=lambda ascending: ascending[:, 912]).consistent


def test_a_predictor_brings_its_units(rng):
    reg = bqcp.ConformalRegressor().calibrate(np.zeros(2000), people(rng, 2000), units=PERSON)
    own = bqcp.simulate_coverage(reg, trials=100, rng=0)
    stated = bqcp.simulate_coverage(reg.scores_, units=PERSON, trials=100, rng=0)
    np.testing.assert_array_equal(own.draws, stated.draws)
    assert "posterior's lowest 25%" in str(own)
    assert bqcp.simulate_coverage(reg, units="independent", trials=10).kind == "exact"


@pytest.mark.parametrize(
    ("source", "units", "message"),
    [
        (stats.norm(), bqcp.Serial(), "draws independent rows"),
        (range(100), [1] * 100, "one unit"),
        (range(100), [1, 2], "units has 2"),
    ],
)
def test_bad_units(source, units, message):
    with pytest.raises(bqcp.InputError, match=message):
        bqcp.simulate_coverage(source, 50, units=units)
