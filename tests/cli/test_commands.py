import datetime as dt
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bqcp
from bqcp import ConformalClassifier, ConformalRegressor
from bqcp.cli import main

POINTS = "--observed y --predicted yhat"
SETS = "--observed label --probabilities p_*"
CLASSES, P = ["cat", "dog", "fox"], ["p_cat", "p_dog", "p_fox"]


def weighted(weighting, **settings):
    return ConformalRegressor(weighting=weighting, **settings)


def classifier(**settings):
    return ConformalClassifier(classes=CLASSES, **settings)


@pytest.mark.parametrize(
    ("options", "predictor", "X", "context"),
    [
        (POINTS, ConformalRegressor(), "yhat", None),
        (f"{POINTS} --scale w", ConformalRegressor(score="normalized"), ["yhat", "w"], None),
        ("--observed y --quantiles lo,hi", ConformalRegressor(score="cqr"), ["lo", "hi"], None),
        (f"{POINTS} --group site", weighted(bqcp.Groups()), "yhat", "site"),
        (
            f"{POINTS} --weights w --weight-bound 3 --law kish",
            weighted(bqcp.DensityRatio(np.asarray, 3), law="kish"),
            "yhat",
            "w",
        ),
        (
            f"{POINTS} --coordinates lon,lat --neighbors 200 --kernel gaussian",
            weighted(bqcp.GeoKernel(neighbors=200, kernel="gaussian")),
            "yhat",
            ["lon", "lat"],
        ),
        (
            f"{POINTS} --coordinates lon,lat --metric haversine --bandwidth 50 --randomized",
            weighted(bqcp.GeoKernel(50, metric="haversine", randomized=True)),
            "yhat",
            ["lon", "lat"],
        ),
        (f"{POINTS} --half-life 90", weighted(bqcp.Decay(90)), "yhat", None),
        (f"{POINTS} --half-life 1 --time w", weighted(bqcp.Decay(1)), "yhat", "w"),
        (
            f"{POINTS} --half-life 90d --time day",
            weighted(bqcp.Decay(dt.timedelta(90))),
            "yhat",
            "day",
        ),
        (SETS, classifier(), P, None),
        (
            "--observed label --probabilities p_cat,p_dog,p_fox --classes cat,dog,fox --score lac "
            "--by-class --allow-empty",
            classifier(score="lac", weighting=bqcp.ByClass(), allow_empty=True),
            P,
            None,
        ),
        (f"{SETS} --randomized --seed 4", classifier(randomized=True, random_state=4), P, None),
    ],
)
def test_options_give_what_the_library_gives(run, predict, tables, options, predictor, X, context):
    cal, new = tables
    y = "label" if X is P else "y"
    units = bqcp.Serial(cal[context]) if "--time" in options else None
    predictor.calibrate(cal[X].to_numpy(), cal[y], context and cal[context], units)
    expected = predictor.numbered(new.index).predict_frame(
        new[X].to_numpy(), 0.2, 0.8, context and new[context]
    )
    levels = "--alpha 0.2 --confidence 0.8"
    result = predict(f"cal.csv new.csv {options} {levels}")
    assert list(result) == [*new, *expected]
    if X is P:
        result["set"] = result["set"].map(json.loads)
    for name in expected:
        np.testing.assert_array_equal(result[name], expected[name], name)

    run(f"calibrate cal.csv {options}")
    printed = run(f"predict cal.csv new.csv {options} {levels}").stdout
    assert run(f"predict cal.bqcp new.csv {levels}").stdout == printed
    assert run(f"predict cal.bqcp new.csv {options} {levels}").stdout == printed
    assert (bqcp.load("cal.bqcp").scores_ == predictor.scores_).all()


def test_probabilities_are_matched_by_name_in_any_order_and_case(predict, tables):
    cal, new = tables
    expected = predict(f"cal.csv new.csv {SETS}")["set"]
    cal.rename(columns=str.upper).to_csv("cal.csv", index=False)
    new.iloc[:, ::-1].to_csv("new.csv", index=False)
    assert predict(f"cal.csv new.csv {SETS}")["set"].equals(expected)


@pytest.mark.parametrize(
    ("labels", "options", "second"),
    [([0.0, 1.0], "", "1.0"), ([False, True], "", "True"), (["n", "y"], "--classes n,y", "y")],
)
def test_one_column_is_the_probability_of_the_second_class(run, labels, options, second):
    pd.DataFrame({"y": labels * 10, "p": [0.1, 0.9] * 10}).to_csv("cal.csv", index=False)
    Path("new.csv").write_text("p\n0.8\n")
    printed = run(f"predict cal.csv new.csv --observed y --probabilities p {options}").stdout
    assert printed.splitlines()[1].startswith(f'0.8,{second},"[""{second}""]",1,')


