import numpy as np
import pytest
from matplotlib.figure import Figure

import bqcp


def test_the_stream_shows_its_band_alarms_and_recalibrations(rng):
    reg = bqcp.ConformalRegressor().calibrate(np.zeros(200), rng.normal(size=200))
    online, ax = bqcp.OnlineConformal(reg, recalibrate="alarm"), Figure().subplots()
    with pytest.raises(ValueError, match="no outcomes"):
        bqcp.plots.coverage_stream(online, ax=ax)
    for y in np.repeat([1, 2], 10)[:, None] * rng.normal(size=(20, 100)):
        online.observe(online.predict(np.zeros(100)).tickets, y)
    assert bqcp.plots.coverage_stream(online, ax=ax) is ax

    monitor, history = online.monitor, online.monitor.history()
    drawn = {artist.get_label(): artist for artist in [*ax.lines, *ax.collections]}
    np.testing.assert_array_equal(
        drawn["observed"].get_xydata().T, [history.index, history.coverage]
    )
    assert set(drawn["95% band"].get_paths()[0].vertices[:, 1]) == {*history.lower, *history.upper}
    assert drawn["alarm"].get_segments()[0][0, 0] == monitor.alarms[0]
    assert drawn["recalibration"].get_segments()[0][0, 0] == monitor.recalibrations[0].at
    assert ax.get_ylim()[0] < history.coverage[history.index >= 500].min()


def test_windows_with_infinite_intervals_are_marked():
    monitor = bqcp.CoverageMonitor(bqcp.CoverageLaw(90, 10), window=20)
    monitor.update([True] * 100, np.where(np.arange(100) == 50, np.inf, 1))
    ax = bqcp.plots.coverage_stream(monitor, ax=Figure().subplots())
    (strip,) = [one for one in ax.collections if one.get_label() == "infinite"]
    marked = strip.get_paths()[0].vertices[:, 0]
    assert (marked.min(), marked.max()) == (51, 70)
