"""Mistakes that another library would otherwise report in its own words, or not at all."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import bqcp

X = np.random.default_rng(0).random((60, 1))
HIGH = X[:, 0] > 0.5
DECISION = bqcp.ConformalDecision().calibrate(X, HIGH)
REGRESSOR = bqcp.ConformalRegressor().calibrate(0 * X, X, units="independent")


@pytest.mark.parametrize(
    ("call", "field", "row"),
    [
        (lambda: bqcp.three_way_split(X, None), "arrays", None),
        (lambda: bqcp.simulate_risk(DECISION, n=20), "source", None),
        (lambda: bqcp.plots.quadrature(DECISION), "source", None),
        (lambda: bqcp.plots.discoveries(DECISION, X), "outliers", None),
        (lambda: bqcp.plots.decision_curve(REGRESSOR), "decision", None),
        (lambda: bqcp.plots.pit_histogram(REGRESSOR, X), "distribution", None),
        (lambda: bqcp.probability_smaller(REGRESSOR, DECISION, X, X), "second", None),
        (lambda: bqcp.CrossConformalRegressor(Ridge()).fit(X, X[1:, 0]), "y", None),
        (lambda: bqcp.CrossConformalClassifier(GaussianNB()).fit(X[:3], ["a", "b", None]), "y", 2),
        (lambda: bqcp.simulate_coverage(DECISION), "source", None),
    ],
)
def test_the_argument_and_the_row_are_named(call, field, row):
    with pytest.raises(bqcp.InputError) as caught:
        call()
    assert (caught.value.field, caught.value.row) == (field, row)


@pytest.mark.parametrize(("dtype", "kind"), [("boolean", bool), ("Int64", int)])
def test_labels_that_can_be_missing_keep_their_type(dtype, kind):
    clf = bqcp.CrossConformalClassifier(GaussianNB()).fit(X, pd.Series(HIGH).astype(dtype))
    assert type(clf.predict_labels(X[:1])[0][0]) is kind


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_design_effect_has_no_unit(scale):
    units = np.arange(60) // 3
    values = X[units, 0] + X[:, 0]
    expected = bqcp.design_effect(values, units)
    assert bqcp.design_effect(scale * values, units) == pytest.approx(expected)


def test_a_distribution_refuses_a_huge_table_and_its_band_pickles():
    forecast = REGRESSOR.predict_distribution(np.zeros(2**17))
    levels = np.linspace(0.1, 0.9, 2**17)
    for call in (lambda: forecast.ppf(levels), lambda: forecast.cdf(levels[None])):
        with pytest.raises(bqcp.InputError, match="limit"):
            call()
    band = REGRESSOR.predict_distribution([0]).band()
    assert pickle.loads(pickle.dumps(band)).at(0.5) == band.at(0.5)


def test_shares_are_copied():
    shift = bqcp.LabelShift(shares := np.array([1.0, 3.0]))
    shares[:] = 0
    assert shift.shares.tolist() == [1, 3]


def test_a_bad_ratio_names_the_argument_that_gave_it():
    ratios = np.array([1, 2, np.nan])
    reg = bqcp.ConformalRegressor(weighting=bqcp.DensityRatio(np.asarray))
    for call, expected in [
        (lambda: bqcp.DensityRatio(np.asarray, target=ratios), ("target", 2)),
        (lambda: reg.calibrate(X[:3], X[:3], ratios), ("context", 2)),
        (lambda: bqcp.DensityRatio(np.asarray, bound="3"), ("bound", None)),
    ]:
        with pytest.raises(bqcp.InputError) as caught:
            call()
        assert (caught.value.field, caught.value.row) == expected


def test_a_small_target_is_named_as_the_cause():
    reg = bqcp.ConformalRegressor(weighting=bqcp.DensityRatio(np.exp, target=[0.5]))
    with pytest.warns(bqcp.CalibrationWarning, match="target population, and has 1"):
        reg.calibrate(X, X[::-1]).predict_interval([0.5], confidence=0.9)


def test_an_unseen_group_is_named_beside_another_weighting():
    reg = bqcp.ConformalRegressor(weighting=[bqcp.Groups(), bqcp.Decay(100)])
    reg.calibrate(X, X[::-1], [["north"] * 60, None])
    with pytest.warns(bqcp.CalibrationWarning, match="1 of 2 rows, for 'south':"):
        reg.predict_interval([0, 0], context=[["north", "south"], None])
