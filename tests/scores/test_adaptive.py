import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.tree import ExtraTreeRegressor

import bqcp
from bqcp import ConformalRegressor, InputError
from bqcp.scores.trees import RankedCovariates, Trees


def zero(X):
    return np.zeros(X.shape[0] if hasattr(X, "shape") else len(X))


def adaptive(**options):
    return ConformalRegressor(zero, "adaptive", **options)


def score_ratio(X, y, X_test, y_test):
    """The interval score of "adaptive" over that of "absolute"."""
    both = (one.calibrate(X, y) for one in (adaptive(), ConformalRegressor(zero)))
    ours, plain = (bqcp.interval_score(y_test, one.predict_interval(X_test)) for one in both)
    return ours / plain


def shops(rng, rows):
    table = pd.DataFrame(
        {
            "shop": rng.choice(["north", "south", None], rows),
            "size": np.where(rng.random(rows) < 0.3, np.nan, rng.random(rows)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=rows), "D"),
            "note": [f"order {number}" for number in range(rows)],
        }
    )
    late = table.day > "2024-03-01"
    scale = 3.0 ** table.shop.isna() * 3.0 ** table["size"].isna() * 3.0**late
    return table, (scale * rng.normal(size=rows)).to_numpy(), scale.to_numpy()


def test_trees_as_arrays_predict_as_they_were_grown(rng):
    X, y = rng.normal(size=(200, 3)).round(1), rng.normal(size=200)
    covariates = RankedCovariates(X)
    grown = [
        ExtraTreeRegressor(min_samples_leaf=leaf, random_state=0).fit(covariates.ranks[:99], y[:99])
        for leaf in (1, 99, 5)
    ]
    trees, values = Trees.joined([one.tree_ for one in grown], covariates)
    assert ([one.predict(covariates.ranks) for one in grown] == values[trees.leaves(X)].T).all()


def test_it_learns_from_text_gaps_and_dates_in_any_data_frame(rng, tmp_path):
    (table, y, _), (new, y_new, scale) = shops(rng, 2000), shops(rng, 3000)
    reg = adaptive().calibrate(table, y)
    intervals = reg.predict_interval(new)
    assert (reg.posterior().n, reg.posterior().kind) == (667, "exact")
    assert abs(bqcp.coverage(y_new, intervals) - 0.9) < 4 * (0.09 / 667 + 0.09 / 3000) ** 0.5
    widths = pd.Series(np.diff(intervals)[:, 0]).groupby(scale).median()
    assert (widths.to_numpy()[1:] > 1.7 * widths.to_numpy()[:-1]).all()

    reg.save(tmp_path / "file")
    loaded = bqcp.load(tmp_path / "file", model=zero)
    others = new.iloc[:, ::-1], new.astype({"shop": "category", "size": "Float64"}).assign(more=1)
    for other in (*others, pl.from_pandas(new), pa.table(new)):
        assert (loaded.predict_interval(other) == intervals).all()
    assert (reg.predict_interval(new[7:8]) == intervals[7:8]).all()
    assert np.isfinite(reg.predict_interval(new.assign(shop="new", size=None))).all()
    with pytest.raises(InputError, match="lacks the columns 'shop'"):
        reg.predict_interval(new.drop(columns="shop"))


def test_it_gains_where_errors_have_a_pattern_and_costs_little_where_they_have_none(rng):
    X, noise = rng.random((9000, 4)), rng.normal(size=9000)
    for y, most in [
        (noise, 1.03),
        (noise * np.exp(3 * X[:, 0]), 0.85),
        (noise + 5 * np.sin(6 * X[:, 0]), 0.45),
        (np.exp(noise), 0.9),
    ]:
        assert score_ratio(X[:1000], y[:1000], X[1000:], y[1000:]) < most


