"""Labels are the same in every container, short or long."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bqcp
from bqcp.inputs.labels import MANY_ROWS, as_labels, factorize, group_codes

DAYS = [dt.date(2024, 1, 1), dt.date(2024, 1, 2)]
TEXT_CONTAINERS = [
    list,
    lambda v: np.array(v, dtype=object),
    pd.Series,
    lambda v: pd.Series(v, dtype="category"),
    pl.Series,
    lambda v: pl.Series(v, dtype=pl.Categorical),
    pa.array,
    lambda v: pa.chunked_array([v]),
    lambda v: pa.chunked_array([v]).dictionary_encode(),
    lambda v: pa.table({"only": v}),
]


def by_group(groups):
    """A calibration whose median threshold tells which of the rows a label belongs to."""
    y = np.arange(1, len(groups) + 1)
    return bqcp.ConformalRegressor(weighting=bqcp.Groups()).calibrate(0 * y, y, groups)


@pytest.mark.parametrize("rows", [50, MANY_ROWS + 1])
@pytest.mark.parametrize("convert", [np.array, *TEXT_CONTAINERS])
def test_text_is_coded_in_order_of_appearance(rng, convert, rows):
    names = ["ab", "ba", "Łódź", "a", "a ", "b" * 9]
    labels = [names[code] for code in rng.integers(6, size=rows)]
    labels[-1] = "".join(["a", "b"])  # equal to another label, but not the same object
    codes, distinct = factorize(convert(labels), "groups")
    assert distinct == list(dict.fromkeys(labels))
    assert [distinct[code] for code in codes] == labels
    assert as_labels(convert(labels), "groups").tolist() == labels


@pytest.mark.parametrize("rows", [5, MANY_ROWS + 1])
@pytest.mark.parametrize("convert", TEXT_CONTAINERS)
def test_a_missing_label_names_its_row(convert, rows):
    with pytest.raises(bqcp.InputError, match="missing") as caught:
        factorize(convert(["a"] * rows + [None, "b"]), "groups")
    assert (caught.value.field, caught.value.row) == ("groups", rows)


def test_masked_labels_are_missing():
    masked = np.ma.masked_equal([0, -9999, 1], -9999)
    for call in (
        lambda: by_group(masked),
        lambda: bqcp.Posterior.by_group([1, 2, 3], masked),
        lambda: bqcp.ConformalClassifier().calibrate(
            [[0.5, 0.5]] * 3, np.ma.masked_equal([0, 1, 0], 1)
        ),
        lambda: bqcp.coverage_by_group([0] * 3, [[0, 1]] * 3, masked),
    ):
        with pytest.raises(bqcp.InputError, match="missing in row 1"):
            call()
    assert by_group(np.ma.masked_equal([4, 5], -9999)).threshold(0.5, context=[5]) == 2


def test_a_group_that_spells_a_missing_value_is_named():
    with pytest.warns(bqcp.CalibrationWarning, match="'NA' in 2 of 3 rows") as caught:
        assert group_codes(["EU", "NA", "NA"], "context")[1] == ["EU", "NA"]
    assert (caught[0].message.field, caught[0].message.row) == ("context", 1)
    assert group_codes(["none", "Nan", "na"], "context")[1] == ["Nan", "na", "none"]


KEYS = {"shop": ["b", "a", "a"], "day": [1, 10, 2]}
TUPLES = list(zip(*KEYS.values(), strict=True))
SEVERAL_KEYS = [
    TUPLES,
    list(map(list, TUPLES)),
    np.array(TUPLES, dtype=object),
    pd.Series(TUPLES),
    pd.MultiIndex.from_tuples(TUPLES),
    pd.DataFrame(KEYS),
    pl.DataFrame(KEYS),
    pa.table(KEYS),
]


@pytest.mark.parametrize("keys", SEVERAL_KEYS)
def test_several_keys_make_one_group(keys, tmp_path):
    by_group(keys).save(tmp_path / "file")
    reg = bqcp.load(tmp_path / "file")
    assert list(reg.posterior().labels) == [("a", 2), ("a", 10), ("b", 1)]
    for asked in SEVERAL_KEYS:
        assert reg.threshold(0.5, context=asked).tolist() == [1, 2, 3]


@pytest.mark.parametrize("convert", [list, pd.Series, pd.DataFrame])
def test_a_missing_key_is_refused(convert):
    with pytest.raises(bqcp.InputError, match="missing in row 1"):
        by_group(convert([("a", 1), ("a", None)]))


@pytest.mark.parametrize(
    "forms",
    [
        [
            DAYS,
            pl.Series(DAYS),
            pa.array(DAYS),
            pd.Series(pd.to_datetime(DAYS)),
            np.array(DAYS, "M8[ns]"),
            list(pd.to_datetime(DAYS)),
            [dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 2)],
        ],
        [
            pd.Series(pd.to_datetime(DAYS)).dt.tz_localize("Asia/Tokyo"),
            pl.Series(DAYS).cast(pl.Datetime).dt.replace_time_zone("Asia/Tokyo"),
        ],
        [[dt.timedelta(1), dt.timedelta(2)], np.array([1, 2], "m8[D]").astype("m8[ns]")],
        [
            pl.DataFrame({"shop": ["a", "a"], "day": DAYS}),
            pd.DataFrame({"shop": ["a", "a"], "day": pd.to_datetime(DAYS)}),
            [("a", day) for day in DAYS],
        ],
    ],
)
def test_dates_are_the_same_groups_in_every_library(forms):
    for calibrated in forms:
        for asked in forms:
            assert by_group(calibrated).threshold(0.5, context=asked).tolist() == [1, 2]
