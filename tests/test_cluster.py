"""Folds, maps and simulations on a real local Dask cluster, through joblib's backend."""

import os
import signal

import numpy as np
import pytest
from distributed import Client, WorkerPlugin
from joblib import parallel_config
from scipy import stats
from sklearn.linear_model import Ridge

import bqcp

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")


def study():
    rng = np.random.default_rng(0)
    places, y, new = rng.random((2000, 2)), rng.normal(size=2000), rng.random((70_000, 2))
    reg = bqcp.ConformalRegressor(weighting=bqcp.GeoKernel(neighbors=80)).calibrate(
        0 * y, y, places
    )
    methods = {"map": reg, "own": lambda trial: bqcp.ConformalRegressor()}
    resplits = bqcp.Resplits(0 * y, y, places, n=200, n_test=100)

    def folds():
        cross = bqcp.CrossConformalRegressor(Ridge(), cv=12)
        return cross.fit(places[:300], y[:300]).predict_interval(new[:100])

    return {
        "folds": folds,
        "map": lambda: reg.predict_interval(new[:, 0], 0.2, 0.9, new),
        "trials": lambda: bqcp.simulate_coverage(stats.norm(), 4000, trials=3000, rng=0).draws,
        "compare": lambda: bqcp.compare(methods, resplits, trials=12, rng=0).trials["size"],
    }


def killer(marker):
    class Killer(WorkerPlugin):
        """Kills the first worker that starts a second task."""

        started = 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing"
            if self.started >= 2 and not os.path.exists(marker):
                open(marker, "w").close()
                os.kill(os.getpid(), signal.SIGKILL)

    return Killer()


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as one:
        yield one


@pytest.mark.parametrize("name", ["folds", "map", "trials", "compare"])
def test_results_are_identical_also_when_a_worker_is_killed(client, name, tmp_path):
    work = study()[name]
    expected, marker = work(), tmp_path / "killed"
    with parallel_config(backend="dask", n_jobs=-1):
        np.testing.assert_array_equal(work(), expected)
        client.wait_for_workers(2)
        client.register_plugin(killer(str(marker)), name="killer")
        np.testing.assert_array_equal(work(), expected)
    assert marker.exists()
