import pickle

import geopandas
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics.pairwise import haversine_distances

import bqcp
from bqcp import CalibrationWarning, ConformalRegressor, GeoKernel, Posterior

quiet = pytest.mark.filterwarnings("ignore::bqcp.CalibrationWarning")
SHAPES = {
    "gaussian": lambda u: np.exp(-(u**2) / 2),
    "exponential": lambda u: np.exp(-u),
    "bisquare": lambda u: np.maximum(1 - u**2, 0) ** 2,
}


def calibrated(kernel, y, places, **options):
    return ConformalRegressor(weighting=kernel, **options).calibrate(0 * y, y, places)


def distances(new, places):
    return np.linalg.norm(new[:, None] - places, axis=2)


@pytest.fixture
def town(rng):
    places = rng.random((3000, 2))
    return places, np.abs(rng.normal(scale=0.2 + places[:, 0])), rng.random((400, 2))


@quiet
@pytest.mark.parametrize("kernel", SHAPES)
@pytest.mark.parametrize("width", [{"bandwidth": 0.015}, {"bandwidth": 0.3}, {"neighbors": 200}])
def test_tiles_equal_the_full_weight_matrix(town, kernel, width):
    places, y, new = town
    d = distances(new, places)
    h = np.broadcast_to(width.get("bandwidth") or np.sort(d)[:, 199], len(new))
    expected = Posterior(y, SHAPES[kernel](d / h[:, None]), 1, "guarded")
    reg = calibrated(GeoKernel(kernel=kernel, **width), y, places)
    for confidence in (None, 0.9):
        thresholds = expected.threshold(0.2, confidence)
        np.testing.assert_array_equal(reg.threshold(0.2, confidence, new), thresholds)
    np.testing.assert_array_equal(reg.posterior(new).threshold(0.2, 0.9), thresholds)
    assert reg.threshold(0.2, 0.9, new[7:8]) == thresholds[7]

    frame, expected = reg.predict_frame(np.zeros(40), 0.2, 0.9, new[:40]), expected[:40]
    np.testing.assert_allclose(frame.bandwidth, h[:40])
    np.testing.assert_allclose(frame.n_eff, expected.n_eff, rtol=1e-10)
    np.testing.assert_allclose(
        frame.coverage_lower, expected.coverage(0.2, 0.9).ppf(0.1), rtol=1e-9
    )
    ideal = expected.threshold_distribution(0.2)
    np.testing.assert_allclose(frame.p_infinite, ideal.p_infinite, atol=1e-10)
    likely = ideal.p_infinite < 0.999
    np.testing.assert_allclose(frame.threshold_std[likely], ideal.std()[likely], rtol=2e-4)
    assert (frame.coverage_of == "its neighbourhood").all()


def test_the_mean_rule_equals_geoconformals(town):
    geoconformal = pytest.importorskip("geoconformal")
    places, y, new = town
    weights = SHAPES["gaussian"](distances(new, places) / 0.1)
    expected = geoconformal.weighted_quantile(y, weights, 0.9, self_weights=np.ones(len(new)))
    np.testing.assert_array_equal(
        calibrated(GeoKernel(0.1), y, places).threshold(context=new), expected
    )


@pytest.mark.parametrize("kernel", SHAPES)
@pytest.mark.parametrize("confidence", [None, 0.9])
def test_the_limits_are_split_and_mondrian_conformal(rng, kernel, confidence):
    y, site = rng.random(297), np.arange(297) % 3
    places, alphas = np.array([[0.1, 0.7], [0.3, 0.9], [90, 1]])[site], [0.05, 0.1, 0.2]
    for h in (1e30, np.inf):
        wide = calibrated(GeoKernel(h, kernel=kernel), y[:199], places[:199])
        expected = Posterior(y[:199]).threshold(alphas, confidence)
        assert (wide.threshold(alphas, confidence, places[:3]) == expected).all()
    expected = Posterior.by_group(y, site).threshold(alphas, confidence)
    for h in (1e-3, 1e-200):
        narrow = calibrated(GeoKernel(h, kernel=kernel), y, places)
        np.testing.assert_array_equal(narrow.threshold(alphas, confidence, places[:3]), expected)


@pytest.mark.parametrize("width", [{"bandwidth": 400}, {"neighbors": 150}])
def test_haversine_across_the_date_line(rng, width):
    degrees = rng.uniform([170, 55], [190, 75], (1050, 2))
    y, new, places = rng.random(1000), degrees[:50], degrees[50:]
    d = 6371.0088 * haversine_distances(np.radians(new[:, ::-1]), np.radians(places[:, ::-1]))
    h = width.get("bandwidth") or np.sort(d)[:, 149:150]
    expected = Posterior(y, SHAPES["gaussian"](d / h), 1)
    places[:, 0] = (places[:, 0] + 180) % 360 - 180
    reg = calibrated(
        GeoKernel(kernel="gaussian", metric="haversine", **width), y, places, law="kish"
    )
    frame = reg.predict_frame(np.zeros(50), context=new)
    np.testing.assert_allclose(frame.n_eff, expected.n_eff, rtol=1e-9)
    np.testing.assert_array_equal(frame.upper, expected.threshold())


