"""Rows are read by position, unless an index shows that they were shuffled apart."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from scipy import sparse, stats

import bqcp
from bqcp.inputs.columns import require_aligned

Y = pd.Series([1.0, 3.0, 2.0])
INTERVALS = pd.DataFrame({"lower": Y, "upper": Y})


def forecast():
    return bqcp.ConformalRegressor().calibrate(Y, 2 * Y).predict_distribution(Y)


@pytest.mark.parametrize(
    "call",
    [
        lambda y: bqcp.coverage(y, INTERVALS),
        lambda y: bqcp.interval_score(y, INTERVALS),
        lambda y: bqcp.coverage_by_size(y, INTERVALS),
        lambda y: bqcp.coverage_by_group(Y.to_numpy(), INTERVALS, y),
        lambda y: bqcp.three_way_split(INTERVALS, y, sizes=(1, 1, 1)),
        lambda y: bqcp.false_negative_loss(Y.to_frame(), y.to_frame() > 1),
        lambda y: bqcp.step_loss(Y, y, bound=3),
        lambda y: bqcp.design_effect(Y, bqcp.Serial(y)),
        lambda y: forecast().crps(y),
        lambda y: forecast().pit(y),
        lambda y: forecast().band().at(y),
        lambda y: bqcp.ConformalOutliers().calibrate(Y).report(Y, units=y),
        lambda y: bqcp.ConformalDecision().calibrate(Y / 3, Y > 1).report(Y / 3, units=y),
        lambda y: bqcp.plots.intervals(INTERVALS, y, ax=Figure().subplots()),
        lambda y: bqcp.plots.place_map(INTERVALS, y.to_frame("width"), ax=Figure().subplots()),
    ],
)
def test_an_argument_sorted_alone_is_refused(call):
    call(Y)
    with pytest.raises(bqcp.InputError, match=r"another order.*\.loc.*to_numpy") as caught:
        call(Y.sort_values())
    assert caught.value.row == 1


DAYS = pd.date_range("2024-01-01", periods=3, tz="UTC")
PAIRS = pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)])


@pytest.mark.parametrize(
    ("first", "second", "refused"),
    [
        ([7, 2, 5], [0, 1, 2], False),
        ([0, 0, 1], [0, 1, 1], False),
        ([0, 1, 2], ["2", "1", "0"], False),
        ([0, np.nan, 2], [0, np.nan, 2], False),
        (DAYS, DAYS.tz_convert("Asia/Tokyo"), False),
        (DAYS, [2, 1, 0], False),
        (PAIRS, [2, 1, 0], False),
        ([0, 0, 1], [0, 1, 0], True),
        ([0, 1, 2], [2.0, 1.0, 0.0], True),
        (DAYS, DAYS[::-1], True),
        (PAIRS, PAIRS[::-1], True),
    ],
)
def test_only_the_same_labels_in_another_order_are_refused(first, second, refused):
    arguments = {"X": Y.set_axis(first), "y": Y.set_axis(second), "context": None}
    if refused:
        with pytest.raises(bqcp.InputError):
            require_aligned(**arguments)
    else:
        assert require_aligned(**arguments) is None


def test_a_split_keeps_each_container():
    ids = np.arange(8)
    arrays = (
        ids,
        pa.table({"id": ids}),
        pa.array(ids),
        pl.Series(ids),
        sparse.coo_array(ids[:, None]),
    )
    for array, table, column, series, matrix in bqcp.three_way_split(*arrays, rng=0):
        assert array.tolist() == table["id"].to_pylist() == column.to_pylist() == series.to_list()
        assert array.tolist() == matrix.toarray()[:, 0].tolist()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_multiprocessing_backend_gives_the_same_results():
    def run(n_jobs):
        return bqcp.simulate_coverage(
            stats.norm(), n=2000, rule=lambda s: s[:, 1800], rng=0, n_jobs=n_jobs
        ).draws

    expected = run(None)
    with joblib.parallel_config(backend="multiprocessing"):
        np.testing.assert_array_equal(run(2), expected)


def test_each_of_several_contexts_is_checked_against_the_rows():
    reg = bqcp.ConformalRegressor(weighting=[bqcp.Groups(), bqcp.Decay(9)])
    reg.calibrate(Y, Y, [Y > 0, Y])
    for call in (
        lambda context: reg.calibrate(Y, Y, context),
        lambda context: reg.predict_interval(Y, 0.5, context=context),
        lambda context: reg.report(Y, Y, context=context),
    ):
        with pytest.raises(bqcp.InputError, match=r"context\[1\]\.loc") as caught:
            call([[True] * 3, Y.sort_values()])
        assert (caught.value.field, caught.value.row) == ("context", 1)
