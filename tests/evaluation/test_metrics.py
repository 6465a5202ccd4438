import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import bqcp

Y = [0, 5, 2, 9]
INTERVALS = np.array([[0, 2], [0, 2], [1, 5], [-np.inf, np.inf]])
SETS = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 1], [0, 0, 0]], dtype=bool)


def test_interval_metrics():
    assert bqcp.covered(Y, INTERVALS).tolist() == [True, False, True, True]
    assert bqcp.mean_width(INTERVALS[:3]) == pytest.approx(8 / 3)
    assert bqcp.interval_score(Y[:3], INTERVALS[:3], 0.5) == pytest.approx((8 + 4 * 3) / 3)
    assert bqcp.mean_width(INTERVALS) == bqcp.interval_score(Y, INTERVALS) == np.inf


def test_set_metrics():
    assert (
        bqcp.coverage([0, 2, 2, 0], SETS) == bqcp.coverage(list("xzzx"), SETS, list("xyz")) == 0.5
    )
    assert bqcp.mean_set_size(SETS) == 1.25


def test_a_last_axis_of_alphas():
    both = np.stack([INTERVALS[:3], INTERVALS[:3] + np.array([-3, 3])], axis=-1)
    assert bqcp.coverage(Y[:3], both) == pytest.approx([2 / 3, 1])
    assert bqcp.interval_score(Y[:3], both, [0.5, 0.1]) == pytest.approx([20 / 3, 26 / 3])
    assert bqcp.coverage([0, 2, 2, 0], np.stack([SETS, SETS | True], axis=-1)).tolist() == [0.5, 1]


def test_tables_by_group_and_size():
    table = bqcp.coverage_by_group(Y, INTERVALS, ["b", "b", "b", "a"])
    interval = stats.binomtest(2, 3).proportion_ci()
    assert table.loc["b"].tolist() == pytest.approx([3, 2 / 3, *interval, 8 / 3])
    assert bqcp.coverage_by_size([0, 2, 2, 0], SETS).coverage.to_dict() == {0: 0, 1: 1, 2: 0.5}
    assert bqcp.coverage_by_size(Y, INTERVALS).n.to_dict() == {2: 2, 4: 1, np.inf: 1}


@pytest.mark.parametrize(
    ("y", "predictions", "message"),
    [
        (Y[:2], INTERVALS, "y has 2, intervals has 4"),
        (Y, INTERVALS[:, ::-1], "exceeds the upper in row 0"),
        (Y, SETS.astype(int), "booleans of predict_set"),
        (Y, SETS.astype(int).tolist(), "booleans of predict_set"),
        (["0", "1"], [[0], [1, 2]], "No label can match"),
        (["a", "b"], pd.DataFrame({"set": [[0], [1, 2]]}), "No label can match"),
        (["a", "b"], pd.DataFrame({"set": ["['ab']", "['b']"]}), "not a list of labels in row 0"),
        ([0, 1], [[0, 1], [None, 1]], "missing in row 1"),
        (Y, SETS, "unknown class in row 1"),
    ],
)
def test_bad_input_is_refused(y, predictions, message):
    with pytest.raises(ValueError, match=message):
        bqcp.coverage(y, predictions)


def test_frames_give_what_arrays_give(rng):
    f, y = rng.normal(size=(2, 100))
    reg = bqcp.ConformalRegressor().calibrate(f, y)
    frame, intervals = reg.predict_frame(-f), reg.predict_interval(-f)
    assert bqcp.coverage_by_size(y, frame).equals(bqcp.coverage_by_size(y, intervals))
    assert bqcp.interval_score(y, frame) == bqcp.interval_score(y, intervals)

    p, labels = rng.dirichlet([1] * 3, 100), rng.choice(list("abc"), 100)
    clf = bqcp.ConformalClassifier(classes=list("cab")).calibrate(p, labels)
    frame, sets = clf.predict_frame(p, 0.4), clf.predict_set(p, 0.4)
    assert bqcp.coverage_by_size(labels, frame).equals(
        bqcp.coverage_by_size(labels, sets, clf.classes_)
    )
    assert bqcp.mean_set_size(frame) == bqcp.mean_set_size(sets)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_of_any_library_are_read_by_name(frame):
    assert bqcp.coverage([1, 5], frame({"upper": [2, 2], "x": [7, 7], "lower": [0, 0]})) == 0.5
    assert bqcp.coverage([1, 5], frame({"set": [[0, 2], [5, 7]]})) == 0.5
    assert bqcp.mean_set_size(frame({"set": [[0, 2], []]})) == 1
    assert bqcp.coverage([2, 1], frame({"2": [True, True], "1": [False, False]})) == 0.5
    assert bqcp.coverage(list("bb"), frame({"b": [True] * 2, "a": [False] * 2}), list("ab")) == 1