def test_without_a_model_the_first_column_is_the_prediction(rng):
    table, y, _ = shops(rng, 400)
    table.insert(0, "forecast", 100.0)
    reg = ConformalRegressor(score="adaptive").calibrate(table, y + 100)
    assert (reg.predict(table.iloc[:, ::-1]) == 100).all()
    assert np.diff(reg.predict_interval(table)).std() > 1
    for X in (table.forecast, table.drop(columns="day").to_numpy().tolist()):
        reg = ConformalRegressor(score="adaptive").calibrate(X, y + 100)
        assert 0.85 < bqcp.coverage(y + 100, reg.predict_interval(X)) < 1


@pytest.mark.parametrize(
    "make", [sparse.csr_array, lambda X: X.reshape(-1, 2, 2), lambda X: list(map(str, X))]
)
def test_an_x_that_is_no_table_leaves_the_prediction_to_learn_from(make, rng):
    X, y = make(rng.random((200, 4))), rng.normal(size=200)
    assert np.ptp(adaptive().calibrate(X, y).predict_interval(X), axis=0).max() == 0


def test_the_unit_of_y_does_not_matter(rng):
    table, y, _ = shops(rng, 300)
    plain = adaptive().calibrate(table, y).predict_interval(table)
    for unit in (1e-12, 1e12):
        scaled = adaptive().calibrate(table, y * unit).predict_interval(table)
        np.testing.assert_allclose(scaled / unit, plain, rtol=1e-6)


def test_few_rows_all_calibrate_and_give_the_absolute_score(rng):
    X, y = rng.random((70, 2)), rng.normal(size=70)
    expected = ConformalRegressor(zero).calibrate(X, y).predict_interval(X)
    assert (adaptive().calibrate(X, y).predict_interval(X) == expected).all()


@pytest.mark.parametrize("share", [0, 0.003, 0.5])
def test_errors_that_are_mostly_zero(share, rng):
    X, y = rng.random((600, 2)), (rng.random(600) < share) * 1e6
    assert bqcp.coverage(y, adaptive().calibrate(X, y).predict_interval(X)) > 0.87


def test_it_takes_sides_bounds_groups_and_several_outputs(rng):
    X, groups = rng.random((4000, 2)), rng.integers(2, size=4000)
    y = rng.exponential(size=(4000, 2)) * np.exp(3 * X)
    for target, side in ((y[:, 0], "equal_tails"), (y[:, 0], "upper"), (y, "both")):
        reg = ConformalRegressor(
            lambda X, shape=target.shape[1:]: np.ones((len(X), *shape)),
            "adaptive",
            bqcp.Groups(),
            side=side,
            bounds=(0, None),
        ).calibrate(X[:1200], target[:1200], groups[:1200])
        found = bqcp.coverage(target[1200:], reg.predict_interval(X[1200:], context=groups[1200:]))
        assert abs(found - 0.9) < 4 * (0.09 / 400 + 0.09 / 2800) ** 0.5


def test_units_stay_whole_and_a_series_calibrates_on_its_later_rows(rng):
    X, y, units = rng.random((600, 2)), rng.normal(size=600), rng.permutation(600) // 10
    reg = adaptive(weighting=bqcp.Groups())
    assert set(np.bincount(reg.calibrate(X, y, units, units).context_)) == {0, 10}
    assert set(reg.calibrate(X, y, units, bqcp.Serial(units)).context_) == set(range(40, 60))


def test_a_table_sorted_by_subject_does_not_leak_into_the_scale(rng):
    def subjects(count):
        X, effects = rng.random((count, 3)).repeat(10, axis=0), rng.normal(size=count).repeat(10)
        return X, effects + 0.2 * rng.normal(size=10 * count)

    X_new, y_new = subjects(500)
    intervals = adaptive().calibrate(*subjects(400)).predict_interval(X_new)
    assert bqcp.coverage(y_new, intervals) > 0.9 - 4 * (0.09 / 130 + 0.09 / 500) ** 0.5