def test_an_added_column_is_not_taken_for_a_class(run, predict, tables):
    run(f"predict cal.csv new.csv {SETS} -o out.csv")
    again = predict(f"cal.csv out.csv {SETS}")
    assert again["bqcp_set"].equals(again["set"])


def test_a_calibration_from_python_works_once_its_columns_are_named(run, predict, tables):
    cal, new = tables
    saved = ConformalRegressor(lambda X: X["yhat"], weighting=bqcp.Groups())
    saved.calibrate(cal, cal["y"], cal["site"]).save("saved.bqcp")
    assert "--predicted and --group" in run("predict saved.bqcp new.csv", code=2).stderr
    result = predict("saved.bqcp new.csv --predicted yhat --group site")
    assert (result["upper"] == saved.predict_interval(new, context=new["site"])[:, 1]).all()
    weighted(bqcp.DensityRatio(np.exp)).calibrate(cal["yhat"], cal["y"]).save("saved.bqcp")
    assert "own ratio" in run("predict saved.bqcp new.csv", code=1).stderr
    fitted = weighted(bqcp.DensityRatio.fit(cal["w"], new["w"]))
    fitted.calibrate(cal["yhat"], cal["y"], cal["w"]).save("saved.bqcp")
    assert "covariates" in run(f"predict saved.bqcp new.csv {POINTS} --weights w", code=1).stderr


def test_a_saved_kernel_takes_its_defaults_and_named_coordinates_in_any_order(run, tables):
    cal = tables[0]
    weighted(bqcp.GeoKernel()).calibrate(cal["yhat"], cal["y"], cal[["lon", "lat"]]).save("k.bqcp")
    command = f"predict k.bqcp new.csv {POINTS} --neighbors 150 --kernel bisquare --coordinates"
    assert run(f"{command} lat,lon").stdout == run(f"{command} lon,lat").stdout


@pytest.mark.parametrize(
    "option", ["--predicted lo", "--group site", "--scale w", "--law kish", "--randomized"]
)
def test_an_option_that_contradicts_a_saved_calibration_is_an_error(run, tables, option):
    run(f"calibrate cal.csv {POINTS}")
    assert f"{option} contradicts" in run(f"predict cal.bqcp new.csv {option}", code=2).stderr


@pytest.mark.parametrize(
    ("options", "code", "expected"),
    [
        ("--predicted yhat", 2, "--observed"),
        ("--observed y", 2, "--predicted, --quantiles or --probabilities"),
        (f"{POINTS} --alpha 10", 2, "10% is 0.1"),
        (f"{POINTS} --group site --weights w", 2, "only one of --group and --weights"),
        (f"{POINTS} --bandwidth 2", 2, "--bandwidth needs --coordinates"),
        (f"{POINTS} --half-life soon", 2, "a number or a duration"),
        (f"{POINTS} -o out.xlsx", 2, "must end in"),
        (f"{POINTS} -o nowhere/out.csv", 2, "no folder"),
        ("--observed y --predicted Y", 1, "both the outcome and the prediction"),
        (f"{POINTS} --scale lo", 1, "cal.csv, line 2, column 'lo': "),
        (f"{POINTS} --weights w --weight-bound 1", 1, "line 2"),
        ("--observed label --probabilities p_cat,p_dog,p_fox", 1, "line 2, column 'label'"),
        (
            "--observed label --probabilities p_cat,p_dog,w --classes cat,dog,fox",
            1,
            "line 2, columns 'p_cat', 'p_dog', 'w'",
        ),
    ],
)
def test_mistakes_are_named(run, tables, options, code, expected):
    assert expected in run(f"predict cal.csv new.csv {options}", code).stderr


def test_warnings_are_one_plain_line(run, tables):
    assert run(f"predict cal.csv new.csv {POINTS}").stderr == ""
    run(f"calibrate cal.csv {POINTS}")
    for cal in ("cal.csv", "cal.bqcp"):
        warning = run(f"predict {cal} cal.csv {POINTS}").stderr
        assert re.fullmatch(r"Warning: .*proves nothing\.\n", warning)
    result = run("predict cal.bqcp new.csv --alpha 0.001")
    assert re.fullmatch(r"Warning: .*needs 999 calibration points.*\n", result.stderr)
    assert ",-inf,inf," in result.stdout


def test_a_damaged_calibration_is_not_read_as_a_table(run, tables):
    run(f"calibrate cal.csv {POINTS}")
    Path("cal.bqcp").write_bytes(Path("cal.bqcp").read_bytes()[:500])
    assert "damaged" in run("predict cal.bqcp new.csv", code=1).stderr


