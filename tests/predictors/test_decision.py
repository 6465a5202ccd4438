import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import bqcp
from bqcp import CalibrationWarning, ConformalDecision, InputError
from experiments.designs.selections import Ranked, units_for

CONTROLS = ["precision", "recall", "false_positive_rate", "accuracy"]


def rows(rng, n=2000):
    p = rng.beta(0.3, 0.6, n)
    return p, rng.random(n) < p


@pytest.mark.filterwarnings("ignore::bqcp.CalibrationWarning")
@pytest.mark.parametrize(
    ("design", "control"),
    [
        (Ranked("just short everywhere"), "precision"),
        (Ranked("waves around the target"), "precision"),
        (Ranked("waves around the target", 12), "precision"),
        (Ranked("just short everywhere", None, "units"), "precision"),
        (Ranked("a slope"), "recall"),
        (Ranked("a slope"), "false_positive_rate"),
    ],
    ids=str,
)
def test_few_calibrations_miss_the_target(design, control, rng):
    trials, units, failures = 300, units_for(design.dependence, "stated", 600), 0
    for _ in range(trials):
        decision = ConformalDecision(control=control).calibrate(*design.draw(rng, 600), units=units)
        failures += design.errors(decision.threshold(0.1, 0.8))[control] > 0.1
    assert failures / trials <= 0.2 + 3 * np.sqrt(0.16 / trials)  # three standard errors
    assert failures > 0  # or the design would test nothing


def test_recall_and_false_positives_are_order_statistics():
    p = np.tile(np.arange(1, 201) / 1000, 2) + np.repeat([0.5, 0], 200)
    y = np.repeat([1, 0], 200)
    recall = ConformalDecision(control="recall").calibrate(p, y)
    assert recall.threshold(0.1, 0.95) == p[200 - 188]
    assert recall.threshold(0.1, None) == p[200 - 181]
    assert recall.rate(0.1, 0.95).cdf(0.9) == pytest.approx(stats.binom.cdf(12, 200, 0.1))
    false = ConformalDecision(control="false_positive_rate").calibrate(p, y)
    assert false.select([0.188, 0.1881]).tolist() == [False, True]
    assert false.rate().mean() == pytest.approx(13 / 201)
    assert false.rate_at(0.1005).mean() == pytest.approx(101 / 201)


def test_precision_is_found_below_a_wrong_top(rng):
    design = Ranked("wrong at the top")
    threshold = ConformalDecision().calibrate(*design.draw(rng, 5000)).threshold()
    assert 0.3 < threshold < 0.5
    assert design.errors(threshold)["precision"] <= 0.1 < design.errors(0.98)["precision"]


def test_the_posterior_of_precision(rng):
    p, y = rows(rng)
    decision = ConformalDecision().calibrate(p, y)
    right, selected = y[p >= 0.5].sum(), (p >= 0.5).sum()
    exact = stats.binomtest(right, selected, alternative="greater").proportion_ci(0.95).low
    assert decision.rate_at(0.5).ppf(0.05) == pytest.approx(exact)
    law, hits = decision.rate(0.1, 0.95), decision.hits(p, y)
    assert law.ppf(0.05) == pytest.approx(0.9)
    assert law.a + law.b == pytest.approx(len(hits) + 1)
    assert hits.mean() == y[decision.select(p)].mean() > law.mean()


def test_accuracy_is_the_precision_of_the_likeliest_class(rng):
    p = rng.dirichlet([0.2] * 4, 3000)
    y = np.array(list("abcd"))[rng.multinomial(1, p).argmax(axis=1)]
    table = pd.DataFrame(p, columns=list("abcd"))
    decision = ConformalDecision(control="accuracy").calibrate(table, y)
    right = table.idxmax(axis=1) == y
    assert decision.threshold() == ConformalDecision().calibrate(p.max(axis=1), right).threshold()
    new = pd.DataFrame([[0.97, 0.01, 0.01, 0.01], [0.25] * 4], columns=list("dcba"))
    assert decision.predict(new).tolist() == ["d", None]


