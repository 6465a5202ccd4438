"""Stated coverage under default settings, by repeated calibration on designs that once broke it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bqcp
from bqcp import ConformalClassifier, ConformalRegressor, Decay, GeoKernel


def assert_covers(coverages, target=0.9, most=1.0):
    """Within two standard errors."""
    slack = 2 * stats.sem(coverages)
    assert target - slack <= np.mean(coverages) <= most + slack


def true_coverage(reg, places, scale):
    return stats.halfnorm.cdf(reg.threshold(context=places), scale=scale).mean()


OUTSKIRTS = {
    "t places": (lambda rng, n: rng.standard_t(2, (n, 2)), lambda r: 0.1 + r),
    "normal places": (lambda rng, n: rng.normal(size=(n, 2)), lambda r: np.exp(1.5 * r)),
    "Laplace places": (lambda rng, n: rng.laplace(size=(n, 2)), lambda r: 0.1 + r**2),
}


@pytest.mark.filterwarnings("ignore::bqcp.CalibrationWarning")  # far places may fall back
@pytest.mark.parametrize("design", OUTSKIRTS)
def test_a_map_with_noisy_outskirts_is_covered_as_a_whole(design, rng):
    draw, noise = OUTSKIRTS[design]
    found = {"guarded": [], "kish": []}
    for _ in range(250):
        places, new = draw(rng, 300), draw(rng, 300)
        y = rng.normal(scale=noise(np.hypot(*places.T)))
        for law, coverages in found.items():
            reg = ConformalRegressor(weighting=GeoKernel(), law=law).calibrate(0 * y, y, places)
            coverages.append(true_coverage(reg, new, noise(np.hypot(*new.T))))
    assert_covers(found["guarded"], most=0.915)
    assert np.mean(found["kish"]) < 0.895


@pytest.mark.filterwarnings("ignore::bqcp.CalibrationWarning")  # a far centre has no neighbours
@pytest.mark.parametrize(("stations", "bandwidth"), [(5, 1.0), (2, 1.5), (12, 0.7)])
def test_the_randomized_kernel_covers_repeated_stations_with_one_seed(stations, bandwidth, rng):
    found = []
    for _ in range(60):
        old, new = rng.integers(stations, size=(2, 60 * stations))
        y = rng.normal(scale=3.0**old)
        reg = ConformalRegressor(weighting=GeoKernel(bandwidth, randomized=True))
        found.append(true_coverage(reg.calibrate(0 * y, y, old), new, 3.0**new))
    assert_covers(found, most=0.95)


@pytest.mark.parametrize(
    "leaves",
    [[[0.7, 0.2, 0.1], [0.3, 0.6, 0.1]], [[0.8, 0.15, 0.05]], [[0.5, 0.5, 0], [0.95, 0.03, 0.02]]],
)
def test_randomized_sets_are_exact_on_a_shallow_tree_with_one_seed(leaves, rng):
    found = []
    for _ in range(100):
        p = rng.choice(leaves, 999)
        y = rng.multinomial(1, p).argmax(axis=1)
        clf = ConformalClassifier(randomized=True, allow_empty=True).calibrate(p[:499], y[:499])
        found.append((clf.predict_set(p[499:]) * p[499:]).sum(axis=1).mean())
    assert_covers(found, most=0.9)
    assert np.std(found) < 0.025  # rows draw apart within each call, not only across calibrations


@pytest.mark.parametrize("order", ["newest first", "shuffled"])
@pytest.mark.parametrize("index", [pd.date_range, pd.period_range])
def test_decay_follows_an_index_of_dates(order, index, rng):
    y = pd.Series(rng.normal(scale=np.linspace(1, 9, 600)), index("2020", periods=600, freq="D"))
    moved = y[::-1] if order == "newest first" else y.sample(frac=1, random_state=0)
    expected = ConformalRegressor(weighting=Decay(60)).calibrate(0 * y.values, y.values).threshold()
    assert (
        ConformalRegressor(weighting=Decay(60)).calibrate(0 * moved, moved).threshold() == expected
    )


@pytest.mark.parametrize("argument", ["y", "context"])
def test_pandas_arguments_in_different_orders_are_refused(argument, rng):
    table = pd.DataFrame(
        {"X": rng.random(50), "y": rng.random(50), "context": rng.random(50) < 0.5}
    )
    arguments = dict(table.items()) | {argument: table[argument].sort_values()}
    reg = ConformalRegressor(weighting=bqcp.Groups())
    for call in (
        reg.calibrate,
        ConformalRegressor(weighting=bqcp.Groups()).calibrate(*table.values.T.tolist()).report,
    ):
        with pytest.raises(bqcp.InputError, match=r"\.loc\[X\.index\].*to_numpy") as caught:
            call(**arguments)
        assert caught.value.field == argument


def arctic(rng, n, latitude):
    """Noise depends on the distance north, and a degree east is far shorter than one north."""
    lon, north = rng.uniform(-90, 90, n), rng.random(n)
    return pd.DataFrame({"lon": lon, "lat": latitude + 4 * north}), np.exp(4 * north)


@pytest.mark.parametrize("latitude", [60, 85, -89])
def test_degrees_are_read_on_the_globe(latitude, rng):
    geopandas = pytest.importorskip("geopandas")
    places, noise = arctic(rng, 1500, latitude)
    y = rng.normal(scale=noise)

    def thresholds(context, **options):
        reg = ConformalRegressor(weighting=GeoKernel(**options)).calibrate(0 * y, y, context)
        return reg.threshold(context=context[:100])

    expected = thresholds(places.to_numpy(), metric="haversine")
    assert not np.array_equal(thresholds(places.to_numpy()), expected)
    points = geopandas.points_from_xy(places.lon, places.lat, crs="EPSG:4326")
    for context in (places, places[["lat", "lon"]], points, geopandas.GeoSeries(points)):
        np.testing.assert_array_equal(thresholds(context), expected)
        with pytest.raises(bqcp.InputError, match="needs its unit"):
            thresholds(context, bandwidth=50)


def test_one_coordinate_system_may_be_typed_in_any_way(rng):
    geopandas, pyproj = pytest.importorskip("geopandas"), pytest.importorskip("pyproj")
    east, north, y = rng.uniform(4e5, 5e5, (3, 300))
    spellings = [32633, "epsg:32633", pyproj.CRS(32633).to_wkt(), pyproj.CRS(32633).to_json()]
    first, *others = (geopandas.GeoSeries.from_xy(east, north, crs=one) for one in spellings)
    reg = ConformalRegressor(weighting=GeoKernel()).calibrate(0 * y, y, first)
    for other in others:
        np.testing.assert_array_equal(reg.threshold(context=other), reg.threshold(context=first))
    with pytest.raises(bqcp.InputError, match="to_crs"):
        reg.threshold(context=first.to_crs(4326))


def test_a_maps_p_values_agree_with_its_intervals_and_are_valid(rng):
    shares = []
    for _ in range(40):
        places = rng.normal(size=(900, 2))
        y = rng.normal(size=900) * np.exp(np.hypot(*places.T))
        regressor = bqcp.ConformalRegressor(weighting=bqcp.GeoKernel())
        regressor.calibrate(np.zeros(300), y[:300], places[:300])
        small = regressor.p_values(np.zeros(600), y[300:], context=places[300:]) <= 0.1
        assert np.array_equal(small, abs(y[300:]) > regressor.threshold(0.1, context=places[300:]))
        shares.append(small.mean())
    assert np.mean(shares) < 0.1 + 3 * np.std(shares) / 40**0.5  # three standard errors
