"""Each check finds its fault, and spares the innocent table that looks most like it."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats
from sklearn.tree import DecisionTreeRegressor

import bqcp


def results(report):
    return {one["name"]: one["result"] for one in report.to_dict()["checks"]}


def failed(report):
    return {name for name, result in results(report).items() if result == "failed"}


def calibrated(predicted, errors, weighting=None, *more, **options):
    regressor = bqcp.ConformalRegressor(weighting=weighting)
    return regressor.calibrate(predicted, predicted + errors, *more, **options)


def first_column(X):
    return np.asarray(X)[:, 0].astype(float)


@pytest.fixture
def f(rng):
    return rng.normal(0, 5, 1000)


def test_clean_tables_are_doubted_at_most_one_time_in_twenty(rng):
    def verdict():
        X, errors = rng.normal(0, 2, (2, 300, 3)), rng.standard_t(3, (2, 300))
        regressor = bqcp.ConformalRegressor(first_column).calibrate(X[0], X[0, :, 0] + errors[0])
        return regressor.report(X[1], X[1, :, 0] + errors[1]).verdict

    # The rate is about 2%. Were it 5%, this limit would be 2 standard errors above it.
    assert np.mean([verdict() != "supported" for _ in range(80)]) < 0.1


def test_the_verdict_leads_every_form_and_says_what_could_not_be_checked(rng, f):
    regressor, new = calibrated(f, rng.normal(size=1000)), rng.normal(0, 5, 1000)
    for y, verdict in [(None, "supported"), (new + rng.normal(0, 2, 1000), "contradicted")]:
        report = regressor.report(new, y)
        assert report.verdict == report.to_dict()["verdict"] == verdict
        assert str(report).splitlines()[3].startswith(f"Verdict: {verdict}.")
        page = report.to_html()
        assert page.index(f"Verdict: {verdict}.") < page.index("on average")
        assert report.reasons == report.to_dict()["warnings"]
    assert results(regressor.report())["held-out results"] == "not run"
    assert "No test rows with outcomes were given" in " ".join(str(regressor.report()).split())
    assert bqcp.Posterior(range(5)).report().verdict == "doubtful"


def test_a_spread_that_grows_down_the_table_is_a_trend(rng, f):
    errors = rng.normal(0, np.geomspace(1, 13, 1000))
    (reason,) = calibrated(f, errors).report().reasons
    assert reason.startswith("Errors grow down the calibration table")
    assert "trend" in failed(calibrated(f, errors, bqcp.Decay(500)).report())
    assert "trend" not in failed(calibrated(f, errors, bqcp.Decay(10)).report())
    assert failed(calibrated(f, rng.permutation(errors)).report()) == set()


def test_a_trend_follows_the_times_and_not_the_rows(rng, f):
    times = rng.permutation(1000)
    errors = rng.normal(0, 1 + times / 200)
    assert "trend" in failed(calibrated(f, errors, units=bqcp.Serial(times)).report())
    dated = pd.Series(f, pd.Timestamp("2025-01-01") + pd.to_timedelta(times, "D"))
    assert "trend" in failed(calibrated(dated, errors).report())


def test_a_sorted_table_is_no_trend_and_says_why(rng, f):
    errors = rng.normal(size=1000)
    report = calibrated(f, errors[np.argsort(abs(errors))]).report()
    assert report.verdict == "supported"
    assert "Independence, trend: the rows are sorted by score" in str(report)


def test_dependence_is_a_doubt_until_it_is_declared(rng, f):
    errors = signal.lfilter([1], [1, -0.9], rng.normal(size=1000))
    regressor = calibrated(f, errors)
    for report in (regressor.report(), regressor.report()):
        assert failed(report) == {"independence"}
        assert len(report.to_dict()["warnings"]) == 1
        assert report.to_dict()["dependence"]["basis"] == "row order"
    assert calibrated(f, errors, units=bqcp.Serial()).report().verdict == "supported"
    assert results(calibrated(f, errors, units="independent").report())["independence"] == "not run"


def test_copies_in_units_are_worth_one_row_each(rng):
    f, errors = np.repeat(rng.normal(0, [[5], [1]], (2, 400)), 5, axis=1)
    report = calibrated(f, errors, units=np.arange(2000) // 5).report()
    assert report.to_dict()["dependence"]["independent_rows"] == pytest.approx(400, rel=0.02)
    text = " ".join(str(report).split())
    assert "since they come from 400 units: 5 of them count as one" in text
    assert report.verdict == "supported"
    (step,) = (
        calibrated(f, errors, units=np.arange(2000) // 5)
        .report(margin=0.02)
        .to_dict()["plan"]["steps"]
    )
    assert step["needed"] == pytest.approx(
        5 * bqcp.required_calibration_size(0.1, 0.95, 0.02), rel=0.02
    )


def test_a_result_that_is_merely_unlucky_is_on_the_first_screen():
    regressor = calibrated(np.zeros(999), np.arange(1, 1000), units="independent")
    report = regressor.report(np.zeros(1000), np.random.default_rng(0).permutation(1000) * 1.035)
    assert report.verdict == "supported"
    assert "worse than predicted" in str(report).split("\nDate")[0]


def test_weights_that_multiply_still_spare_the_drift_that_they_allow_for(rng, f):
    errors, context = rng.normal(0, np.where(np.arange(1000) < 400, 4, 1)), [f > 0, None]
    assert "trend" in failed(calibrated(f, errors, bqcp.Groups(), f > 0).report())
    report = calibrated(f, errors, [bqcp.Groups(), bqcp.Decay(60)], context).report()
    assert results(report)["trend"] == "passed"


@pytest.mark.parametrize("told", ["both", "calibration"])
@pytest.mark.parametrize("grouped", [False, True])
def test_the_held_out_range_allows_for_dependent_rows(rng, told, grouped):
    """Each subject's ten rows are copies, one in each group."""
    below, subjects = [], np.tile(np.arange(60), 10)
    weighting, groups = (bqcp.Groups(), np.arange(600) // 60) if grouped else (None, None)
    for _ in range(30):
        order, (errors, y) = rng.permutation(600), rng.normal(size=(2, 60))[:, subjects]
        regressor = calibrated(0 * y, errors, weighting, groups, units=subjects)
        context = None if groups is None else groups[order]
        units = subjects[order] if told == "both" else None
        held_out = regressor.report(0 * y, y[order], context=context, units=units).to_dict()[
            "held_out"
        ]
        below.append(held_out["rules"]["mean_rule"]["verdict"] != "as predicted")
        assert held_out["design_effect"] > 5
    assert sum(below) <= 3  # 2.5% of 30, and 2.5 standard errors


def test_duplicates_are_told_from_rows_that_repeat_by_chance(rng, f):
    rows = rng.permutation(np.r_[0:900, 0:100])
    (reason,) = calibrated(f[rows], rng.normal(size=1000)[rows]).report().reasons
    assert reason.startswith(("About 10% or more of the calibration rows are copies", "About 9.9%"))
    stars = rng.integers(10, 50, 3000) / 10
    assert (
        results(calibrated(stars, np.round(rng.normal(stars)) - stars).report())["duplicates"]
        == "passed"
    )


def test_rows_shared_with_the_test_table_are_counted(rng):
    f, errors = rng.normal(0, [[5], [1]], (2, 1900))
    regressor = calibrated(f[:1000], errors[:1000])
    (reason,) = regressor.report(f[900:], (f + errors)[900:]).reasons
    assert reason.startswith("About 10% of the test rows are also calibration rows")
    stars = rng.integers(1, 6, (2, 1000))
    y = np.round(rng.normal(stars))
    report = calibrated(stars[0], y[0] - stars[0]).report(stars[1], y[1])
    assert results(report)["shared rows"] == "passed"


def test_test_rows_that_are_too_easy_are_a_doubt_but_no_contradiction(rng, f):
    report = calibrated(f, rng.normal(size=1000)).report(-f, rng.normal(-f, 0.5))
    assert (report.verdict, failed(report)) == ("doubtful", {"test scores"})


def test_a_shift_in_the_inputs_is_named_unless_the_weights_undo_it(rng):
    def rows(mean):
        return pd.DataFrame({"f": rng.normal(0, 3, 1500), "age": rng.normal(mean, 10, 1500)})

    X, new = rows(40), rows(46)
    y = rng.normal(X.f)

    def report(weighting):
        return (
            bqcp.ConformalRegressor(first_column, weighting=weighting).calibrate(X, y).report(new)
        )

    (reason,) = report(None).reasons
    assert '"age at least 4' in reason
    assert report(bqcp.DensityRatio(lambda X: np.exp(0.06 * X.age))).verdict == "supported"
    assert failed(report(bqcp.DensityRatio(lambda X: np.exp(-0.03 * X.age)))) == {"test inputs"}


def test_a_classifiers_inputs_are_checked_by_its_probabilities(rng):
    p, same, other = (
        rng.dirichlet([1, 1, 1], 800),
        *(rng.dirichlet(a, 800) for a in ([1] * 3, [3, 1, 1])),
    )
    y = np.array(["cat", "dog", "fox"])[rng.multinomial(1, p).argmax(axis=1)]
    classifier = bqcp.ConformalClassifier(classes=["cat", "dog", "fox"]).calibrate(p, y)
    assert results(classifier.report(same))["test inputs"] == "passed"
    assert '"the likeliest class is cat"' in classifier.report(other).reasons[0]


@pytest.mark.parametrize("method", ["pooled", "plus"])
def test_the_easier_test_rows_of_cross_conformal_trees_are_no_doubt(rng, method):
    X, errors = rng.normal(size=(2, 600, 3)), rng.normal(size=(2, 600))
    model = DecisionTreeRegressor(random_state=0)
    regressor = bqcp.CrossConformalRegressor(model, conformity_score="absolute", method=method)
    y = 3 * X[..., 0] + errors
    assert regressor.fit(X[0], y[0]).report(X[1], y[1]).verdict == "supported"


def test_a_clipped_ratio_says_how_much_it_cuts_off(rng, f):
    x, new = rng.normal([[0], [0.7]], size=(2, 1000))
    weighting = bqcp.DensityRatio(lambda at: np.exp(0.7 * at), target=new)
    text = " ".join(str(calibrated(f, rng.normal(size=1000), weighting, x).report()).split())
    assert 0.1 < float(re.search(r"clips the ratio, and counts the ([\d.]+)%", text)[1]) < 5


def test_groups_may_change_their_shares(rng):
    groups, new = rng.random((2, 1000)) < [[0.2], [0.8]]
    f, later = rng.normal(10 * np.array([groups, new]), 4)
    regressor = calibrated(f, rng.normal(0, 1 + 3 * groups), bqcp.Groups(), groups)
    assert results(regressor.report(later, context=new))["test inputs"] == "passed"
    report = regressor.report(later, rng.normal(later, 1 + 3 * new), context=new)
    assert results(report)["test scores"] == "passed"
    assert failed(regressor.report(later + 3, context=new)) == {"test inputs"}


def test_weight_on_few_rows_is_a_doubt(rng, f):
    def report(weights):
        return calibrated(f, rng.normal(size=1000), bqcp.DensityRatio(np.asarray), weights).report()

    assert "worth 30 of equal weight" in report(np.r_[np.ones(30), np.zeros(970)]).reasons[0]
    assert report(np.r_[np.ones(999), 70]).reasons[0].startswith("One row has 6.5% of the weight")
    assert results(report(rng.random(1000)))["weights"] == "passed"


def test_a_blind_model_is_a_doubt_but_a_good_one_for_a_rare_class_is_not(rng, f):
    assert "model" in failed(calibrated(f, rng.permutation(f) - f).report())
    assert results(calibrated(f[:30], f[30:60] - f[:30]).report())["model"] == "not run"
    p = stats.beta(0.6, 12).rvs(4000, rng)
    y, table = rng.random(4000) < p, np.column_stack([1 - p, p])
    classifier = bqcp.ConformalClassifier(classes=[False, True])
    found = classifier.calibrate(table, y).report()
    assert results(found)["model"] == "passed"
    skill = found.to_dict()["about"]["skill"]
    assert (skill["value"], skill["constant"]) == (np.mean((p > 0.5) == y), np.mean(~y))
    assert "model" in failed(classifier.calibrate(table, rng.permutation(y)).report())


def test_sensitivity_is_the_bound_with_the_odds_of_a_miss_raised(rng, f):
    weighting = bqcp.DensityRatio(np.asarray, bound=2)
    regressor = calibrated(f, rng.normal(size=1000), weighting, rng.uniform(1, 2, 1000))
    found = regressor.report().to_dict()
    miss, last = 1 - found["confidence_rule"]["bound"], found["sensitivity"]["cases"][-1]
    assert last["bound"] == pytest.approx((1 - miss) / (1 + 3 * miss))
    safer = regressor.report(alpha=last["alpha"]).to_dict()["sensitivity"]["cases"][-1]
    assert 0.9 <= safer["bound"] < 0.91
    assert calibrated(f, rng.normal(size=1000)).report().to_dict()["sensitivity"] is None


def test_a_saved_calibration_is_checked_alike_and_holds_no_features(rng, tmp_path):
    X = pd.DataFrame({"f": rng.normal(size=500), "name": rng.choice(["Secret", "Other"], 500)})
    regressor = bqcp.ConformalRegressor(first_column).calibrate(X, rng.normal(X.f))
    regressor.save(tmp_path / "a.bqcp")
    assert b"Secret" not in (tmp_path / "a.bqcp").read_bytes() + pickle.dumps(regressor)
    loaded = bqcp.load(tmp_path / "a.bqcp", first_column).report()
    assert results(loaded) == results(regressor.report()) | {"slices": "not run"}
    assert results(regressor.report())["slices"] == "passed"
