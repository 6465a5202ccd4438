"""Responses and predictions of several columns are matched by name, and never misread."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bqcp

RNG = np.random.default_rng(0)
PREDICTED = pd.DataFrame(RNG.normal([0, 50], 1, (120, 2)), columns=["cost", "time"])
Y = PREDICTED + RNG.normal(0, [1, 4], (120, 2))
LIBRARIES = pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])


def swapped(frame, library):
    return library(frame[["time", "cost"]])


@LIBRARIES
def test_a_box_takes_its_names_from_either_side(library):
    named_y = bqcp.ConformalRegressor().calibrate(PREDICTED.to_numpy(), Y)
    np.testing.assert_array_equal(
        named_y.predict_interval(swapped(PREDICTED, library)), named_y.predict_interval(PREDICTED)
    )
    named_x = bqcp.ConformalRegressor().calibrate(PREDICTED, Y.to_numpy())
    np.testing.assert_array_equal(
        named_x.p_values(PREDICTED, swapped(Y, library)), named_x.p_values(PREDICTED, Y)
    )


@LIBRARIES
def test_metric_responses_are_matched_by_name_also_after_saving(library, tmp_path):
    sets = bqcp.MetricConformal(score="distance", model=lambda X: X)
    sets.fit(PREDICTED[:60], Y[:60]).calibrate(PREDICTED[60:], Y[60:]).save(tmp_path / "sets")
    loaded = bqcp.load(tmp_path / "sets", model=sets.model)
    inside = loaded.contains(swapped(PREDICTED, library), swapped(Y, library))
    np.testing.assert_array_equal(inside, sets.contains(PREDICTED, Y))
    assert 0.8 < inside.mean() < 1


def test_metrics_read_boxes_or_refuse_them():
    reg = bqcp.ConformalRegressor().calibrate(PREDICTED, Y)
    boxes, frame = reg.predict_interval(PREDICTED), reg.predict_frame(PREDICTED)
    hits = ((boxes[..., 0] <= Y) & (boxes[..., 1] >= Y)).all(axis=1)
    np.testing.assert_array_equal(bqcp.covered(Y[["time", "cost"]], frame), hits)
    np.testing.assert_array_equal(bqcp.covered(Y.to_numpy().tolist(), boxes.tolist()), hits)
    with pytest.raises(bqcp.InputError, match="lower_cost"):
        bqcp.mean_width(frame)
    table = bqcp.coverage_by_group(Y, boxes, np.arange(120) // 60)
    np.testing.assert_allclose(table.coverage, [hits[:60].mean(), hits[60:].mean()])
    np.testing.assert_allclose(table.mean_size, np.diff(boxes[0]).prod() ** 0.5)
    assert bqcp.coverage_by_size(Y, frame).n.tolist() == [120]
    for call in (bqcp.mean_width, lambda boxes: bqcp.coverage(Y.cost, boxes)):
        with pytest.raises(bqcp.InputError, match=r"boxes\[:, j\]"):
            call(boxes)


@pytest.mark.parametrize("alphas", [[0.1, 0.3], [0.3, 0.1]])
def test_intervals_at_two_alphas_are_no_boxes(alphas):
    reg = bqcp.ConformalRegressor().calibrate(PREDICTED.cost, Y.cost)
    widths = bqcp.mean_width(reg.predict_interval(PREDICTED.cost, alphas))
    np.testing.assert_allclose(widths, 2 * reg.threshold(alphas))


P = RNG.beta(0.3, 0.3, 300)
LABELS = np.where(RNG.random(300) < P, "fraud", "ok")


@pytest.mark.parametrize(
    "column",
    [P, pd.Series(P, name="fraud"), pd.Series(1 - P, name="ok"), pl.DataFrame({"ok": 1 - P})],
)
def test_a_single_column_is_its_namesakes_or_else_the_positive_classes(column):
    decision = bqcp.ConformalDecision(control="recall", positive="fraud")
    expected = decision.calibrate(P, LABELS).select(P)
    for calibrated_on in (column, pd.DataFrame({"fraud": P, "ok": 1 - P})):
        selected = decision.calibrate(calibrated_on, LABELS).select(column)
        assert np.count_nonzero(selected != expected) <= 1  # the row at the threshold may round


def test_alphas_indexed_by_class_are_not_taken_for_several_levels():
    clf = bqcp.ConformalClassifier(classes=["fraud", "ok"], weighting=bqcp.ByClass())
    clf.calibrate(table := np.column_stack([P, 1 - P]), LABELS)
    with pytest.raises(bqcp.InputError, match="to_dict"):
        clf.predict_set(table, pd.Series({"ok": 0.1, "fraud": 0.05}))
    assert clf.predict_set(table, pd.Series([0.1, 0.05])).shape == (300, 2, 2)


def test_a_feature_that_turns_into_text_gets_a_warning():
    X = PREDICTED.rename(columns={"time": "price"})
    reg = bqcp.ConformalRegressor(score="adaptive").calibrate(
        pd.concat([X, X + 1], ignore_index=True), RNG.normal(size=240)
    )
    reg.predict_interval(X.assign(price="N/A"))
    with pytest.warns(bqcp.CalibrationWarning, match="'price' of X held numbers") as caught:
        reg.predict_interval(X[:2].assign(price=[None, "$1,200"]))
    assert [one.message.row for one in caught] == [1]


def test_the_columns_that_name_a_series_may_come_in_any_order(tmp_path):
    online = bqcp.OnlineConformal(bqcp.ConformalRegressor().calibrate(PREDICTED.cost, Y.cost))
    online.predict([0], series=pd.DataFrame({"shop": [1], "item": [2]}))
    online.save(tmp_path / "service")
    for one in (online, bqcp.load(tmp_path / "service")):
        one.predict([0], series=pl.DataFrame({"item": [2], "shop": [1]}))
        assert list(one.levels) == [(1, 2)]


def test_a_decisions_page_is_of_the_calibration_that_it_reported():
    decision = bqcp.ConformalDecision(positive="fraud").calibrate(P, LABELS)
    drawn, waiting = decision.report(alpha=0.3), decision.report(alpha=0.3)
    pictures = re.findall('src="[^"]+"', drawn.to_html())
    decision.calibrate(P[:50], LABELS[:50])
    assert re.findall('src="[^"]+"', waiting.to_html()) == pictures != []
