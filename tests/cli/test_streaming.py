"""`predict` gives the same table, however NEW is cut into batches."""

from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

POINTS = "--observed y --predicted yhat"
SETS = "--observed label --probabilities p_*"


def results(run, command):
    run(f"{command} -o out.csv")
    run(f"{command} -o out.parquet")
    return pd.read_csv("out.csv"), pd.read_parquet("out.parquet")


@pytest.mark.parametrize(
    "options",
    [
        POINTS,
        f"{POINTS} --group site",
        f"{POINTS} --weights w",
        f"{POINTS} --coordinates lon,lat",
        f"{POINTS} --half-life 90",
        f"{POINTS} --half-life 90d --time day",
        f"{SETS} --by-class",
        f"{SETS} --randomized",
        f"{POINTS} --coordinates lon,lat --metric haversine --bandwidth 50 --randomized",
    ],
)
def test_batches_change_nothing(run, tables, small_batches, options):
    pd.concat([tables[1][:50]] * 4).to_csv("new.csv", index=False)  # equal rows must draw apart
    command = f"predict cal.csv new.csv {options} --alpha 0.3 --confidence 0.8"
    whole = results(run, command)
    small_batches()
    for batched, expected in zip(results(run, command), whole, strict=True):
        pd.testing.assert_frame_equal(batched, expected, rtol=1e-10, atol=0)
        assert batched["threshold"].equals(expected["threshold"])
    assert pq.ParquetFile("out.parquet").num_row_groups > 2


def test_a_late_fault_is_named_and_nothing_is_written(run, tables, small_batches):
    tables[1].loc[190, "w"] = -1
    tables[1].to_csv("new.csv", index=False)
    small_batches()
    message = run(f"predict cal.csv new.csv {POINTS} --weights w -o out.csv", code=1).stderr
    assert "new.csv, line 192" in message
    assert sorted(path.name for path in Path().iterdir()) == ["cal.csv", "new.csv"]


def test_the_last_row_may_sum_all_batches(run, predict, tables, small_batches):
    Path("new.csv").write_text("yhat\n" + "2.5\n" * 4000 + "10000\n")
    small_batches()
    assert "line 4002" in run(f"predict cal.csv new.csv {POINTS}", code=1).stderr
    assert len(predict(f"cal.csv new.csv {POINTS} --totals drop")) == 4000


def test_a_late_number_settles_the_decimal_mark_of_early_ones(predict, tables, small_batches):
    Path("new.csv").write_text("id;yhat\n" + "a;1.250\n" * 2000 + "b;0,5\n")
    small_batches()
    assert predict(f"cal.csv new.csv {POINTS}")["prediction"].unique().tolist() == [1250, 0.5]
