import numpy as np
import pytest

import bqcp
from tests.metric.ties import ALPHAS, DESIGNS, measure


@pytest.mark.parametrize(
    ("name", "score"),
    [
        ("zero where x < 0.3", "celr"),
        ("zero where x < 0.3", "cps"),
        ("censored at 0", "celr"),
        ("a corner of the simplex", "celr"),
        ("whole steps", "distance"),
    ],
)
def test_coverage_is_within_three_points_of_the_target(name, score):
    """One replication errs by about 0.025, so 3 points are over 3 standard errors of eight."""
    coverage, _ = measure(name, score, replications=8)
    assert coverage == pytest.approx(1 - np.array(ALPHAS), abs=0.03)


def test_where_zero_is_certain_it_is_the_whole_set(rng):
    x = rng.random(1000)
    y = DESIGNS["zero where x < 0.3"][1](x, rng)
    model = bqcp.MetricConformal().fit(x[:500], y[:500]).calibrate(x[500:], y[500:])
    assert model.predict_intervals([0.1])[0].tolist() == [[0, 0]]