@pytest.mark.parametrize("bandwidth", [None, 3])
@pytest.mark.parametrize(("offset", "scale"), [(5e6, 1), (0, 1e-12), (0, 1e12)])
def test_large_offsets_and_scales_do_not_cancel(town, bandwidth, offset, scale):
    places, y, new = town
    expected = calibrated(GeoKernel(bandwidth), y, 50 * places).threshold(context=50 * new)
    moved = calibrated(GeoKernel(bandwidth and bandwidth * scale), y, offset + 50 * scale * places)
    np.testing.assert_array_equal(moved.threshold(context=offset + 50 * scale * new), expected)


@pytest.mark.parametrize("kernel", SHAPES)
def test_a_far_place_is_infinite_or_wide_and_never_nan(town, kernel):
    places, y, _ = town
    far = [[0.5, 0.5], [1e9, 0]]
    with pytest.warns(CalibrationWarning, match="in 1 of 2 rows"):
        fixed = calibrated(GeoKernel(0.2, kernel=kernel), y, places).predict_frame(
            [0, 0], 0.1, 0.9, far
        )
    adaptive = calibrated(GeoKernel(kernel=kernel), y, places).predict_frame([0, 0], 0.1, 0.9, far)
    assert np.isinf(fixed.upper).tolist() == [False, True]
    assert Posterior(y).threshold() < adaptive.upper[1] < np.inf
    assert not pd.concat([fixed, adaptive]).isna().any(axis=None)


@pytest.mark.parametrize("metric", ["euclidean", "haversine"])
def test_many_points_at_one_place_keep_their_weight(rng, metric):
    y, site = rng.random(900) * np.tile([1, 10, 100], 300), np.arange(900) % 3
    places = np.array([[0, 0], [1, 0], [5, 5]])[site]
    new = [[0, 0], [1, 0], [5, 5], [-0.3, 0]]
    frame = calibrated(GeoKernel(metric=metric), y, places).predict_frame([0] * 4, context=new)
    assert frame.upper[:3].tolist() == Posterior.by_group(y, site).threshold().tolist()
    assert frame.upper[3] < 1
    assert (frame.bandwidth > 0).all()
    single = calibrated(GeoKernel(metric=metric), y, 0 * places)
    assert single.threshold(context=[[0, 0]]) == Posterior(y).threshold()


@quiet
@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([12, 30, 100, 600]))
def test_the_default_is_finite_wherever_split_conformal_is_and_nests(seed, n):
    rng = np.random.default_rng(seed)
    places, y = rng.standard_cauchy((n + 50, 2)).round(rng.integers(3)), rng.exponential(size=n)
    reg, alphas = calibrated(GeoKernel(), y, places[50:]), [0.01, 0.02, 0.05, 0.1, 0.125, 0.13, 0.3]
    confidences = [0.5, 0.9, 0.95, 0.99]
    found = np.array([reg.threshold(alphas, c, places[:50]) for c in [None, *confidences]])
    plain = np.array([Posterior(y).threshold(alphas, c) for c in [None, *confidences]])
    assert (np.isfinite(found) >= np.isfinite(plain)[:, None]).all()
    assert (found[..., 1:] <= found[..., :-1]).all()
    assert (found[2:] >= found[1:-1]).all()


def test_fallbacks_are_flagged_and_the_warning_names_enough_neighbors(town):
    places, y, new = town
    with pytest.warns(CalibrationWarning, match=r"GeoKernel\(neighbors=1026\)"):
        frame = calibrated(GeoKernel(), y, places).predict_frame(0 * new[:, 0], 0.02, 0.99, new)
    d = distances(new, places)
    nearby = np.where(d <= np.sort(d)[:, 149:150], y, 0).max(axis=1)
    assert frame.fallback.all()
    np.testing.assert_array_equal(
        frame.upper, np.maximum(nearby, Posterior(y).threshold(0.02, 0.99))
    )
    assert (frame.coverage_mean < 1).all()
    enough = calibrated(GeoKernel(neighbors=1026), y, places)
    assert not enough.predict_frame(0 * new[:, 0], 0.02, 0.99, new).fallback.any()


