import numpy as np
import pytest

import bqcp


def fitted(X, y, **params):
    return bqcp.MetricConformal(score="cps", smoother=bqcp.IndexKernel(**params)).fit(X, y)


def test_weights_are_epanechnikov_along_the_direction(rng):
    X, new = rng.uniform(-1, 1, (200, 2)), rng.uniform(-0.5, 0.5, (5, 2))
    model = fitted(X, rng.normal(size=200), bandwidth=0.3, direction=[3, 4])
    kernel = np.maximum(1 - (((new[:, None] - X) @ [0.6, 0.8]) / 0.3) ** 2, 0)
    assert np.allclose(model.local_weights(new).toarray(), kernel / kernel.sum(1, keepdims=True))


def test_a_narrow_window_reaches_a_tenth_past_the_tenth_nearest_row(rng):
    x, new = rng.normal(size=40), rng.normal(0, 2, 30)
    gaps = abs(new[:, None] - x)
    weights = fitted(x, x, bandwidth=1e-9).local_weights(new).toarray()
    assert np.array_equal(weights > 0, gaps < 1.1 * np.sort(gaps)[:, [9]])


def test_a_window_far_from_the_data_widens(rng):
    x = np.arange(100.0)
    weights = fitted(x, rng.normal(size=100), bandwidth=1e-3).local_weights([110]).toarray()[0]
    assert (weights[-10:] > 0).all()
    assert weights[-15:].sum() == pytest.approx(1)


@pytest.mark.parametrize("link", [np.sinh, np.square])
def test_the_fitted_index_is_the_true_one(link, rng):
    X, direction = rng.uniform(-1, 1, (600, 6)), np.array([0.6, 0, 0.8, 0, 0, 0])
    units = np.array([1, 1e6, 1, 1e-3, 0, 1])
    found = fitted(X * units, rng.normal(link(2 * X @ direction), 0.3)).smoother_.direction
    assert abs(np.corrcoef((X * units) @ found, X @ direction)[0, 1]) > 0.99


def test_bad_settings_are_named(rng):
    with pytest.raises(ValueError, match="bandwidth"):
        bqcp.IndexKernel(0)
    with pytest.raises(ValueError, match="direction must have 2 entries"):
        fitted(rng.random((9, 2)), rng.random(9), direction=[1])