def test_every_form_of_the_probabilities_gives_one_threshold(rng):
    p, y = rows(rng)
    names, expected = np.where(y, "fraud", "ok"), ConformalDecision().calibrate(p, y).threshold()
    frame = pd.DataFrame({"ok": 1 - p, "fraud": p})
    for options, X, labels in [
        ({}, np.column_stack([1 - p, p]), y.astype(int)),
        ({}, p[:, None], np.where(y, 1.0, -1.0)),
        ({"positive": "fraud"}, pd.Series(p), pd.Categorical(names)),
        ({"positive": "fraud"}, frame, names),
        ({"positive": 0}, p.tolist(), 1 - y),
    ]:
        decision = ConformalDecision(**options).calibrate(X, labels)
        assert decision.threshold() == expected
        assert set(decision.predict(X)[p >= expected]) == {np.asarray(labels)[y][0]}
    scores = ConformalDecision(logits=True).calibrate(1000 * p, y)
    assert scores.threshold() == pytest.approx(1000 * expected, rel=1e-15)


@pytest.mark.parametrize(("model", "logits"), [(LogisticRegression(), False), (LinearSVC(), True)])
def test_a_model_whose_first_class_is_positive(model, logits, rng):
    X = rng.normal(size=(3000, 2))
    y = np.where(rng.random(3000) < special.expit(4 * X[:, 0]), "fraud", "ok")
    decision = ConformalDecision(model.fit(X[:500], y[:500]), positive="fraud", logits=logits)
    decision.calibrate(X[500:], y[500:])
    assert decision.predict([[3, 0], [-3, 0]]).tolist() == ["fraud", "ok"]


@pytest.mark.parametrize(
    ("control", "n", "alpha", "reason", "selected"),
    [
        ("precision", 28, 0.1, "needs 29 calibration rows, and there are 28", False),
        ("precision", 2000, 0.005, r"At best, \d+ of the first \d+", False),
        ("false_positive_rate", 30, 0.1, "Nothing is selected.*not of class True", False),
        ("recall", 30, 0.1, "Everything is selected.*are of class True", True),
    ],
)
def test_without_a_threshold_it_says_why(control, n, alpha, reason, selected, rng):
    decision = ConformalDecision(control=control).calibrate(*rows(rng, n))
    with pytest.warns(CalibrationWarning, match=reason) as caught:
        assert decision.select([0, 0.5, 1], alpha).tolist() == [selected] * 3
    assert len(caught) == 1
    report = decision.report(alpha=alpha)
    assert (report.verdict, report.reasons) == ("doubtful", [str(caught[0].message)])
    assert report.statement.startswith("No threshold")
    assert "<img" in report.to_html()


def test_29_right_rows_are_enough_to_select_every_row():
    decision = ConformalDecision().calibrate(np.linspace(0.5, 1, 29), [1] * 29)
    assert decision.threshold() == -np.inf
    assert decision.report().statement.startswith("Select every row")


@pytest.mark.parametrize("control", CONTROLS)
def test_each_group_is_calibrated_alone(control, rng):
    (p, y), group = rows(rng, 4000), rng.choice(["a", "b"], 4000)
    decision = ConformalDecision(control=control, weighting=bqcp.Groups()).calibrate(p, y, group)
    alone = [
        ConformalDecision(control=control).calibrate(p[group == x], y[group == x]) for x in "ab"
    ]
    assert decision.threshold().tolist() == [one.threshold() for one in alone]
    assert decision.rate(context=["b"]).mean() == pytest.approx([alone[1].rate().mean()])
    with pytest.warns(CalibrationWarning, match="'c'"):
        assert np.isinf(decision.predict_frame([0.5], context=["c"]).threshold).all()


