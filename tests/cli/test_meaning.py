"""Options and tables that could be taken in more than one way."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

POINTS = "--observed y --predicted yhat"


def write_outcomes(covered, missed, alpha, unbounded=0):
    rows = ["1,0,2"] * covered + ["3,0,2"] * missed + ["1,-inf,inf"] * unbounded
    Path("out.csv").write_text("y,lower,upper,alpha\n" + "".join(f"{x},{alpha}\n" for x in rows))


@pytest.mark.parametrize(
    ("covered", "alpha", "minimum", "code"), [(4580, 0.01, 0.988, 3), (4000, 0.2, 0.76, 0)]
)
def test_the_default_minimum_follows_alpha(run, covered, alpha, minimum, code):
    write_outcomes(covered, 5000 - covered, alpha)
    assert json.loads(run("check out.csv --observed y --json", code).stdout)["minimum"] == minimum
    pd.read_csv("out.csv").drop(columns="alpha").to_csv("out.csv", index=False)
    run(f"check out.csv --observed y --alpha {alpha}", code)


def test_the_default_minimum_follows_alpha_under_a_calibration(run, tables):
    pd.concat([tables[0]] * 10).to_csv("new.csv", index=False)
    result = run(f"check cal.csv new.csv {POINTS} --alpha 0.2 --json")
    assert json.loads(result.stdout)["minimum"] == 0.76


def test_unbounded_predictions_are_counted_and_are_no_pass(run, tables):
    write_outcomes(750, 0, 0.1, unbounded=250)
    assert (
        "250 of the predictions (25.0%) are unbounded" in run("check out.csv --observed y").stdout
    )
    for options in (POINTS, "--observed label --probabilities p_*"):
        run(f"predict cal.csv new.csv {options} --alpha 0.001 -o out.csv")
        observed = " ".join(options.split()[:2])
        for check in (f"out.csv {observed}", f"cal.csv new.csv {options} --alpha 0.001"):
            result = run(f"check {check} --minimum 0.5 --json", code=4)
            assert json.loads(result.stdout)["unbounded"] == 1


def test_longitudes_and_latitudes_are_on_a_globe(run, predict, inputs):
    command = f"lon-lat.csv lon-lat.csv {POINTS} --alpha 0.3 --coordinates"
    on_the_globe = predict(f"{command} lon,lat --neighbors 20 --metric haversine")
    assert on_the_globe["bandwidth"].min() > 20  # km, where the map spans a few degrees
    for names in ("lon,lat", "lat,lon"):
        result = predict(f"{command} {names} --neighbors 20")[["upper", "bandwidth"]]
        pd.testing.assert_frame_equal(result, on_the_globe[["upper", "bandwidth"]])
        message = run(f"predict {command} {names} --bandwidth 20", code=1).stderr
        assert "--metric haversine for km" in message


def test_logits_give_the_sets_of_their_probabilities(run, predict, tables):
    sets = "--observed label --probabilities p_*"
    expected = predict(f"cal.csv new.csv {sets}")["set"]
    for frame, name in zip(tables, ("cal.csv", "new.csv"), strict=True):
        frame.assign(**np.log(frame.filter(like="p_")) + 3).to_csv(name, index=False)
    assert "--logits" in run(f"calibrate cal.csv {sets}", code=1).stderr
    run(f"calibrate cal.csv {sets} --logits")
    assert predict("cal.bqcp new.csv")["set"].equals(expected)


def test_a_missing_group_is_named(run, inputs):
    warning = run(f"calibrate missing-group.csv {POINTS} --group region").stderr
    assert "missing-group.csv, line 4, column 'region': 'NA' may be missing" in warning


@pytest.mark.parametrize("classes", ["--classes spam,ham", "--classes ham,spam", ""])
def test_a_column_named_after_a_class_is_that_classes(predict, inputs, classes):
    result = predict(f"first-class.csv first-class.csv --observed y --probabilities spam {classes}")
    assert ((result["prediction"] == "spam") == (result["spam"] > 0.5)).all()


def test_named_columns_keep_their_classes_in_any_order(predict, tables):
    command = "cal.csv new.csv --observed label --probabilities"
    swapped = predict(f"{command} p_cat,p_dog,p_fox --classes fox,cat,dog")
    assert swapped["set"].equals(predict(f"{command} p_*")["set"])


def test_probabilities_far_worse_than_chance_get_a_warning(run, inputs):
    pd.read_csv("first-class.csv").rename(columns={"spam": "p"}).to_csv("cal.csv", index=False)
    command = "calibrate cal.csv --observed y --probabilities p --classes"
    assert "--classes" in run(f"{command} spam,ham").stderr
    assert run(f"{command} ham,spam").stderr == ""


def test_repeated_groups_are_keys_of_one_group(run, predict, inputs):
    table = pd.read_csv("two-keys.csv")
    table.assign(both=table["shop"] + table["day"]).to_csv("joined.csv", index=False)
    expected = predict(f"joined.csv joined.csv {POINTS} --group both")[["upper", "n_eff"]]
    run(f"calibrate two-keys.csv {POINTS} --group shop --group day")
    assert predict("two-keys.bqcp joined.csv")[["upper", "n_eff"]].equals(expected)
    assert expected["n_eff"].max() == 13


@pytest.mark.parametrize(
    "repeat", ["--predicted lo", "--alpha 0.1 --alpha 0.2", "-o a.csv -o b.csv"]
)
def test_any_other_repeated_option_is_a_usage_error(run, tables, repeat):
    assert "Give it once" in run(f"predict cal.csv new.csv {POINTS} {repeat}", code=2).stderr


@pytest.mark.parametrize("span", ["P6M", "P1Y", "6M", "6m", "2months"])
def test_months_and_years_are_ambiguous(run, tables, span):
    message = run(f"report cal.csv {POINTS} --time day --half-life {span}", code=2).stderr
    assert "ambiguous" in message


@pytest.mark.parametrize("span", ["P30D", "PT720H", "30 days", "4w2d"])
def test_durations_have_several_spellings(run, tables, span):
    command = f"predict cal.csv new.csv {POINTS} --time day --half-life"
    assert run(f"{command} '{span}'").stdout == run(f"{command} 30days").stdout


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y %H:%M", "%d.%m.%Y", "%d %b %Y"])
def test_dates_have_several_spellings(run, predict, tables, form):
    options = f"new.csv {POINTS} --time day --half-life 90days"
    expected, cal = predict(f"cal.csv {options}"), tables[0]
    cal["day"] = pd.to_datetime(cal["day"]).dt.strftime(form)
    cal.to_csv("cal.csv", index=False)
    assert predict(f"cal.csv {options}").equals(expected)
    cal[:12].to_csv("cal.csv", index=False)
    result = run(f"predict cal.csv {options}", code=int("/" in form))
    assert ("its day or its month" in result.stderr) == ("/" in form)


def test_a_bad_date_is_named_whatever_it_says(run, tables):
    tables[0].loc[3, "day"] = "row 900"
    tables[0].to_csv("cal.csv", index=False)
    message = run(f"report cal.csv {POINTS} --half-life 30days --time day", code=1).stderr
    assert "cal.csv, line 5, column 'day': 'row 900' has no date" in message
