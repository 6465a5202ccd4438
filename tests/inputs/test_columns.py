"""Columns that have names keep their meaning in any order."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.naive_bayes import GaussianNB

import bqcp


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_predictions_are_matched_by_name_also_after_saving(frame, tmp_path):
    reg = bqcp.ConformalRegressor(score="normalized")
    reg.calibrate(frame({"mu": [0.0] * 9, "sd": [2.0] * 9}), range(1, 10)).save(tmp_path / "file")
    for predictor in (reg, bqcp.load(tmp_path / "file")):
        swapped = frame({"sd": [1.0], "mu": [10.0]})
        assert predictor.predict_interval(swapped).tolist() == [[5.5, 14.5]]
        with pytest.raises(ValueError, match="'sd', 'mean', where 'mu', 'sd' were expected"):
            predictor.predict_interval(frame({"sd": [1.0], "mean": [10.0]}))
    again = reg.calibrate(frame({"sd": [0.0] * 9, "mu": [2.0] * 9}), range(1, 10))
    assert again.predict_interval(frame({"sd": [10.0], "mu": [1.0]})).tolist() == [[5.5, 14.5]]


def test_probabilities_are_matched_by_names_that_are_not_the_classes(rng):
    p = pd.DataFrame(rng.dirichlet([0.3] * 3, 200), columns=["cat", "dog", "fox"])
    clf = bqcp.ConformalClassifier().calibrate(p, p.to_numpy().argmax(axis=1))
    assert np.array_equal(clf.predict_set(p[["fox", "cat", "dog"]]), clf.predict_set(p.to_numpy()))


def test_numbered_classes_come_in_order(rng):
    p = rng.dirichlet([0.3] * 3, 200)
    frame, y = pd.DataFrame(p[:, [2, 0, 1]], columns=["2", "0", "1"]), p.argmax(axis=1)
    assert bqcp.coverage(y, bqcp.ConformalClassifier().calibrate(frame, y).predict_set(frame)) == 1


@pytest.mark.parametrize("classifier", [None, GaussianNB()])
def test_a_fitted_ratio_matches_covariates_by_name(rng, classifier, tmp_path):
    source = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    target = source.assign(a=source.a + 1)
    ratios = bqcp.DensityRatio.fit(source, target, classifier).f(source)
    swapped = bqcp.DensityRatio.fit(source, target[["b", "a"]], classifier)
    assert np.corrcoef(np.log(ratios), source.a)[0, 1] > 0.99
    assert swapped.f(source[["b", "a"]]) == pytest.approx(ratios)
    if classifier is None:
        reg = bqcp.ConformalRegressor(weighting=swapped).calibrate(source.a, source.b, source)
        reg.save(tmp_path / "file")
        loaded = bqcp.load(tmp_path / "file").weighting
        assert loaded.f(source[["b", "a"]]) == pytest.approx(ratios)


@pytest.mark.parametrize("name", ["lat", "Latitude", "pickup_lat"])
def test_named_coordinates_may_come_in_either_order(rng, name):
    places = pd.DataFrame({"platform_lon": rng.uniform(0, 9, 400), name: rng.uniform(60, 70, 400)})
    y, swapped = rng.random(400) * places.platform_lon, places.iloc[:, ::-1]

    def thresholds(old, new):
        reg = bqcp.ConformalRegressor(weighting=bqcp.GeoKernel(metric="haversine"))
        return reg.calibrate(0 * y, y, old).threshold(context=new)

    expected = thresholds(places.to_numpy(), places.to_numpy())
    for old, new in [(swapped, swapped), (swapped, places), (places.to_numpy(), swapped)]:
        np.testing.assert_array_equal(thresholds(old, new), expected)