def test_report_is_the_librarys(run, tables):
    cal, new = tables
    predictor = ConformalRegressor().calibrate(cal["yhat"], cal["y"])
    expected = predictor.report(new["yhat"], new["y"], 0.2, 0.9, margin=0.03)
    expected = expected.titled(
        "Q3", model="the predictions in yhat", sources=["cal.csv", "new.csv"]
    )
    levels = "--alpha 0.2 --confidence 0.9 --margin 0.03 --title Q3"
    printed = run(f"report cal.csv {POINTS} --test new.csv {levels} -o r.json -o r.html").stdout
    assert printed == f"{expected}\n"
    assert json.loads(Path("r.json").read_text()) == json.loads(expected.to_json())
    assert Path("r.html").read_text().lower().startswith("<!doctype html")

    run(f"calibrate cal.csv {POINTS}")
    assert run("report cal.bqcp --model-name v7").stdout == (
        f"{predictor.report().titled(model='v7', sources='cal.bqcp')}\n"
    )
    new.drop(columns="y").to_csv("new.csv", index=False)
    unlabelled = run("report cal.bqcp --test new.csv --model-name v7")
    expected = predictor.report(new["yhat"]).titled(model="v7", sources=["cal.bqcp", "new.csv"])
    assert unlabelled.stdout == f"{expected}\n"
    assert "cannot check its coverage" in unlabelled.stderr


def test_plan_prints_the_sizes(run):
    lines = run("plan --tolerance 0.02").stdout.splitlines()
    assert [line.split()[0] for line in lines[1:4]] == ["9", "29", "650"]
    assert "at least 88% with probability 95%" in lines[3]


@pytest.mark.parametrize(
    ("covered", "verdict", "code"), [(92, "undecided", 4), (97, "pass", 0), (75, "fail", 3)]
)
def test_check_has_an_exit_code_for_each_verdict(run, covered, verdict, code):
    rows = "1,-inf,inf\n" * (covered - 1) + "1,0,1\n" + "2,0,1\n" * (100 - covered)
    Path("out.csv").write_text("y,lower,upper\n" + rows)
    assert run("check out.csv --observed y", code).stdout.startswith(f"{verdict}: {covered} of 100")


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
@pytest.mark.parametrize(("options", "observed"), [(POINTS, "y"), (SETS, "label")])
def test_check_agrees_on_an_output_and_a_calibration(run, tables, options, observed, output):
    # NEW's own columns of these names must not be taken for the added ones.
    tables[1].assign(lower=0, upper=0, set="test").to_csv("new.csv", index=False)
    run(f"predict cal.csv new.csv {options} --alpha 0.2 --confidence 0.9 -o {output}")
    gate = "--minimum 0.7 --json"
    recorded = run(f"check {output} --observed {observed} {gate}").stdout
    direct = run(f"check cal.csv new.csv {options} --alpha 0.2 --predict-confidence 0.9 {gate}")
    assert recorded == direct.stdout
    assert 150 < json.loads(recorded)["covered"] < 190


def test_check_tells_mistakes_from_verdicts(run, tables):
    assert "neither lower and upper" in run("check new.csv --observed y", code=1).stderr
    assert "line 2" in run("check new.csv --observed y --set label", code=1).stderr
    assert "proves nothing" in run(f"check cal.csv cal.csv {POINTS}", code=1).stderr
    assert "needs a calibration" in run("check new.csv --observed y --law kish", code=2).stderr
    run("check new.csv --observed y --interval lo,hi", code=3)


def test_the_demo_holds_on_its_held_out_rows_and_its_next_step_works(run):
    result = run("demo --out 'my demo'")
    assert result.stderr == ""
    text = " ".join(result.stdout.split())
    checks = re.findall(r"covers ([\d.]+)% \((\d+)% to (\d+)% is normal\)", text)
    assert [int(low) <= float(seen) <= int(high) for seen, low, high in checks] == [True, True]
    assert {"coverage.png", "digits.html", "diabetes.html"} <= {
        path.name for path in Path("my demo").iterdir()
    }
    assert run(result.stdout.rpartition("bqcp ")[2]).stdout.startswith("y,yhat,prediction,lower")


def test_help_loads_no_scientific_library():
    command = [sys.executable, "-X", "importtime", "-m", "bqcp", "predict", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--probabilities" in result.stdout
    assert "click" in result.stderr
    assert not re.search("numpy|scipy|pandas|pyarrow|matplotlib|sklearn", result.stderr)


def test_the_manual_names_every_option():
    pages = (Path(__file__).parents[2] / "docs" / name for name in ("commands.md", "tables.md"))
    manual = "".join(page.read_text(encoding="utf-8") for page in pages)
    options = {one.opts[-1] for command in main.commands.values() for one in command.params}
    assert [one for one in options if one[0] == "-" and not re.search(rf"{one}[ `]", manual)] == []
