"""The verdict of `bqcp report`, and the columns that it slices by."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

POINTS = "--observed y --predicted yhat"


def table(rng, noise=1.0, rows=1500):
    """In Zürich, rows with an income under 30,000 have this much noise."""
    frame = pd.DataFrame({"region": rng.choice(["Bern", "NA", "Zürich"], rows)})
    frame["income"] = rng.uniform(10_000, 80_000, rows).round(1)
    frame["day"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D")
    hard = (frame.region == "Zürich") & (frame.income < 30_000)
    frame["yhat"] = rng.normal(0, 9, rows)
    return frame.assign(y=rng.normal(frame.yhat, np.where(hard, noise, 1)))


def test_strict_turns_the_verdict_into_the_exit_code(run, rng):
    table(rng, 6).to_csv("cal.csv", index=False)
    table(rng).eval("y = yhat + 3 * (y - yhat)").to_csv("new.csv", index=False)
    assert "Verdict: supported" in run(f"report cal.csv {POINTS} --strict").stdout
    assert "Verdict: doubtful" in run(f"report cal.csv {POINTS} --slices '*'").stdout
    run(f"report cal.csv {POINTS} --slices '*' --strict -o r.json", 4)
    assert json.loads(Path("r.json").read_text())["verdict"] == "doubtful"
    run(f"report cal.csv {POINTS} --test new.csv --strict", 3)


@pytest.mark.parametrize(
    "save",
    [
        lambda frame: frame.to_csv("cal", index=False),
        lambda frame: frame.to_csv(
            "cal", index=False, sep=";", decimal=",", date_format="%d.%m.%Y"
        ),
        lambda frame: frame.astype({"region": "category"}).to_parquet("cal"),
    ],
)
def test_slices_read_labels_numbers_and_dates_with_gaps(run, rng, save):
    frame = table(rng, 6)
    frame.loc[::50, "income"] = np.nan
    save(frame)
    run(f"report cal {POINTS} --slices Region,income,day -o r.json")
    assert (
        '"Region is Zürich and income under 30,000"'
        in json.loads(Path("r.json").read_text())["reasons"][0]
    )
    save(frame.assign(y=np.where(frame.day < "2025-02-01", frame.y + 9, frame.y)))
    assert '"day before 2025-0' in " ".join(run(f"report cal {POINTS} --slices day").stdout.split())


def test_a_saved_calibration_is_sliced_on_the_test_table(run, rng):
    table(rng, 6).to_csv("cal.csv", index=False)
    table(rng, 6).to_csv("new.csv", index=False)
    run(f"calibrate cal.csv {POINTS}")
    assert "holds no features" in run("report cal.bqcp --slices region", 2).stderr
    assert "region is Zürich" in run("report cal.bqcp --test new.csv --slices region,income").stdout
    assert "has no column 'age'" in run("report cal.bqcp --test new.csv --slices age", 1).stderr


def test_the_units_of_the_test_table_reach_its_check(run, rng):
    for name in ("cal.csv", "new.csv"):
        copies = table(rng, rows=200).rename_axis("patient").sample(frac=1, random_state=0)
        pd.concat([copies] * 4).to_csv(name)
    run(f"report cal.csv {POINTS} --units patient --test new.csv -o r.json")
    found = json.loads(Path("r.json").read_text())
    assert found["held_out"]["design_effect"] == pytest.approx(4)
    assert found["dependence"]["independent_rows"] == pytest.approx(200, rel=0.02)
