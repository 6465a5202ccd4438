import numpy as np
import pytest

import bqcp
from bqcp import ConformalRegressor, GeoKernel


def test_the_lowest_interval_score_wins(rng):
    places = rng.random((2500, 2))
    f, y = np.zeros(2500), rng.normal(scale=1 + 9 * (places[:, 0] > 0.5))
    calibration, validation = (
        (f[:1500], y[:1500], places[:1500]),
        (f[1500:], y[1500:], places[1500:]),
    )
    reg = ConformalRegressor(weighting=GeoKernel(0.3)).calibrate(*calibration)
    chosen = bqcp.select_bandwidth(reg, *validation, candidates=[0.001, 0.08, 5])
    assert (chosen.kernel, reg.weighting) == (GeoKernel(0.08), GeoKernel(0.3))

    fresh = ConformalRegressor(weighting=GeoKernel(0.08)).calibrate(*calibration)
    intervals = fresh.predict_interval(f[1500:], context=places[1500:])
    assert chosen.table.interval_score[0.08] == bqcp.interval_score(y[1500:], intervals)
    assert chosen.table.interval_score[0.001] == np.inf
    assert (chosen.regressor.predict_interval(f[1500:], context=places[1500:]) == intervals).all()

    with pytest.raises(ValueError, match="separate validation rows"):
        bqcp.select_bandwidth(reg, *calibration)
    with pytest.raises(ValueError, match="larger bandwidth"):
        bqcp.select_bandwidth(reg, *validation, candidates=[0.001])