def test_lists_of_labels():
    assert bqcp.covered(["a", "b", "c"], [["a"], [], ["a", "b"]]).tolist() == [True, False, False]
    assert bqcp.coverage(["a"], [["b"]]) == bqcp.coverage([1], [[]]) == 0
    assert bqcp.coverage([1.0, 3.0], [{0, 2}, {3, 4}]) == 0.5
    assert bqcp.coverage([1], [[0, 2]]) == 1
    assert bqcp.coverage([1], [[0, 2]], classes=range(3)) == 0


def test_boolean_columns_in_another_order_are_noticed():
    y = np.arange(60) % 3
    sets = y[:, None] == [2, 1, 0]
    with pytest.warns(bqcp.CalibrationWarning, match="worse than chance.*classes="):
        bqcp.coverage(y, sets)
    assert bqcp.coverage(y, sets, {0: 2, 1: 1, 2: 0}) == 1


def test_one_sided_intervals():
    intervals = [[-np.inf, 3], [-np.inf, -np.inf]]
    assert bqcp.coverage([0, 0], intervals) == 0.5
    assert bqcp.mean_width(intervals) == bqcp.interval_score([0, 0], intervals) == np.inf


def test_the_interval_of_a_share_at_a_shape_of_one_thousand():
    table = bqcp.coverage_by_group([0] * 9100 + [9] * 999, [[0, 1]] * 10099, ["all"] * 10099)
    assert stats.binom.sf(9099, 10099, table.lower["all"]) == pytest.approx(0.025)
    assert stats.binom.cdf(9100, 10099, table.upper["all"]) == pytest.approx(0.025)


@pytest.mark.parametrize("stated", ["labels", "series", "nothing"])
def test_intervals_by_group_hold_for_rows_in_units(rng, stated):
    person = np.repeat(np.arange(160), 10)
    units = {"labels": person, "series": bqcp.Serial(person), "nothing": None}[stated]
    intervals, inside = np.tile([-np.inf, stats.norm.ppf(0.9)], (1600, 1)), np.zeros(2)
    for _ in range(60):
        y = 0.9 * rng.normal(size=160)[person] + np.sqrt(0.19) * rng.normal(size=1600)
        for place, one in enumerate([units, "independent"]):
            table = bqcp.coverage_by_group(y, intervals, person % 2, units=one)
            inside[place] += ((table.lower < 0.9) & (table.upper > 0.9)).sum() / 120
    assert inside[0] > 0.95 - 2 * 0.02 > 0.8 > inside[1]  # standard errors


def test_each_group_has_its_own_design_effect(rng):
    y = np.append(np.tile(rng.normal(size=500), 4), rng.normal(size=300))
    person = np.append(np.tile(np.arange(500), 4), 500 + np.arange(300))
    table = bqcp.coverage_by_group(y, [[-1.5, 1.5]] * 2300, person >= 500, units=person)
    assert table.n_eff.tolist() == pytest.approx([500, 300])


def test_independent_rows_in_groups_of_unequal_coverage_pay_nothing(rng):
    widened = 0
    for _ in range(200):
        groups = rng.choice(3, 1500, p=[0.45, 0.45, 0.1])
        y = rng.random(1500) / np.array([0.99, 0.95, 0.4])[groups]
        widened += "n_eff" in bqcp.coverage_by_group(y, np.tile([0, 1], (1500, 1)), groups)
    assert widened <= 3  # 0.5% and two standard errors


def test_a_shock_that_a_panels_series_share_is_found(rng):
    y = (rng.normal(size=(12, 100)) + 2 * rng.normal(size=100)).ravel()
    table = bqcp.coverage_by_group(y, np.tile([-3.5, 3.5], (1200, 1)), np.zeros(1200))
    assert table.n_eff.iloc[0] < 600
