import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import bqcp
from bqcp import CalibrationWarning, ConformalRegressor

F, Y = np.full(99, 100), np.arange(1, 100)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda v: v[:, None],
        lambda v: v.astype(np.uint8),
        lambda v: v.astype(np.float32),
        lambda v: pd.Series(v, index=1000 * v[0] + np.random.default_rng(0).permutation(len(v))),
        lambda v: pd.Series(v, dtype="Int64"),
        lambda v: pd.DataFrame({"v": v}),
        pl.Series,
        lambda v: pl.DataFrame({"v": v}),
    ],
)
def test_any_container_is_read_by_position(convert):
    for f, y in ((convert(F), convert(Y)), (F, convert(Y)), (convert(F), Y)):
        intervals = ConformalRegressor().calibrate(f, y).predict_interval(convert(Y[:2]))
        assert intervals.tolist() == [[-89, 91], [-88, 92]]


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_scaled_data_give_scaled_intervals(scale):
    intervals = ConformalRegressor().calibrate(F * scale, Y * scale).predict_interval([scale])
    np.testing.assert_allclose(intervals / scale, [[-89, 91]], rtol=1e-12)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([1, np.nan], [1, 2], "predictions.* missing in row 1"),
        ([1, 2], pd.Series([1, None], dtype="Int64"), "y is missing in row 1"),
        ([1, 2], pl.Series([1, None]), "y is missing in row 1"),
        ([1, 2], [np.inf, 2], "y is infinite in row 0"),
        ([], [], "no rows"),
        ([1, 2, 3], [1, 2], "X has 3, y has 2"),
    ],
)
def test_bad_rows_are_refused_and_the_earlier_calibration_stays(X, y, message):
    reg = ConformalRegressor().calibrate(F, Y)
    with pytest.raises(ValueError, match=message):
        reg.calibrate(X, y)
    assert reg.threshold() == 90


def test_misuse_is_named():
    with pytest.raises(ValueError, match="Call calibrate first"):
        ConformalRegressor().predict_interval([1])
    with pytest.raises(ValueError, match="no weighting"):
        ConformalRegressor().calibrate(F, Y, context=Y)
    with pytest.raises(ValueError, match=r"ByClass.* is for a classifier"):
        ConformalRegressor(weighting=bqcp.ByClass()).calibrate(F, Y)
    with pytest.raises(ValueError, match=r"Pass an instance: Groups\(\)"):
        ConformalRegressor(weighting=bqcp.Groups).calibrate(F, Y, Y)
    with pytest.raises(ValueError, match="law must be"):
        ConformalRegressor(law="flat").calibrate(F, Y)
    with pytest.raises(ValueError, match="str is neither"):
        ConformalRegressor("cqr").calibrate(F, Y)


def test_too_few_rows_give_the_whole_line_and_one_warning():
    reg = ConformalRegressor().calibrate(F[:8], Y[:8])
    with pytest.warns(CalibrationWarning, match="needs 9") as caught:
        assert reg.predict_interval([0, 1]).tolist() == [[-np.inf, np.inf]] * 2
    assert [warning.filename for warning in caught] == [__file__]


def test_several_alphas_and_rows_equal_single_calls(rng):
    reg, new, alphas = ConformalRegressor().calibrate(F, Y), rng.normal(size=3), [0.1, 0.45]
    singles = [[reg.predict_interval([f], alpha, 0.9)[0] for alpha in alphas] for f in new]
    assert reg.predict_interval(new, alphas, 0.9).tolist() == np.swapaxes(singles, 1, 2).tolist()


@pytest.fixture
def houses(rng):
    X = pd.DataFrame({"area": rng.random(400), "town": rng.choice(["a", "b"], 400)})
    return X, X.area + 5 * (X.town == "a") + rng.normal(scale=0.1, size=400)


def fitted(estimator, X, y):
    encode = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    return make_pipeline(encode, estimator).fit(X, y)


def test_a_pipeline_on_text_columns_survives_copying(houses):
    train, calibration, (X, _) = bqcp.three_way_split(*houses, rng=0)
    model = fitted(LinearRegression(), *train)
    reg = ConformalRegressor(model).calibrate(*calibration)
    bare = ConformalRegressor().calibrate(model.predict(calibration[0]), calibration[1])
    cloned = clone(reg)
    assert not hasattr(cloned, "scores_")
    copies = pickle.loads(pickle.dumps(reg)), copy.deepcopy(reg), cloned.calibrate(*calibration)
    for other in (*copies, ConformalRegressor(model.predict).calibrate(*calibration)):
        np.testing.assert_array_equal(
            other.predict_interval(X), bare.predict_interval(model.predict(X))
        )


def test_two_quantile_models(houses):
    train, calibration, (X, y) = bqcp.three_way_split(*houses, rng=0)
    pair = [fitted(QuantileRegressor(quantile=q, alpha=0), *train) for q in (0.05, 0.95)]
    reg = ConformalRegressor(pair, "cqr").calibrate(*calibration)
    assert bqcp.mean_width(reg.predict_interval(X)) < 0.5
    error = bqcp.PredictiveLaw(reg.posterior().coverage(), len(y)).std()
    assert abs(bqcp.coverage(y, reg.predict_interval(X)) - 0.9) < 4 * error


def test_changing_a_parameter_drops_the_calibration():
    reg = ConformalRegressor().calibrate(F, Y).set_params(score="cqr")
    assert repr(reg) == "ConformalRegressor(score='cqr')"
    with pytest.raises(ValueError, match="not calibrated"):
        reg.threshold()


def test_the_frame_has_its_declared_columns():
    reg = ConformalRegressor().calibrate(np.zeros(200), np.arange(1, 201))
    frame = reg.predict_frame(pd.Series([0, 10], index=["p", "q"]), [0.1, 0.2])
    assert frame.index.tolist() == ["p", "p", "q", "q"]
    assert frame.iloc[2, -3:].to_dict() == {
        "fallback": False,
        "kind": "exact",
        "coverage_of": "all rows",
    }
    assert frame.iloc[2, :-3].to_dict() == pytest.approx(
        {
            "prediction": 10,
            "lower": -171,
            "upper": 191,
            "alpha": 0.1,
            "confidence": np.nan,
            "threshold": 181,
            "n_eff": 201,
            "bandwidth": np.nan,
            "threshold_std": (200 * 0.1 * 0.9) ** 0.5,
            "p_infinite": 0.9**200,
            "coverage_mean": 181 / 201,
            "coverage_lower": 0.8638,
        },
        rel=1e-3,
        nan_ok=True,
    )
    assert (reg.predict_frame([0], confidence=0.99).coverage_lower >= 0.9).all()


def test_the_split_is_a_partition_that_keeps_rows_together():
    ids = np.arange(10)
    arrays = ids, pd.Series(ids, index=ids[::-1]), pl.DataFrame({"id": ids}), ids.tolist()
    parts = bqcp.three_way_split(*arrays, sizes=(4, 4, 2), rng=1)
    assert [len(part[0]) for part in parts] == [4, 4, 2]
    assert sorted(np.concatenate([part[0] for part in parts])) == ids.tolist()
    for array, series, frame, listed in parts:
        assert array.tolist() == series.tolist() == frame["id"].to_list() == listed
    with pytest.raises(ValueError, match="too few"):
        bqcp.three_way_split([1, 2])
    with pytest.raises(ValueError, match="equally many"):
        bqcp.three_way_split(ids, ids[1:])
