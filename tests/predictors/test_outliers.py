import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

import bqcp
from bqcp import CalibrationWarning, ConformalOutliers, InputError

quiet = pytest.mark.filterwarnings("ignore::bqcp.CalibrationWarning")


class Distance:
    """As PyOD's detectors are: higher for outliers."""

    def fit(self, X):
        return self

    def decision_function(self, X):
        return np.linalg.norm(X, axis=1)


@quiet
@given(st.integers(0, 10**6), st.integers(1, 300), st.sampled_from([0.05, 0.1, 0.5]))
def test_p_values_count_rows_and_flags_are_benjamini_and_hochbergs(seed, rows, fdr):
    rng = np.random.default_rng(seed)
    known, new = rng.normal(size=199).round(1), rng.normal(rng.choice([0, 3], rows)).round(1)
    outliers = ConformalOutliers().calibrate(known, units="independent")
    p_values = (1 + (known >= new[:, None]).sum(axis=1)) / 200
    np.testing.assert_allclose(outliers.p_values(new), p_values)
    expected = stats.false_discovery_control(p_values) <= fdr + 1e-12
    np.testing.assert_array_equal(outliers.flag(new, fdr), expected)


@pytest.mark.parametrize(
    "model",
    [
        IsolationForest(n_estimators=20, random_state=0),
        LocalOutlierFactor(novelty=True),
        make_pipeline(StandardScaler(), OneClassSVM()),
        Distance(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_far_rows_are_strange_under_every_convention(model, rng):
    outliers = ConformalOutliers(model.fit(rng.normal(size=(200, 2))))
    outliers.calibrate(rng.normal(size=(300, 2)))
    assert outliers.flag([[0, 0], [9, 9]]).tolist() == [False, True]


def test_marked_outliers_are_left_out(rng):
    outlier = rng.random(500) < 0.1
    scores = rng.normal(3.0 * outlier)
    for y in (outlier, outlier.astype(int), np.where(outlier, -1, 1)):
        kept = ConformalOutliers().calibrate(scores, y).scores_
        np.testing.assert_array_equal(kept, scores[~outlier])
    with pytest.warns(CalibrationWarning, match="reversed"):
        ConformalOutliers().calibrate(-scores, outlier)


def test_selection_has_the_p_values_of_jin_and_candes(rng):
    X = rng.normal(size=(600, 1))
    y = X[:, 0] + rng.normal(size=600)
    for model, outcome, cut in [(LinearRegression(), y, 1), (LogisticRegression(), y > 1, 0.5)]:
        selector = ConformalOutliers(model.fit(X[:100], outcome[:100]), cut=cut)
        selector.calibrate(X[100:500], outcome[100:500])
        # Their clipped score, where an outcome above the cut is worth more than any prediction.
        clipped, at_cut = 100 * (y[100:500] > 1) - X[100:500, 0], -X[500:]
        expected = (1 + (clipped <= at_cut).sum(axis=1)) / 401
        np.testing.assert_allclose(selector.p_values(X[500:]), expected)


@quiet
def test_the_false_discovery_rate_of_a_selection(rng):
    shares = []
    for _ in range(300):
        predicted = rng.normal(size=500)
        y = predicted + rng.normal(size=500)
        selector = ConformalOutliers(cut=0).calibrate(predicted[:300], y[:300], units="independent")
        flags = selector.flag(predicted[300:], 0.2)
        shares.append(np.sum(flags & (y[300:] <= 0)) / max(flags.sum(), 1))
    assert 0.17 < np.mean(shares) < 0.2 + 3 * stats.sem(shares)  # three standard errors


def test_with_confidence_the_p_values_of_all_groups_are_valid_together(rng):
    trials, grid = 300, np.linspace(0, 1, 400)
    groups, new_groups = np.repeat(range(5), 100), np.repeat(range(5), 400)
    failures = 0
    for _ in range(trials):
        outliers = ConformalOutliers(weighting=bqcp.Groups())
        outliers.calibrate(rng.random(500), None, groups, "independent")
        p_values = outliers.p_values(np.tile(grid, 5), 0.8, new_groups)
        failures += (p_values < 1 - np.tile(grid, 5)).any()
    assert 0.05 < failures / trials < 0.2 + 3 * np.sqrt(0.16 / trials)  # three standard errors


@quiet
def test_units_keep_a_new_unit_from_being_flagged_as_a_whole(rng):
    flagged = {"stated": [], "denied": []}
    for _ in range(200):
        known, new = np.repeat(rng.normal(size=(2, 30)), 20, axis=1) + rng.random((2, 600)) / 99
        for told, units in zip(flagged, (np.arange(600) // 20, "independent"), strict=True):
            flagged[told].append(ConformalOutliers().calibrate(known, units=units).flag(new).any())
    assert np.mean(flagged["stated"]) < 0.1 + 3 * np.sqrt(0.09 / 200) < np.mean(flagged["denied"])


def test_only_what_is_proved_is_called_at_least(rng):
    scores, x = rng.normal(size=400), rng.random(400)
    assert ConformalOutliers().calibrate(scores).kind == "at least"
    assert (
        ConformalOutliers(weighting=bqcp.Groups()).calibrate(scores, None, x > 0.5).kind
        == "at least"
    )
    assert ConformalOutliers(weighting=bqcp.Decay(99)).calibrate(scores).kind == "approximate"
    with pytest.warns(CalibrationWarning, match="not independent"):
        frame = ConformalOutliers().calibrate(np.repeat(scores, 5)).flag_frame([0.0])
    assert frame.kind.tolist() == ["approximate"]


def test_a_new_group_is_named_and_never_flagged(rng):
    outliers = ConformalOutliers(weighting=bqcp.Groups())
    outliers.calibrate(rng.normal(size=99), context=["old"] * 99)
    with pytest.warns(CalibrationWarning, match="for 'new':"):
        assert outliers.flag([9, 9, -9], context=["old", "new", "old"]).tolist() == [
            True,
            False,
            False,
        ]


def test_a_lone_outlier_that_cannot_be_flagged_is_explained(rng):
    outliers = ConformalOutliers().calibrate(rng.normal(size=99))
    with pytest.warns(CalibrationWarning, match="1 of 1,000 rows.*100 would have to stand out"):
        assert not outliers.flag([0] * 999 + [50]).any()
    assert outliers.flag([0] * 900 + [50] * 100).sum() == 100
    assert outliers.report(fdr=0.005).verdict == "doubtful"


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({}, np.ones((5, 2)), None, "one score for each row"),
        ({}, [1, np.nan], None, "missing in row 1"),
        ({}, [1, 2], [1, 1], "leave y out"),
        ({}, [1, 2], [0, 2.5], "cut="),
        ({}, [1, 2], [0, 0, 1], "rows differ"),
        ({"cut": 1}, [1, 2], None, "needs the outcomes"),
        ({"model": LocalOutlierFactor()}, [[1], [2]], None, "novelty=True"),
        ({"model": LogisticRegression().fit([[0], [1]], ["ok", "fraud"])}, [[1]], None, "sought"),
        ({"weighting": bqcp.ByClass()}, [1, 2], None, "for a classifier"),
    ],
)
def test_bad_input_is_named(options, X, y, message):
    with pytest.raises(InputError, match=message):
        ConformalOutliers(**options).calibrate(X, y)


def test_the_frame_the_report_and_the_plot_agree(rng):
    outliers, outlier = ConformalOutliers().calibrate(rng.normal(size=2000)), np.arange(1000) < 60
    X = pd.Series(rng.normal(4.0 * outlier), index=range(5, 1005))
    frame, report = outliers.flag_frame(X), outliers.report(X, outlier)
    assert frame.index.equals(X.index)
    assert report.verdict == "supported"
    assert report.to_dict()["flags"]["false"] == (frame.flagged & ~outlier).sum()
    assert "<img" in report.to_html()
    assert (
        bqcp.plots.discoveries(outliers, X).lines[0].get_label().endswith(f" {frame.flagged.sum()}")
    )
    assert outliers.report(X + 0.5, outlier).verdict == "contradicted"
