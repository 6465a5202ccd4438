import numpy as np
import pandas as pd
import pytest

import bqcp

POINTS = "--observed y --predicted yhat"


@pytest.mark.parametrize(
    ("options", "settings", "columns"),
    [
        ("--predicted w --score relative", {"score": "relative"}, "w"),
        ("--predicted w --score log --side upper", {"score": "log", "side": "upper"}, "w"),
        ("--predicted yhat --bounds 0,", {"bounds": (0, None)}, "yhat"),
        ("--predicted yhat --score adaptive", {"score": "adaptive"}, "yhat"),
        (
            "--predicted yhat --adapt lat,label,day --seed 3",
            {"score": "adaptive", "random_state": 3},
            ["yhat", "lat", "label", "day"],
        ),
        (
            "--quantiles lo,yhat,hi --side equal_tails --bounds -1,1",
            {"score": "cqr", "side": "equal_tails", "bounds": (-1, 1)},
            ["lo", "yhat", "hi"],
        ),
    ],
)
def test_each_shape_is_the_librarys_also_once_saved(
    options, settings, columns, run, predict, tables
):
    cal, new = tables
    expected = bqcp.ConformalRegressor(**settings).calibrate(cal[columns], cal.lon)
    run(f"calibrate cal.csv --observed lon {options}")
    found = predict(f"cal.bqcp new.csv {options}")[["lower", "upper"]]
    np.testing.assert_allclose(found, expected.predict_interval(new[columns]))
    run("report cal.bqcp --test new.csv")
    assert "contradicts" in run("predict cal.bqcp new.csv --bounds 5,6", code=2).stderr


def test_intervals_that_fill_their_bounds_pass_no_check(run, tables):
    options = "--observed lon --predicted lat --bounds 0,1 --alpha 0.003"
    run(f"predict cal.csv new.csv {options} -o out.csv")
    assert "unbounded" in run("check out.csv --observed lon --minimum 0.8", code=4).output
    assert "unbounded" in run(f"check cal.csv new.csv {options} --minimum 0.8", code=4).output


def test_top_k_sets_have_one_size(predict, tables):
    found = predict("cal.csv new.csv --observed label --probabilities 'p_*' --score top_k")
    assert set(found["size"]) == {2}


def test_adapt_reads_text_gaps_and_decimal_commas_in_any_format(run, predict, rng):
    table = pd.DataFrame({"yhat": 0.0, "shop": rng.choice(["north", "south", None], 900)})
    table["size"] = np.where(rng.random(900) < 0.2, np.nan, rng.random(900).round(2))
    table["open"] = rng.random(900) < 0.5
    scale = 4.0 ** table.shop.isna() * 4.0 ** (table["size"] > 0.5) * 4.0**table.open
    table["y"] = scale * rng.normal(size=900)
    table[:600].to_parquet("cal.parquet")
    table[600:].to_parquet("new.parquet")
    table[600:].to_csv("new.csv", sep=";", decimal=",", index=False)
    run(f"calibrate cal.parquet {POINTS} --adapt shop,size,open")
    expected = predict("cal.bqcp new.parquet")
    assert np.corrcoef(np.log(expected.upper - expected.lower), np.log(scale[600:]))[0, 1] > 0.85
    assert (predict("cal.bqcp new.csv").upper == expected.upper).all()


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"])
def test_adapt_reads_dates_as_people_write_them(form, predict, tables):
    cal = tables[0].assign(y=lambda table: table.y * (1 + table.index))
    cal.to_csv("iso.csv", index=False)
    cal.assign(day=pd.to_datetime(cal.day).dt.strftime(form)).to_csv("cal.csv", index=False)
    iso, found = (predict(f"{one}.csv new.csv {POINTS} --adapt day") for one in ("iso", "cal"))
    assert (found.upper == iso.upper).all()
    assert (found.upper - found.lower).std() > 10


def test_an_adaptive_score_from_python_takes_its_columns_by_name(run, predict, tables):
    cal, new = tables
    reg = bqcp.ConformalRegressor(lambda X: X.lon, "adaptive")
    reg.calibrate(cal[["lon", "w"]], cal.y * cal.w**3).save("cal.bqcp")
    assert "'w'" in run("predict cal.bqcp new.csv --predicted lon --adapt lat", code=1).stderr
    found = predict("cal.bqcp new.csv --predicted lon --adapt w")[["lower", "upper"]]
    np.testing.assert_allclose(found, reg.predict_interval(new))


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (f"{POINTS} --adapt Y", 1, "both the outcome and in --adapt"),
        (f"{POINTS} --adapt nothing", 1, "nothing"),
        (f"{POINTS} --adapt lon --scale w", 2, "only one of --scale and --adapt"),
        (f"{POINTS} --adapt lon --score log", 2, "only one of --adapt and --score"),
        (f"{POINTS} --score lac", 2, "needs --probabilities"),
        (f"{POINTS} --score log", 1, "column 'yhat'"),
        (f"{POINTS} --bounds 0,inf", 1, "is outside bounds"),
        (f"{POINTS} --bounds 1,0", 2, "lowest and then the highest"),
        ("--observed y --quantiles lo,hi --score log", 2, "needs --predicted"),
        ("--observed label --probabilities 'p_*' --side upper", 2, "needs --predicted"),
    ],
)
def test_shapes_that_cannot_be_had_are_refused(options, code, message, run, tables):
    assert message in run(f"calibrate cal.csv {options}", code=code).stderr
