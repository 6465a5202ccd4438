import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bqcp
from bqcp import ConformalRegressor, InputError

SIDES = ["both", "upper", "lower", "equal_tails"]


class Squared:
    def __call__(self, predictions, y):
        return (y - predictions) ** 2

    def interval(self, predictions, threshold):
        return predictions - threshold**0.5, predictions + threshold**0.5


def rows_for(score, rng, rows):
    point, other, third, y = rng.lognormal(size=(4, rows)).round(1) + 0.1
    columns = {"normalized": [point, other], "cqr": [point, other, third]}.get(score)
    return point if columns is None else np.column_stack(columns), y


def test_new_scores_equal_their_definitions():
    relative = ConformalRegressor(score="relative").calibrate([-8] * 9, range(-12, -3))
    assert relative.predict_interval([100, -100]).tolist() == [[50, 150], [-150, -50]]
    log = ConformalRegressor(score="log").calibrate([8] * 9, [2, *range(5, 13)])
    np.testing.assert_allclose(log.predict_interval([100]), [[25, 400]])


def test_a_median_is_the_prediction_and_stays_in_a_narrowed_interval():
    reg = ConformalRegressor(score="cqr").calibrate([[-5, 0, 5]] * 9, [0] * 9)
    assert reg.predict([[0, 1, 20], [0, 20, 1]]).tolist() == [1, 1]
    assert reg.predict_interval([[0, 1, 20]]).tolist() == [[1, 15]]
    models = [lambda X, shift=shift: X + shift for shift in (-5, 0, 5)]
    reg = ConformalRegressor(models, "cqr").calibrate(np.zeros(9), [7] * 9)
    assert reg.predict_interval(np.ones(1)).tolist() == [[-6, 8]]


def test_one_bound_is_an_order_statistic_of_the_signed_residuals():
    residuals = np.arange(1, 100) - 120.0
    upper = ConformalRegressor(side="upper").calibrate(0 * residuals, residuals)
    lower = ConformalRegressor(side="lower").calibrate(0 * residuals, residuals)
    assert upper.predict_interval([120]).tolist() == [[-np.inf, 90]]
    assert lower.predict_interval([120]).tolist() == [[10, np.inf]]
    assert upper.posterior().kind == "exact"


@given(st.integers(19, 150), st.integers(10, 50), st.integers(0, 10**6), st.booleans())
def test_equal_tails_are_two_bounds_at_half_of_alpha(rows, percent, seed, tied):
    rng, alpha = np.random.default_rng(seed), percent / 100
    X, y = np.array([-3.0, 3]) + rng.normal(size=(rows, 1)) / 9, rng.exponential(size=rows)
    X, y = (X.round(), y.round()) if tied else (X, y)

    def ends(side, alpha):
        reg = ConformalRegressor(score="cqr", side=side).calibrate(X, y)
        return reg.predict_interval([[-3, 3]], alpha)[0]

    lower, upper = ends("lower", alpha / 2)[0], ends("upper", alpha / 2)[1]
    assert ends("equal_tails", alpha).tolist() == [lower, max(lower, upper)]


def test_the_posterior_of_equal_tails_is_the_law_of_their_coverage(rng):
    """With 59 rows, six gaps are missed. Uniform errors make coverage the width."""
    regressors = [
        ConformalRegressor(side="equal_tails").calibrate(np.zeros(59), y)
        for y in rng.random((600, 59))
    ]
    lower, upper = np.transpose([one.predict_interval([0])[0] for one in regressors])
    law = regressors[0].posterior().coverage(0.1)
    assert abs((upper - lower).mean() - law.mean()) < 4 * law.std() / 600**0.5
    assert abs(np.mean(upper - lower < law.ppf(0.2)) - 0.2) < 4 * 0.4 / 600**0.5
    assert abs(lower.mean() - 0.05) < 4 * lower.std() / 600**0.5


def test_equal_tails_say_when_rows_are_too_few():
    reg = ConformalRegressor(side="equal_tails").calibrate(np.zeros(18), range(18))
    with pytest.warns(bqcp.CalibrationWarning, match="each end"):
        assert reg.predict_interval([0]).tolist() == [[-np.inf, np.inf]]


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("score", ["absolute", "relative", "log", "normalized", "cqr", Squared()])
def test_every_score_covers_on_every_side_and_holds_rows_within_the_threshold(score, side, rng):
    reg = ConformalRegressor(score=score, side=side, bounds=(0, None))
    reg.calibrate(*rows_for(score, rng, 3000))
    X, y = rows_for(score, rng, 3000)
    intervals = reg.predict_interval(X, 0.2)
    inside = bqcp.covered(y, intervals)
    assert abs(inside.mean() - 0.8) < 4 * (2 * 0.16 / 3000) ** 0.5 + 0.01  # rounding makes ties
    assert inside[reg.conformity_scores(X, y) <= reg.threshold(0.2)].all()
    assert intervals.min() >= 0


def test_bounds_move_predictions_and_ends_into_the_range():
    reg = ConformalRegressor(bounds=(0, 10)).calibrate([-50] * 9, [2] * 9)
    assert reg.predict([-1, 5, 11]).tolist() == [0, 5, 10]
    assert reg.predict_interval([-1, 5, 9]).tolist() == [[0, 2], [3, 7], [7, 10]]
    with pytest.warns(bqcp.CalibrationWarning, match="infinite"):
        assert reg.predict_interval([5], 0.01).tolist() == [[0, 10]]
    floored = ConformalRegressor(score="log", bounds=(1, None)).calibrate([-3] * 9, [2] * 9)
    np.testing.assert_allclose(floored.predict_interval([0]), [[1, 2]])


@pytest.mark.parametrize("side", SIDES)
def test_sides_are_saved_and_reported(side, rng, tmp_path):
    X, y = rows_for("log", rng, 400)
    reg = ConformalRegressor(score="log", side=side, bounds=(None, np.inf)).calibrate(X, y)
    reg.save(tmp_path / "file")
    assert (bqcp.load(tmp_path / "file").predict_interval(X) == reg.predict_interval(X)).all()
    assert "unbounded" not in str(reg.report(*rows_for("log", rng, 400)))


@pytest.mark.parametrize(
    ("options", "X", "y", "field", "row"),
    [
        ({"side": "left"}, [1, 1], [1, 1], "side", None),
        ({"bounds": 0}, [1, 1], [1, 1], "bounds", None),
        ({"bounds": (1, 0)}, [1, 1], [1, 1], "bounds", None),
        ({"bounds": (0, np.nan)}, [1, 1], [1, 1], "bounds", None),
        ({"bounds": ([0, 0], None)}, [1, 1], [1, 1], "bounds", None),
        ({"bounds": (0, None)}, [1, 1], [1, -1], "y", 1),
        ({"score": "log"}, [1, 1], [1, 0], "y", 1),
        ({"score": "log"}, [1, -1], [1, 1], "predictions", 1),
        ({"score": "relative"}, [1, 0], [1, 1], "predictions", 1),
    ],
)
def test_what_has_no_interval_is_refused(options, X, y, field, row):
    with pytest.raises(InputError) as caught:
        ConformalRegressor(**options).calibrate(X, y)
    assert (caught.value.field, caught.value.row) == (field, row)
