import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bqcp
from bqcp import ConformalRegressor


class LogRatio:
    def __call__(self, predictions, y):
        return np.abs(np.log(y / predictions))

    def interval(self, predictions, threshold):
        return predictions * np.exp(-threshold), predictions * np.exp(threshold)


def rounded_rows(rng, score, rows=99):
    first, second, y = rng.normal(size=(3, rows)).round(1)
    if score == "absolute":
        return first, y
    return np.column_stack([first, abs(second) + 0.1 if score == "normalized" else second]), y


@pytest.mark.parametrize("score", ["absolute", "normalized", "cqr"])
@given(st.integers(0, 10**6))
def test_rounding_never_drops_a_row_whose_score_is_within_the_threshold(score, seed):
    X, y = rounded_rows(np.random.default_rng(seed), score)
    reg, alphas = ConformalRegressor(score=score).calibrate(X, y), np.arange(1, 100, 3) / 100
    intervals, margin = (
        reg.predict_interval(X, alphas),
        reg.scores_[:, None] - reg.threshold(alphas),
    )
    inside = bqcp.covered(y, intervals)
    assert inside[margin <= 0].all()
    proper = intervals[:, 0] < intervals[:, 1]
    assert not inside[(margin > 1e-12) & proper].any()
    assert (np.diff(intervals[:, 1]) <= 0).all()


def test_scores_equal_their_definitions():
    def score(name, X, y):
        return ConformalRegressor(score=name).conformity_scores(X, y).tolist()

    assert score("absolute", [1, 1], [4, 0]) == [3, 1]
    assert score("normalized", [[1, 2], [1, 4]], [4, 0]) == [1.5, 0.25]
    assert score("cqr", [[0, 4], [0, 4], [4, 0]], [6, 1, 1]) == [2, -1, -1]


def test_a_negative_correction_shrinks_to_the_midpoint_at_most():
    reg = ConformalRegressor(score="cqr").calibrate([[-5, 5]] * 9, [0] * 9)
    assert reg.predict_interval([[0, 20], [20, 0], [0, 2]]).tolist() == [[5, 15], [5, 15], [1, 1]]


def test_crossing_quantiles_keep_their_coverage(rng):
    X, y = rng.normal(size=(20_000, 2)) * 3, rng.normal(size=20_000)
    reg = ConformalRegressor(score="cqr").calibrate(X[:10_000], y[:10_000])
    found = bqcp.coverage(y[10_000:], reg.predict_interval(X[10_000:], 0.6))
    assert abs(found - 0.4) < 4 * bqcp.PredictiveLaw(reg.posterior().coverage(0.6), 10_000).std()


def test_a_score_of_ones_own():
    reg = ConformalRegressor(score=LogRatio()).calibrate(np.ones(9), 2.0 ** np.arange(-4, 5))
    np.testing.assert_allclose(reg.predict_interval([32]), [[2, 512]])
    with pytest.warns(bqcp.CalibrationWarning):
        assert reg.predict_interval([32], 0.01).tolist() == [[-np.inf, np.inf]]


@pytest.mark.parametrize(
    ("score", "X", "message"),
    [
        ("absolute", np.ones((3, 2)), r"shape \(n,\).*\(3, 2\)"),
        ("cqr", np.ones(3), r"\(n, 2\).*\(3,\)"),
        ("normalized", [[0, 1], [0, 0], [0, 1]], "scale is not positive in row 1"),
        ("squared", np.ones(3), "score must be one of"),
        (np.subtract, np.ones(3), "interval"),
    ],
)
def test_predictions_must_suit_the_score(score, X, message):
    with pytest.raises(ValueError, match=message):
        ConformalRegressor(score=score).calibrate(X, [1, 2, 3])


class Relative:
    """Right for positive predictions alone."""

    def __call__(self, predictions, y):
        return abs(y / predictions - 1)

    def interval(self, predictions, threshold):
        return predictions * (1 - threshold), predictions * (1 + threshold)


class RelativeOfEitherSign(Relative):
    def interval(self, predictions, threshold):
        return predictions - threshold * abs(predictions), predictions + threshold * abs(
            predictions
        )


class Ratio:
    """Each row lies on its own bound, but for a negative prediction the bound then falls."""

    def __call__(self, predictions, y):
        return y / predictions

    def interval(self, predictions, threshold):
        return -np.inf, predictions * threshold


class Above:
    def __call__(self, predictions, y):
        return y - predictions

    def interval(self, predictions, threshold):
        return -np.inf, predictions + threshold


class Standardised(Above):
    def __call__(self, predictions, y):
        return y - predictions + predictions.std()


@pytest.mark.parametrize("y", [-1.0, -3.0])
def test_a_row_outside_its_own_interval_is_named(y):
    predictions, observed = np.full(10_000, 2.0), np.full(10_000, 3.0)
    predictions[7_001], observed[7_001] = -2, y
    with pytest.raises(bqcp.InputError, match=r"row 7001.*outside the interval") as caught:
        ConformalRegressor(score=Relative()).calibrate(predictions, observed)
    assert (caught.value.field, caught.value.row) == ("score", 7_001)


@pytest.mark.parametrize(
    ("score", "message"), [(Ratio(), "outside the interval"), (Standardised(), "row by itself")]
)
def test_scores_that_void_the_guarantee_are_refused(rng, score, message):
    with pytest.raises(bqcp.InputError, match=message):
        ConformalRegressor(score=score).calibrate(*rng.normal(size=(2, 100)))


@pytest.mark.parametrize("score", [RelativeOfEitherSign(), Above()])
def test_own_scores_cover_predictions_of_both_signs(rng, score):
    f, noise = rng.normal(size=(2, 400, 119))
    y, shares = f * (1 + noise), []
    for predictions, observed in zip(f, y, strict=True):
        reg = ConformalRegressor(score=score).calibrate(predictions[:19], observed[:19])
        shares.append(bqcp.coverage(observed[19:], reg.predict_interval(predictions[19:])))
    assert abs(np.mean(shares) - 0.9) < 3 * np.std(shares) / 400**0.5


@pytest.mark.parametrize("score", [Relative(), LogRatio()])
@pytest.mark.parametrize("error", [0, 1e-14, 1e-6, 0.1])
def test_rounding_in_an_own_score_is_no_fault(rng, score, error):
    f = rng.lognormal(size=99)
    y = f * (1 + error * rng.normal(size=99))
    reg = ConformalRegressor(score=score).calibrate(f, y)
    lower, upper = score.interval(f, reg.scores_)
    assert ((lower <= y) & (y <= upper)).all()
    np.testing.assert_allclose(reg.scores_, score(f, y), atol=1e-14)


def test_a_one_sided_score():
    reg = ConformalRegressor(score=Above()).calibrate([0] * 9, range(9))
    assert reg.predict_interval([1, 2]).tolist() == [[-np.inf, 9], [-np.inf, 10]]
    with pytest.warns(bqcp.CalibrationWarning):
        assert reg.predict_frame([1], [0.01, 0.1]).upper.tolist() == [np.inf, 9]
