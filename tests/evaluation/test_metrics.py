import numpy as np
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
        (Y[:2], [[0], [1, 2]], "differ in length.*predict_set"),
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
