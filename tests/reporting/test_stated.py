"""What a report states must hold over repeated calibrations, within 2 standard errors."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bqcp


def assert_rarely(failed, promised=0.05):
    assert np.mean(failed) <= promised + 2 * np.sqrt(promised * (1 - promised) / len(failed))


def words(report):
    return " ".join(str(report).split())


@pytest.mark.parametrize(
    ("risks", "rule", "rows", "labels"),
    [
        ([0.1165, 0.0605, 0], "", 1000, 1),
        ([0.1, 0.06, 0], "confident_", 1000, 1),
        ([0.13, 0.07, 0.03, 0], "", 300, 1),
        ([0.2, 0.116, 0.07, 0.04, 0], "", 300, 4),
    ],
)
def test_a_risk_bound_allows_for_the_choice_of_threshold(rng, risks, rule, rows, labels):
    def entries():
        losses = (rng.random((300, rows, labels, 1)) < risks).mean(axis=2)
        report = bqcp.RiskPosterior(losses, range(len(risks))).report()
        return pd.DataFrame(report.to_dict()["breakdown"]["entries"])

    table = pd.concat([entries() for _ in range(10 if rows == 1000 else 2)])
    truth = np.array(risks)[table[rule + "threshold"].astype(int)]
    assert_rarely(truth > table[rule + "bound"] + 1e-9)


@pytest.mark.parametrize(
    "coverages", [[0.8835, 0.9395, 1], [0.885, 0.95, 0.97, 1], [0.5, 0.886, 0.93, 1]]
)
def test_a_bound_that_counts_ties_allows_for_the_choice_of_threshold(rng, coverages):
    @cache
    def printed(covered):
        scores = np.arange(1000) >= covered
        rule = bqcp.Posterior(scores.astype(float)).report().to_dict()["mean_rule"]
        return (rule["ties"] or rule)["bound"]

    counts = rng.multinomial(1000, np.diff(coverages, prepend=0), 40_000).cumsum(axis=1)
    chosen = np.argmax(counts >= 901, axis=1)
    bounds = list(map(printed, counts[np.arange(len(counts)), chosen].tolist()))
    assert_rarely(np.array(coverages)[chosen] < bounds)
    assert max(bounds) > 0.9  # which the rank alone never gives


@pytest.mark.parametrize(("tilt", "growth"), [(1.5, 0), (1, 0.5), (-0.7, -1)])
def test_the_guarded_mean_rule_states_no_less_than_the_target_and_keeps_it(rng, tilt, growth):
    weighting, stated, true = bqcp.DensityRatio(lambda x: np.exp(tilt * x)), [], []
    for _ in range(40):
        x, new = rng.normal(size=300), rng.normal(tilt, size=300)
        errors = rng.normal(0, np.exp(growth * x))
        regressor = bqcp.ConformalRegressor(weighting=weighting).calibrate(0 * x, errors, x)
        stated.append(regressor.report(context=new).to_dict()["mean_rule"]["mean"])
        posterior = regressor.posterior(new)
        thresholds = posterior.threshold_at(posterior.rank(0.1))
        true.append(stats.halfnorm.cdf(thresholds / np.exp(growth * new)).mean())
    assert min(stated) >= 0.9
    assert np.mean(true) >= 0.9 - 2 * stats.sem(true)


def classified(rng, rows, right):
    """The top probability is uniform from a half to 1, and is the score of a wrong row."""
    top = rng.uniform(0.5, 1, rows)
    y = (rng.random(rows) >= right).astype(int)
    return bqcp.ConformalClassifier(classes=[0, 1]).calibrate(
        np.column_stack([top, 1 - top]), y, units="independent"
    )


@pytest.mark.parametrize(("rows", "right"), [(1000, 0.95), (200, 0.91), (500, 0.89)])
def test_a_good_classifiers_bound_counts_the_tie_at_zero_and_holds(rng, rows, right):
    rules, failed, means = {}, [], []
    for _ in range(600):
        classifier = classified(rng, rows, right)
        zeros = np.sum(classifier.scores_ == 0)
        if zeros not in rules:
            rules[zeros] = classifier.report().to_dict()["mean_rule"]
        truth = right + (1 - right) * max(2 * classifier.threshold() - 1, 0)
        failed.append(truth < rules[zeros]["bound"])
        means.append(rules[zeros]["mean"] - truth)
    assert_rarely(failed)
    assert abs(np.mean(means)) < 0.004


def test_a_figure_that_is_only_a_lower_bound_is_printed_as_one(rng):
    text = words(classified(rng, 1000, 0.95).report())
    assert "Probability of reaching 90%, at least 99.9%" in text
    tied = words(bqcp.Posterior(rng.integers(4, size=1000)).report())
    assert "Mean coverage, at least 90.0%" in tied
    assert "Probability of reaching 90%, at least 5" in tied
    assert "HDI" not in tied
    assert "Mean coverage 90.0%" in words(bqcp.Posterior(range(1000)).report())


def test_every_form_gives_the_same_warnings(rng):
    errors, new = rng.normal(size=(2, 25))
    report = bqcp.ConformalRegressor().calibrate(0 * errors, errors).report(0 * new, 20 * new)
    warnings = json.loads(report.to_json())["warnings"]
    assert warnings[0].startswith("Do not rely on this statement")
    assert "threshold is infinite" in warnings[-1]
    page = report.to_html().replace("&#39;", "'").replace("&#34;", '"')
    assert all(one in words(report) and one in page for one in warnings)
    assert str(report).count("\n! ") == len(warnings)


@pytest.mark.parametrize(("sign", "end", "verb"), [(1, "upper", "raises"), (-1, "lower", "lowers")])
def test_a_one_sided_score_is_priced_on_its_bounded_side(sign, end, verb):
    class OneSided:
        def __call__(self, predictions, y):
            return sign * (y - predictions)

        def interval(self, predictions, threshold):
            return (-sign * np.inf, predictions + sign * threshold)[::sign]

    own = bqcp.ConformalRegressor(score=OneSided()).calibrate([0] * 200, sign * np.arange(1, 201))
    report = own.report([10, 30])
    assert report.statement.endswith(f"which {verb} the {end} bound by 7 on average.")
    price = report.to_dict()["price"]
    assert (price["mean_rule"], price["confidence_rule"]) == (20 + sign * 181, 20 + sign * 188)


def test_pages_from_several_threads_never_touch_matplotlibs_settings(monkeypatch):
    expected, seen = bqcp.Posterior(range(50)).report().to_html(), []
    save = matplotlib.figure.Figure.savefig

    def watched(*arguments, **options):
        seen.append(dict(dict.items(matplotlib.rcParams)))
        save(*arguments, **options)

    monkeypatch.setattr(matplotlib.figure.Figure, "savefig", watched)
    before = dict(dict.items(matplotlib.rcParams))
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(lambda _: bqcp.Posterior(range(50)).report().to_html(), range(4)))
    assert pages == [expected] * 4
    assert len(seen) >= 4
    assert all(one == before for one in [*seen, dict(dict.items(matplotlib.rcParams))])
