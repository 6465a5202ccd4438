"""--units, --time, --independent and --design-effect."""

import json

import numpy as np
import pandas as pd
import pytest

import bqcp

COLUMNS = "--observed y --predicted yhat"


@pytest.fixture
def visits(run):
    """Eight rows for each patient, in cal.csv and, in no order, in test.csv."""
    rng, patient = np.random.default_rng(0), np.arange(1200) // 8
    days = pd.date_range("2020-01-01", periods=150)[patient]
    cal, test = (
        pd.DataFrame(
            {
                "y": (rng.normal(size=150)[patient] + 0.3 * rng.normal(size=1200)).round(6),
                "yhat": 0.0,
                "patient": [f"p{one}" for one in patient],
                "step": patient + 0.5,
                "day": days,
                "written": days.strftime("%d.%m.%Y"),
            }
        )
        for _ in range(2)
    )
    cal.to_csv("cal.csv", index=False)
    cal.sample(frac=1, random_state=0).to_parquet("shuffled.parquet", index=False)
    test.sample(frac=1, random_state=0).to_csv("test.csv", index=False)
    test[["y", "yhat"]].to_csv("new.csv", index=False)
    return cal


@pytest.mark.parametrize("file", ["cal.csv", "shuffled.parquet"])
@pytest.mark.parametrize("option", ["units patient", "time step", "time day", "time written"])
def test_options_give_what_the_library_gives(visits, run, predict, option, file):
    units = visits.patient if "units" in option else bqcp.Serial(visits.step)
    expected = bqcp.Posterior(abs(visits.y), units=units).threshold(0.1, 0.9)
    assert expected > bqcp.Posterior(abs(visits.y)).threshold(0.1, 0.9)
    assert not run(f"calibrate {file} {COLUMNS} --{option} -o cal.bqcp").stderr.count("Warning")
    assert set(predict("cal.bqcp new.csv --confidence 0.9").threshold) == {expected}


def test_a_half_life_keeps_its_times_beside_units(visits, predict):
    line = f"cal.csv test.csv {COLUMNS} --half-life 900days --time day --confidence 0.9"
    series, units, plain = (
        predict(f"{line} {more}").n_eff[0] for more in ("", "--units patient", "--independent")
    )
    assert max(series, units) < plain / 3


def test_the_warning_names_the_options(visits, run):
    line = f"predict cal.csv new.csv {COLUMNS} --confidence 0.9"
    [warning] = run(line).stderr.splitlines()
    assert all(word in warning for word in ("--units", "--time", "--independent"))
    assert not run(f"{line} --independent").stderr


def test_check_counts_units(visits, run):
    def effect(arguments):
        printed = run(f"check {arguments} --minimum 0.5 --json").stdout
        return json.loads(printed)["design_effect"]

    run(f"calibrate cal.csv {COLUMNS} --units patient -o units.bqcp")
    run(f"calibrate cal.csv {COLUMNS} --independent -o plain.bqcp")
    run("predict units.bqcp test.csv -o out.csv")
    assert effect("out.csv --observed y") == effect("plain.bqcp test.csv") == 1
    expected = effect("out.csv --observed y --units patient")
    assert expected > 3
    assert effect("units.bqcp test.csv") == expected
    assert effect("plain.bqcp test.csv --units patient") == expected
    assert effect("out.csv --observed y --time day") > 3
    assert "no column 'patient'" in run("check units.bqcp new.csv --minimum 0.5").stderr


def test_mistakes_are_named(visits, run):
    start = f"calibrate cal.csv {COLUMNS} -o cal.bqcp"
    assert "only one of --units and --time" in run(f"{start} --units patient --time day", 2).stderr
    assert "'nobody'" in run(f"{start} --units nobody", 1).stderr
    assert "line 2, column 'patient'" in run(f"{start} --time patient", 1).stderr
    run(f"{start} --independent")
    assert "contradicts" in run("predict cal.bqcp new.csv --units patient", 2).stderr
    assert "'nobody'" in run("check cal.bqcp test.csv --units nobody", 1).stderr


def test_a_plan_takes_a_design_effect(run):
    printed = run("plan --tolerance 0.02 --design-effect 4").stdout
    assert [line.split()[0] for line in printed.splitlines()[1:4]] == ["9", "114", "2,600"]
    for rows, finite in ((112, False), (116, True)):
        copies = np.arange(rows) // 4
        assert (bqcp.Posterior(copies, units=copies).rank(0.1, 0.95) <= rows) == finite
    run("plan --design-effect 0.5", 2)
    run("plan --design-effect nan", 1)