def test_feature_similarity_multiplies_the_weights(town, rng):
    places, y, new = town
    features, new_features = rng.normal(size=(3000, 2)) * [1, 100], np.zeros((400, 2))
    apart = distances(new_features, features / features.std(axis=0)) / 1.5
    weights = SHAPES["gaussian"](distances(new, places) / 0.2) * SHAPES["gaussian"](apart)
    reg = calibrated(GeoKernel(0.2, feature_bandwidth=1.5), y, np.hstack([places, features]))
    found = reg.threshold(context=np.hstack([new, new_features]))
    np.testing.assert_array_equal(found, Posterior(y, weights, 1).threshold())


@pytest.mark.parametrize(
    "kernel",
    [
        GeoKernel(0.1, randomized=True),
        GeoKernel(0.06, kernel="exponential", randomized=True),
        GeoKernel(30, kernel="bisquare", metric="haversine", randomized=True),
        GeoKernel(0.2, randomized=True, feature_bandwidth=0.7),
    ],
)
def test_the_randomized_kernel_makes_weighted_ranks_uniform(kernel, rng):
    """RLCP's theorem, in its sharpest form: the smoothed weighted p-value is exactly uniform."""
    levels, columns = [], 3 if kernel.feature_bandwidth else 2
    for seed in range(1200):
        places = rng.normal(scale=0.15, size=(31, columns))
        y = np.linalg.norm(places, axis=1)
        post = calibrated(kernel, y[1:], places[1:], random_state=seed).posterior(places[:1])[0]
        shares = post.concentration / post.n_eff
        levels.append(shares[:-1][post.scores < y[0]].sum() + rng.random() * shares[-1])
    assert stats.kstest(levels, "uniform").pvalue > 1e-3


def test_randomized_thresholds_do_not_depend_on_the_batch(town):
    places, y, new = town
    reg = calibrated(GeoKernel(0.2, randomized=True), y, places)
    thresholds = reg.threshold(context=new)
    np.testing.assert_array_equal(reg.threshold(context=new[::-7]), thresholds[::-7])
    assert (thresholds != reg.with_weighting(GeoKernel(0.2)).threshold(context=new)).mean() > 0.8


def test_workers_and_pickling_change_nothing(town, rng):
    places, y, _ = town
    new, reg = rng.random((17_000, 2)), calibrated(GeoKernel(), y, places, n_jobs=2)
    spread = pickle.loads(pickle.dumps(reg)).threshold(context=new)
    alone = calibrated(GeoKernel(), y, places)
    np.testing.assert_array_equal(spread, alone.threshold(context=new))
    np.testing.assert_array_equal(spread[:50], alone.threshold(context=new[:50]))


def test_sets_take_local_thresholds(town, rng):
    places, _, new = town
    p = rng.dirichlet([1] * 4, 3000)
    clf = bqcp.ConformalClassifier(None, "lac", allow_empty=True, weighting=GeoKernel())
    clf.calibrate(p, np.where(places[:, 0] < 0.5, p.argmax(axis=1), p.argmin(axis=1)), places)
    sets = clf.predict_set(p[:400], context=new)
    np.testing.assert_array_equal(sets, 1 - p[:400] <= clf.threshold(context=new)[:, None])
    assert sets[new[:, 0] < 0.3].mean() < 0.5 < sets[new[:, 0] > 0.7].mean()


def test_geoseries_are_coordinates(town):
    places, y, new = town

    def points(xy, crs="EPSG:32610"):
        return geopandas.GeoSeries.from_xy(*xy.T, crs=crs)

    reg = calibrated(GeoKernel(), y, points(places))
    np.testing.assert_array_equal(reg.threshold(context=points(new)), reg.threshold(context=new))
    with pytest.raises(ValueError, match="to_crs"):
        reg.threshold(context=points(new, "EPSG:4326"))
    with pytest.raises(ValueError, match=r"not a point in row 0 \(Polygon\)"):
        reg.threshold(context=points(new).buffer(1))


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ([[47.6, -122.3]], "latitude beyond 90 in row 0.*swapped"),
        ([[0, 0], [np.nan, 0]], "context is missing in row 1"),
        ([[0, 0, 0]], r"shape \(1, 3\)"),
        (None, "needs context"),
    ],
)
def test_bad_places_are_refused(town, context, message):
    places = pd.DataFrame(town[0], columns=["lon", "lat"])
    with pytest.raises(ValueError, match=message):
        calibrated(GeoKernel(metric="haversine"), town[1], places).threshold(context=context)


@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": 0},
        {"bandwidth": np.nan},
        {"neighbors": 1.5},
        {"bandwidth": 1, "neighbors": 5},
        {"kernel": "box"},
        {"metric": "manhattan"},
        {"randomized": True},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        GeoKernel(**options)
