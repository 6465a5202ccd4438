"""Coverage by class, by size of prediction and in the slices that a search finds."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import bqcp


def entries(report, way):
    return report.to_dict()["parts"][way]["entries"]


def loans(rng, rows, share=0.03):
    p = stats.beta(1, 1 / share - 1).rvs(rows, rng)
    return np.column_stack([1 - p, p]), np.where(rng.random(rows) < p, "bad", "good")


def people(rng, rows=1500):
    """Northerners under 30 have five times the noise."""
    table = pd.DataFrame({"region": rng.choice(["north", "south", "west"], rows)})
    table["age"], table["f"] = rng.integers(18, 70, rows), rng.normal(0, 9, rows)
    noise = np.where((table.region == "north") & (table.age < 30), 5, 1)
    return table, table.f.to_numpy(), rng.normal(table.f, noise)


def test_a_class_that_is_never_covered_is_named_from_the_calibration_rows_alone(rng):
    p, y = loans(rng, 4000)
    report = bqcp.ConformalClassifier(classes=["good", "bad"]).calibrate(p, y).report()
    bad, rows = entries(report, "classes")[0], np.sum(y == "bad")
    assert report.verdict == "doubtful"
    assert f'for class "bad" (0 of {rows} rows)' in report.reasons[0]
    assert bad["interval"] == pytest.approx([0, 1 - 0.025 ** (1 / rows)])
    remedied = bqcp.ConformalClassifier(classes=["good", "bad"], weighting=bqcp.ByClass())
    assert remedied.calibrate(p, y).report(*loans(rng, 4000)).verdict == "supported"


def test_a_rare_class_is_counted_in_full_however_long_the_tables(rng):
    (p, y), (new_p, new_y) = loans(rng, 60_000, 0.001), loans(rng, 50_000, 0.001)
    report = bqcp.ConformalClassifier(classes=["good", "bad"]).calibrate(p, y).report(new_p, new_y)
    assert entries(report, "classes")[0]["n"] == np.sum(y == "bad") + np.sum(new_y == "bad")


def test_each_range_of_predictions_has_its_count_and_its_posterior(rng):
    f = rng.lognormal(12, 0.5, 2000)
    y = f * rng.normal(1, 0.1, 2000)
    regressor = bqcp.ConformalRegressor().calibrate(f, y)
    ranges = entries(regressor.report(), "sizes of prediction")
    assert sum(one["n"] for one in ranges) == 2000
    top = ranges[-1]
    inside = f >= float(top["label"].removesuffix(" or more").replace(",", ""))
    hits = np.sum(abs(y - f)[inside] <= regressor.threshold())
    assert (top["n"], top["covered"], top["weak"]) == (inside.sum(), hits, True)
    law = stats.beta(hits, inside.sum() + 1 - hits)
    assert [top["mean"], top["std"]] == pytest.approx([law.mean(), law.std()])
    assert top["interval"] == pytest.approx(stats.binomtest(hits, top["n"]).proportion_ci())
    assert bqcp.ConformalRegressor(score="log").calibrate(f, y).report().verdict == "supported"


@pytest.mark.parametrize(
    "container",
    [
        lambda table: table,
        lambda table: table.astype({"region": "category", "age": "Int64"}),
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda table: table.to_dict("list"),
    ],
)
def test_a_planted_slice_is_found_in_any_table(rng, container):
    table, f, y = people(rng)
    report = bqcp.ConformalRegressor().calibrate(f, y).report(calibration_slices=container(table))
    assert '"region is north and age under 30"' in report.reasons[0]


def test_a_models_features_are_searched_without_being_asked_and_slices_picks_among_them(rng):
    (table, _, y), (new, _, new_y) = people(rng), people(rng)
    regressor = bqcp.ConformalRegressor(lambda X: X["f"]).calibrate(table, y)
    assert "region is north and age under" in regressor.report().reasons[0]
    found = regressor.report(new, new_y, slices=["age"]).to_dict()["parts"]["slices"]
    assert found["rows"] == "the calibration and test rows"
    assert not any("region" in one["label"] for one in found["entries"])


def test_the_intervals_of_searched_slices_hold_together(rng):
    """Every slice has the coverage of the threshold, though the worst look far lower."""
    failed, lowest = [], []
    for _ in range(100):
        errors, features = rng.normal(size=400), rng.normal(size=(400, 10))
        regressor = bqcp.ConformalRegressor().calibrate(0 * errors, errors)
        found = entries(regressor.report(calibration_slices=features), "slices")
        truth = stats.halfnorm.cdf(regressor.threshold())
        failed.append(any(not low <= truth <= high for low, high in (o["interval"] for o in found)))
        lowest += [one["value"] for one in found]
    assert np.mean(failed) <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / 100)
    assert np.mean(lowest) == pytest.approx(0.9, abs=0.02)


def test_one_unlucky_subject_is_no_weak_slice(rng):
    subjects = rng.permutation(2000) // 50
    errors = rng.normal(size=40)[subjects] * 3 + rng.normal(size=2000)
    features = {"height": rng.normal(170, 9, 40)[subjects]}

    def weak(units):
        regressor = bqcp.ConformalRegressor().calibrate(0 * errors, errors, units=units)
        return any(
            one["weak"] for one in entries(regressor.report(calibration_slices=features), "slices")
        )

    assert weak(None)
    assert not weak(subjects)


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (lambda hard, x: np.where(hard, np.nan, x), "c is missing"),
        (lambda hard, x: np.where(hard, None, "a"), "c is missing"),
        (lambda hard, x: hard, "c is True"),
        (lambda hard, x: np.where(hard, 7, (x * 12).astype(int) // 2 * 2), "c is 7"),
        (lambda hard, x: 1e-12 * (x + hard), "c at least 1e-12"),
        (lambda hard, x: np.where(hard, np.inf, x), "c at least 0.9"),
        (
            lambda hard, x: pd.to_datetime(20089 + 300 * (x + hard), unit="D", utc=True),
            "c from 2025-10",
        ),
        (lambda hard, x: np.where(hard, "<b>\x1b", "a"), r"c is <b>\x1b"),
    ],
)
def test_any_kind_of_column_names_a_slice(rng, column, words):
    hard, x = np.arange(2000) % 10 == 0, rng.random(2000)
    hard = rng.permutation(hard)
    errors = rng.normal(0, np.where(hard, 9, 1))
    features = pd.DataFrame({"c": column(hard, x), "id": [f"p{i}" for i in range(2000)], "one": 1})
    features["lists"] = [[1]] * 2000
    report = bqcp.ConformalRegressor().calibrate(0 * x, errors).report(calibration_slices=features)
    assert f'"{words}' in report.reasons[0]
    assert "<b>" not in report.to_html()


def test_risk_has_slices_too(rng):
    p, hard = rng.beta(0.4, 0.8, (1500, 5)), rng.random(1500) < 0.1
    y = rng.random(p.shape) < np.where(hard[:, None], 1 - p, p)
    report = bqcp.ConformalMultilabel().calibrate(p, y).report(calibration_slices={"night": hard})
    assert report.reasons[0].startswith("Risk is 0.")
    assert '"night is True"' in report.reasons[0]


def test_features_follow_the_rows_that_an_adaptive_score_leaves_for_calibration(rng):
    table, f, y = people(rng, 3000)
    regressor = bqcp.ConformalRegressor(score="adaptive").calibrate(f, y)
    assert len(regressor.scores_) < 3000
    assert "region is north" in regressor.report(calibration_slices=table).reasons[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"slices": np.zeros(50)}, "pass calibration_slices"),
        ({"X": [0, 0, 0], "slices": np.zeros(50)}, "slices has 50 rows, but there are 3 test"),
        ({"calibration_slices": np.zeros(49)}, "there are 50 calibration rows"),
        ({"X": [0, 0, 0], "slices": ["age"]}, "slices names 'age'"),
        ({"X": [0, 0, 0], "slices": 3}, "cannot be"),
        ({"calibration_slices": np.zeros((50, 201))}, "the limit is 200"),
        ({"units": range(50)}, "without X"),
        ({"X": [0, 0, 0], "y": [1, 2, 3], "units": [1, 2]}, "numbers of rows differ"),
        ({"X": pd.Series([0, 0]), "slices": pd.Series([1, 2], [1, 0])}, "another order"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(bqcp.InputError, match=message):
        bqcp.ConformalRegressor().calibrate([0] * 50, range(50)).report(**arguments)