def test_copies_of_rows_add_nothing_and_the_row_order_shows_them(rng):
    p, y = (np.repeat(one, 10) for one in rows(rng, 1000))
    stated = ConformalDecision().calibrate(p, y, units=np.arange(10_000) // 10)
    once = ConformalDecision().calibrate(p[::10], y[::10]).rate_at(0.8)
    assert stated.rate_at(0.8).std() == pytest.approx(once.std(), rel=0.02)
    assert stated.rate().kind == "approximate"
    with pytest.warns(CalibrationWarning, match="not independent"):
        assert ConformalDecision().calibrate(p, y).rate_at(0.8).std() > 0.7 * once.std()


def test_a_rare_class_takes_its_dependence_from_the_whole_table(rng):
    p, y = (np.repeat(one, 10) for one in rows(rng, 100))
    y[y.cumsum() > 40] = False
    with pytest.warns(CalibrationWarning, match="not independent"):
        decision = ConformalDecision(control="recall").calibrate(p, y)
    assert decision.posterior().n_eff < 20


@pytest.mark.parametrize("control", CONTROLS)
def test_a_table_sorted_by_class_or_probability_is_not_taken_for_a_series(control, rng):
    p, y = rows(rng)
    expected = ConformalDecision(control=control).calibrate(p, y).threshold()
    for order in (np.argsort(y, kind="stable"), np.argsort(-p)):
        decision = ConformalDecision(control=control).calibrate(p[order], y[order])
        assert decision.threshold() == expected


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({"control": "f1"}, [0.1, 0.9], [0, 1], "control must be one of"),
        ({}, [0.1, 0.9], ["fraud", "ok"], "positive="),
        ({}, [[0.9, 0.1], [0.1, 0.9]], [1, 2], "unknown class"),
        ({"classes": ["a", "b"]}, [0.1, 0.9], ["a", "b"], "positive="),
        ({"positive": "c"}, [0.1, 0.9], ["a", "b"], "one other class"),
        ({}, [10, 90], [0, 1], "percentages"),
        ({}, [0.1, np.nan], [0, 1], "missing in row 1"),
        ({}, [0.1, 0.9], [0, 1, 1], "rows differ"),
        ({"control": "recall"}, [0.1, 0.9], [0, 0], "y has none"),
        ({"weighting": bqcp.Decay(5)}, [0.1, 0.9], [0, 1], "Groups"),
        ({"control": "recall", "weighting": bqcp.ByClass()}, [0.1, 0.9], [0, 1], "Groups"),
        ({"control": "recall", "weighting": bqcp.DensityRatio(np.exp)}, [0, 1], [0, 1], "a bound"),
    ],
)
def test_bad_input_is_named(options, X, y, message):
    with pytest.raises(InputError, match=message):
        ConformalDecision(**options).calibrate(X, y)


def test_precision_needs_a_confidence_and_reversed_scores_are_noticed(rng):
    p, y = rows(rng)
    with pytest.raises(InputError, match="Pass a confidence"):
        ConformalDecision().calibrate(p, y).predict(p, confidence=None)
    with pytest.warns(CalibrationWarning, match="reversed"):
        ConformalDecision(control="recall").calibrate(1 - p, y)


@pytest.mark.parametrize("control", CONTROLS)
def test_the_report_checks_test_rows(control, rng):
    (p, y), (X, truth) = rows(rng), rows(rng)
    decision = ConformalDecision(control=control).calibrate(p, y)
    record = json.loads(decision.report(X, truth).to_json())
    right = decision.hits(X, truth).mean()
    assert record["verdict"] == "supported"
    assert record["thresholds"][0]["threshold"] == decision.threshold()
    assert record["outcomes"]["test"]["rate"] == pytest.approx(
        1 - right if control == "false_positive_rate" else right
    )
    assert decision.report(X, rng.permutation(truth)).verdict == "contradicted"
    assert "are the calibration rows" in " ".join(str(decision.report(p, y)).split())
    copied = float(record["statement"].split(":")[0].split()[-1])
    assert (copied <= decision.threshold()) == (control == "recall")  # rounded to the safe side


def test_the_plot_marks_the_threshold(rng):
    decision = ConformalDecision().calibrate(*rows(rng))
    lines = {line.get_label(): line for line in bqcp.plots.decision_curve(decision).lines}
    assert lines[f"chosen: {decision.threshold():.3g}"].get_xdata()[0] == decision.threshold()
    at, drawn = lines["precision"].get_data()
    np.testing.assert_allclose(drawn, decision.rate_at(at).mean())
