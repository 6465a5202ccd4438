import json

import numpy as np
import pandas as pd
import pytest

import bqcp

DECIDE = "--observed label --probabilities p --positive fraud --control"
FLAG = "--outlier-score odds"


@pytest.fixture
def cases(run, rng):
    frames = []
    for name, rows in (("cal.csv", 1500), ("new.csv", 400)):
        p = rng.beta(0.2, 0.6, rows)
        fraud = rng.random(rows) < p
        frame = pd.DataFrame({"p": p, "label": np.where(fraud, "fraud", "ok"), "fraud": fraud})
        frame = frame.assign(
            odds=np.log(p), y=p + rng.normal(0, 0.2, rows), shop=rng.choice(2, rows)
        )
        frame.to_csv(name, index=False)
        frames.append(frame)
    return frames


@pytest.mark.parametrize("control", ["precision", "recall", "false_positive_rate", "accuracy"])
def test_decisions_equal_the_librarys(control, cases, predict, run):
    cal, new = cases
    decision = bqcp.ConformalDecision(control=control, positive="fraud").calibrate(cal.p, cal.label)
    decision.save("python.bqcp")
    run(f"calibrate cal.csv {DECIDE} {control}")
    for arguments in (
        f"cal.csv new.csv {DECIDE} {control}",
        "cal.bqcp new.csv --positive fraud",
        "python.bqcp new.csv --probabilities p",
    ):
        out = predict(arguments)
        assert out.prediction.fillna("").tolist() == [x or "" for x in decision.predict(new.p)]
        assert (set(out.threshold), set(out.confidence)) == ({decision.threshold()}, {0.95})
    marked = predict(f"cal.csv new.csv --observed fraud --probabilities p --control {control}")
    assert marked.selected.equals(out.selected)
    run("report cal.bqcp --test new.csv --strict -o report.json")
    with open("report.json") as file:
        assert json.load(file)["outcomes"]["test"]["selected"] == out.selected.sum()


def test_a_third_label_is_located(cases, run):
    cases[0].loc[7, "label"] = "okay"
    cases[0].to_csv("cal.csv", index=False)
    assert "line 9, column 'label': 'okay'" in run(f"report cal.csv {DECIDE} recall", 1).stderr


def test_a_table_of_abstentions_is_written(cases, run):
    arguments = f"predict cal.csv new.csv {DECIDE} accuracy --alpha 0.001"
    assert "Nothing is selected" in run(f"{arguments} -o out.parquet").stderr
    run(f"{arguments} -o out.csv")
    for out in (pd.read_parquet("out.parquet"), pd.read_csv("out.csv")):
        assert out.prediction.isna().tolist() == [True] * 400


@pytest.mark.parametrize("confidence", [None, 0.8])
def test_flags_are_over_the_whole_table_whatever_its_batches(
    confidence, cases, predict, run, small_batches
):
    cal, new = cases
    outliers = bqcp.ConformalOutliers(weighting=bqcp.Groups()).calibrate(
        cal.odds, cal.fraud, cal.shop
    )
    expected = outliers.flag_frame(new.odds, 0.2, confidence, new.shop)
    assert 0 < expected.flagged.sum() < 400
    run(f"calibrate cal.csv {FLAG} --observed fraud --group shop")
    new.sort_values("odds").to_csv("sorted.csv", index=False)
    small_batches()
    option = "--alpha 0.2" + f" --confidence {confidence}" * bool(confidence)
    out = predict(f"cal.bqcp sorted.csv {option}")
    assert out.flagged.tolist() == expected.flagged[new.odds.argsort()].tolist()
    np.testing.assert_allclose(out.p_value, expected.p_value[new.odds.argsort()])
    printed = run(f"report cal.bqcp --test new.csv {option}").stdout
    assert f"Flagged: {expected.flagged.sum()} of 400" in printed


def test_normal_rows_need_no_outcome_and_a_cut_needs_one(cases, predict, run):
    cal, new = cases
    cal[~cal.fraud][["odds"]].to_csv("normal.csv", index=False)
    outliers = bqcp.ConformalOutliers().calibrate(cal.odds, cal.fraud)
    outliers.save("python.bqcp")
    for source in ("normal.csv", "python.bqcp"):
        assert (
            predict(f"{source} new.csv {FLAG}").flagged.tolist() == outliers.flag(new.odds).tolist()
        )
    selector = bqcp.ConformalOutliers(cut=0).calibrate(cal.p, cal.y)
    run("calibrate cal.csv --observed y --predicted p --cut 0")
    assert predict("cal.bqcp new.csv").flagged.tolist() == selector.flag(new.p).tolist()


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("report cal.csv --observed y --predicted p --control recall", 2, "needs --probabilities"),
        ("report cal.csv --predicted p --cut 1", 2, "--observed"),
        (f"report cal.csv {DECIDE} recall --by-class", 2, "--by-class has no use with --control"),
        (f"report cal.csv {FLAG} --margin 0.1", 2, "for intervals and sets"),
        (f"check cal.csv new.csv {DECIDE} recall", 2, "bqcp report"),
        (f"report cal.csv {FLAG} --observed label", 1, "line 2, column 'label'"),
        (f"report cal.csv {DECIDE} precision --half-life 9", 1, "cannot be controlled"),
        (
            "report cal.csv --observed label --probabilities p --classes ok,fraud --control recall",
            1,
            "--positive",
        ),
        (
            "report cal.csv --observed fraud --probabilities p --control recall --positive x",
            1,
            "--positive x is none of the classes",
        ),
    ],
)
def test_mistakes_are_named(line, code, message, cases, run):
    assert message in " ".join(run(line, code).stderr.split())
