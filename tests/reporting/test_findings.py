"""A report's figures, against SciPy's distributions, simulation and the predictors themselves."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bqcp
from bqcp.reporting.findings.predictive import Laws


def calibrated(errors, weighting=None, context=None, **options):
    regressor = bqcp.ConformalRegressor(weighting=weighting, **options)
    return regressor.calibrate(np.zeros(len(errors)), errors, context)


def tagged(rng, rows):
    p = rng.beta(0.4, 0.8, (rows, 5))
    return p, rng.random(p.shape) < p


@pytest.mark.parametrize(("rule", "rank"), [("mean_rule", 181), ("confidence_rule", 188)])
def test_each_rule_has_the_beta_law_of_its_rank(rule, rank):
    found, beta = (
        bqcp.Posterior(range(1, 201)).report().to_dict()[rule],
        stats.beta(rank, 201 - rank),
    )
    assert found["threshold"] == found["rows_covered"] == rank
    expected = [beta.mean(), beta.ppf(0.05), beta.sf(0.9)]
    assert [found["mean"], found["bound"], found["probability_of_target"]] == pytest.approx(
        expected
    )
    assert np.diff(beta.cdf(found["hdi"])) == pytest.approx(0.95)
    assert beta.pdf(found["hdi"][0]) == pytest.approx(beta.pdf(found["hdi"][1]))
    assert found["ties"] is None


def test_risk_of_missing_mirrors_coverage(rng):
    scores = rng.random(150)
    coverage = bqcp.Posterior(scores).report().to_dict()
    risk = bqcp.RiskPosterior(bqcp.miscoverage_loss(scores)).report().to_dict()
    for rule in ("mean_rule", "confidence_rule"):
        assert risk[rule]["threshold"] == coverage[rule]["threshold"]
        assert risk[rule]["bound"] == pytest.approx(1 - coverage[rule]["bound"])
        assert risk[rule]["probability_of_target"] == pytest.approx(
            coverage[rule]["probability_of_target"]
        )


@pytest.mark.parametrize("score", ["absolute", "normalized", "cqr"])
def test_the_price_is_the_same_from_thresholds_as_from_test_rows(score, rng):
    low = rng.normal(size=300)
    X = low if score == "absolute" else np.column_stack([low, abs(low) + 1])
    predictor = bqcp.ConformalRegressor(score=score).calibrate(X, low + rng.normal(size=300))
    widths = [bqcp.mean_width(predictor.predict_interval(X, 0.1, rule)) for rule in (None, 0.95)]
    measured, derived = (predictor.report(rows).to_dict()["price"] for rows in (X, None))
    assert [measured["mean_rule"], measured["confidence_rule"]] == pytest.approx(widths)
    if score == "cqr":
        assert derived["confidence_rule"] - derived["mean_rule"] == pytest.approx(
            np.diff(widths)[0]
        )
    else:
        assert derived["ratio"] == pytest.approx(widths[1] / widths[0])


def test_the_price_compares_only_rows_that_both_rules_bound():
    predictor = calibrated(np.r_[1:201, 1:16], bqcp.Groups(), ["a"] * 200 + ["b"] * 15)
    price = predictor.report([0] * 4, context=list("aaab")).to_dict()["price"]
    assert price["ratio"] == pytest.approx(188 / 181)
    assert price["unbounded"] == {"mean_rule": 0, "confidence_rule": 0.25}


def test_groups_come_weakest_first_and_hold_at_once_as_often_as_stated(rng):
    sizes = {"large": 400, "tiny": 4, "middle": 100, "small": 40}
    labels = np.repeat(list(sizes), list(sizes.values()))
    report = bqcp.Posterior.by_group(rng.random(len(labels)), labels).report()
    breakdown = report.to_dict()["breakdown"]
    assert [entry["label"] for entry in breakdown["entries"]] == [
        "tiny",
        "small",
        "middle",
        "large",
    ]
    assert breakdown["focus"] == "small"

    # A uniform score is its own coverage. Each rate is within 4 standard errors.
    trials, at_once = 10_000, breakdown["at_once"]
    sets = [bqcp.Posterior(rng.random((trials, n))) for n in (40, 100, 400)]

    def rate(confidence, floor):
        return np.all([one.threshold(0.1, confidence) >= floor for one in sets], axis=0).mean()

    for found, stated in [
        (rate(None, at_once["bound"]), 0.95),
        (rate(0.95, 0.9), at_once["probability_of_target"]),
    ]:
        assert abs(found - stated) < 4 * np.sqrt(stated * (1 - stated) / trials)
    assert at_once["confidence_needed"] ** 4 == pytest.approx(0.95)


def test_the_plan_buys_its_margins():
    posterior = bqcp.Posterior(range(200))
    steps = posterior.report().to_dict()["plan"]["steps"]
    assert [step["more"] > 0 for step in steps] == [False, True, True, True]
    for step in steps + posterior.report(margin=0.03).to_dict()["plan"]["steps"]:
        for n, suffices in ((step["needed"], True), (step["needed"] - 1, False)):
            rank = -(-9 * (n + 1) // 10)
            assert (stats.beta.ppf(0.05, rank, n + 1 - rank) >= 0.9 - step["margin"]) == suffices
        assert step["more"] == max(step["needed"] - 200, 0)


def test_the_plan_for_risk_is_near_what_that_many_points_give(rng):
    def report(n, **options):
        errors = rng.exponential(size=n)
        risk = bqcp.RiskPosterior(lambda t: np.clip(errors - t, 0, 1), np.arange(5000) / 1000)
        return risk.report(**options).to_dict()

    (step,) = report(1000, margin=0.005)["plan"]["steps"]
    assert report(step["needed"])["mean_rule"]["bound"] - 0.1 == pytest.approx(0.005, rel=0.2)


def test_the_predicted_range_is_the_beta_binomial(rng):
    predictor, y = calibrated(rng.normal(size=200)), rng.normal(size=300)
    found = predictor.report(0 * y, y).to_dict()["held_out"]["rules"]["mean_rule"]
    law, hits = stats.betabinom(300, 181, 20), np.sum(abs(y) <= predictor.threshold())
    assert found["value"] == hits / 300
    assert found["range"] == pytest.approx(law.ppf([0.025, 0.975]) / 300)
    assert found["p_worse"] == pytest.approx(law.cdf(hits))


def test_the_predictive_of_groups_is_close_to_their_convolution():
    a, b, counts = np.array([181, 28, 450]), np.array([20, 3, 50]), np.array([100, 250, 50])
    exact = [1.0]
    for one in zip(counts, a, b, strict=True):
        exact = np.convolve(exact, stats.betabinom(*one).pmf(np.arange(one[0] + 1)))
    law = Laws(counts, stats.beta(a, b).mean(), stats.beta(a, b).std()).predictive()
    shares = np.arange(401) / 400
    assert law.std() == pytest.approx(np.sqrt(exact @ (shares - exact @ shares) ** 2))
    assert law.ppf([0.025, 0.975]) == pytest.approx(
        shares[np.searchsorted(np.cumsum(exact), [0.025, 0.975])], abs=0.01
    )


def test_shifted_test_rows_are_called_out_beside_the_statement(rng):
    predictor, y = calibrated(rng.normal(size=500)), rng.normal(size=500)
    assert "Do not rely" in str(predictor.report(0 * y, 1.6 * y)).split("Kind of")[0]
    assert "Do not rely" not in str(predictor.report(0 * y, y))


def test_one_shifted_group_is_named_though_the_average_holds(rng):
    groups, (errors, y) = np.repeat(np.arange(40), 100), rng.normal(size=(2, 4000))
    y[groups == 17] *= 3
    report = calibrated(errors, bqcp.Groups(), groups).report(0 * y, y, context=groups)
    found = report.to_dict()
    assert found["held_out"]["failing"] == [17]
    assert found["held_out"]["rules"]["mean_rule"]["verdict"] != "far worse"
    assert 'contradict the statement for "17"' in str(report)


def test_unseen_groups_are_covered_and_named(rng):
    predictor = calibrated(rng.normal(size=100), bqcp.Groups(), ["old"] * 100)
    found = predictor.report([0, 0], [50, 60], context=["new", "new"]).to_dict()
    assert found["held_out"]["rules"]["mean_rule"]["range"] == [1, 1]
    assert "'new'" in found["warnings"][0]


def test_calibration_rows_as_test_rows_prove_nothing(rng):
    errors = rng.normal(size=100)
    assert "prove nothing" in str(calibrated(errors).report(0 * errors, errors[::-1]))
    assert "prove nothing" not in str(calibrated(errors).report(0 * errors, errors + 0.1))
    p, y = tagged(rng, 100)
    assert "prove nothing" in str(bqcp.ConformalMultilabel().calibrate(p, y).report(p, y))


def test_cifar_ties_at_score_zero_are_counted_and_agree_with_held_out_rows(data_folder):
    p = np.load(data_folder / "cifar10_test_set_pyx.npy")
    y = np.load(data_folder / "cifar10_test_set_original_labels.npy")
    report = bqcp.ConformalClassifier().calibrate(p[:5000], y[:5000]).report(p[5000:], y[5000:])
    found = report.to_dict()
    assert report.statement.startswith("Coverage is at least 92.6% on average")
    assert found["mean_rule"]["rows_covered"] == np.sum(p[:5000].argmax(axis=1) == y[:5000])
    assert found["held_out"]["rules"]["mean_rule"]["verdict"] == "as predicted"


def test_ties_in_any_group_weaken_the_kind_and_are_shown(rng):
    scores = np.r_[rng.random(50), np.zeros(290), np.ones(10)]
    report = bqcp.Posterior.by_group(scores, ["weak"] * 50 + ["tied"] * 300).report()
    found = report.to_dict()
    assert (found["kind"], found["mean_rule"]["kind"]) == ("at least", "exact")
    assert found["breakdown"]["entries"][1]["mean_with_ties"] == pytest.approx(290 / 301)
    assert "Expect more in 1 of the groups" in str(report)


def test_places_have_the_figures_of_predict_frame_at_the_reports_confidence(rng):
    places = rng.random((500, 2))
    predictor = calibrated(rng.normal(scale=places[:, 0]), bqcp.GeoKernel(), places)
    report = predictor.report(context=places[:40], confidence=0.8)
    entries = pd.DataFrame(report.to_dict()["breakdown"]["entries"])
    expected = predictor.posterior(places[:40]).coverage(0.1).ppf(0.2)
    assert entries["bound"].tolist() == pytest.approx(sorted(expected))
    frame = predictor.predict_frame(np.zeros(40), confidence=0.8, context=places[:40])
    assert sorted(entries["confident_threshold"]) == sorted(frame["threshold"])
    assert "averaged over its neighbourhood" in report.statement


def test_a_large_map_is_sampled_without_a_dense_matrix_and_hides_its_addresses(rng):
    places = 5e6 + 1e4 * rng.random((20_000, 2))
    predictor = calibrated(rng.normal(size=len(places)), bqcp.GeoKernel(), places)
    tracemalloc.start()
    breakdown = predictor.report().to_dict()["breakdown"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (breakdown["total"], len(breakdown["entries"])) == (20_000, 2000)
    assert peak < 2000 * 20_000 * 8 / 2
    assert not np.any(np.array([entry["label"] for entry in breakdown["entries"]]) % 100)


def test_one_heavy_weight_does_not_speak_for_the_target_population(rng):
    ratios = np.r_[np.ones(499), 100]
    predictor = calibrated(rng.normal(size=500), bqcp.DensityRatio(np.asarray), ratios)
    with pytest.warns(bqcp.CalibrationWarning):
        assert predictor.threshold() == np.inf
    found = predictor.report().to_dict()
    assert found["mean_rule"]["threshold"] == predictor.threshold(context=[1.0])[0]
    assert (found["kind"], found["averaged_over"]) == ("approximate", "the target population")


def test_the_confidence_rule_uses_the_ratios_bound(rng):
    ratios, weighting = rng.random(400), bqcp.DensityRatio(np.asarray, bound=3)
    predictor = calibrated(rng.normal(size=400), weighting, ratios, law="scaled")
    found = predictor.report().to_dict()["confidence_rule"]
    assert (found["threshold"], found["kind"]) == (predictor.threshold(0.1, 0.95), "at least")


@pytest.mark.parametrize("loss", ["false_negative_rate", "count", "miscoverage"])
def test_realized_risk_is_the_mean_loss_of_the_sets(loss, rng):
    tagger, (p, y) = (
        bqcp.ConformalMultilabel(loss=loss).calibrate(*tagged(rng, 300)),
        tagged(rng, 200),
    )
    missed = (y & ~tagger.predict_set(p, 0.2)).sum(axis=1)
    losses = {"false_negative_rate": missed / y.sum(axis=1).clip(1), "count": missed}
    found = tagger.report(p, y, alpha=0.2).to_dict()["held_out"]["rules"]["mean_rule"]
    assert found["value"] == pytest.approx(losses.get(loss, missed > 0).mean())


def test_risk_by_group_has_each_groups_own_posterior(rng):
    (p, y), groups = tagged(rng, 305), np.repeat(["a", "b", "tiny"], [200, 100, 5])
    tagger = bqcp.ConformalMultilabel(weighting=bqcp.Groups()).calibrate(p, y, groups)
    breakdown = tagger.report(*tagged(rng, 305), context=groups).to_dict()["breakdown"]
    tiny, b, a = breakdown["entries"]
    alone = bqcp.ConformalMultilabel().calibrate(p[200:300], y[200:300]).posterior()
    assert b["bound"] == pytest.approx(alone.risk(alone.threshold()).ppf(0.95))
    assert (tiny["threshold"], tiny["realized"], a["n"]) == (np.inf, 0, 200)
    assert b["bound"] < breakdown["at_once"]["bound"] < tiny["bound"]


def test_risk_on_a_map_has_the_predictors_thresholds(rng):
    places = rng.random((300, 2))
    tagger = bqcp.ConformalMultilabel(weighting=bqcp.GeoKernel()).calibrate(
        *tagged(rng, 300), places
    )
    entries = tagger.report(context=places[:12]).to_dict()["breakdown"]["entries"]
    assert sorted(one["threshold"] for one in entries) == sorted(
        tagger.threshold(context=places[:12])
    )


def test_an_entry_of_a_risk_batch_is_that_calibration_set(rng):
    losses = np.sort(rng.random((3, 60, 8)))[..., ::-1] ** 3
    batch, alone = bqcp.RiskPosterior(losses, range(8)), bqcp.RiskPosterior(losses[2], range(8))
    assert batch[2].risk(4).ppf(0.9) == batch[1:][1].risk(4).ppf(0.9) == alone.risk(4).ppf(0.9)
    entries = {one["label"]: one for one in batch.report(0.2).to_dict()["breakdown"]["entries"]}
    assert entries[2]["bound"] == pytest.approx(alone.report(0.2).to_dict()["mean_rule"]["bound"])


@pytest.mark.parametrize(
    ("space", "measure"), [("euclidean", "size"), ("wasserstein_samples", "threshold")]
)
def test_metric_spaces_report_coverage_and_a_size_where_they_have_one(space, measure, rng):
    x = rng.random(170)
    Y = rng.normal(size=170) if space == "euclidean" else rng.normal(size=(170, 5))
    predictor = bqcp.MetricConformal(space, score="distance").fit(x[:80], Y[:80])
    found = predictor.calibrate(x[80:150], Y[80:150]).report(x[150:], Y[150:]).to_dict()
    assert found["price"]["measure"] == measure
    realized = found["held_out"]["rules"]["mean_rule"]["value"]
    assert realized == predictor.contains(x[150:], Y[150:]).mean()


def test_the_hash_follows_the_values_and_not_their_container():
    def digest(errors, groups, y=(1, 2)):
        predictor = calibrated(errors, bqcp.Groups(), groups)
        return predictor.report([0, 0], y, context=["a", "b"]).to_dict()["audit"]["sha256"]

    errors, groups = list(range(100)), ["a", "b"] * 50
    first = digest(errors, groups)
    assert first == digest(pd.Series(errors, dtype="float32"), pd.Categorical(groups))
    assert first["calibration"] != digest([*errors[:-1], 99.001], groups)["calibration"]
    assert first["calibration"] != digest(errors, groups[::-1])["calibration"]
    assert first["test"] != digest(errors, groups, y=(1, 3))["test"]
    weighted = [bqcp.Posterior(errors, np.arange(100) + one).report().to_dict() for one in (1, 2)]
    assert weighted[0]["audit"]["sha256"] != weighted[1]["audit"]["sha256"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [1]}, "without X"),
        ({"X": [0, 0], "y": [1]}, "numbers of rows differ"),
        ({"alpha": [0.1, 0.2]}, "alpha must be one number"),
        ({"confidence": None}, "needs a confidence"),
        ({"confidence": 95}, "not a percentage"),
        ({"margin": 2}, "margin must lie"),
        ({"context": ["a"]}, "no weighting"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        calibrated(range(50)).report(**arguments)


@pytest.mark.parametrize("kind", [bqcp.ConformalRegressor, bqcp.ConformalMultilabel])
def test_a_report_needs_a_calibration(kind):
    with pytest.raises(ValueError, match="Call calibrate first"):
        kind().report()


def test_a_kernel_predicts_only_a_lower_limit(rng):
    """Ties and the test point's own weight lift coverage above a kernel's law."""
    y, places, zeros = rng.integers(3, size=(2, 1500)), rng.random((2, 1500, 2)), np.zeros(1500)
    reg = bqcp.ConformalRegressor(weighting=bqcp.GeoKernel()).calibrate(zeros, y[0], places[0])
    usual, shifted = (
        reg.report(zeros, new, context=places[1]).to_dict()["held_out"]["rules"]["mean_rule"]
        for new in (y[1], y[1] + 1)
    )
    assert usual["value"] == usual["range"][1] == 1
    assert (usual["verdict"], shifted["verdict"]) == ("as predicted", "far worse")


def test_groups_that_meet_the_target_together_get_no_advice():
    def text(rows):
        groups = np.arange(2 * rows) % 2
        return " ".join(str(bqcp.Posterior.by_group(range(2 * rows), groups).report()).split())

    assert "To meet it in all" not in text(60)
    assert "To meet it in all with probability 95%, use confidence=0.975" in text(1000)


def test_too_few_neighbours_are_named_once(rng):
    y, places = rng.normal(size=2100), rng.random((2100, 2))
    reg = bqcp.ConformalRegressor(weighting=bqcp.GeoKernel(neighbors=40))
    report = reg.calibrate(0 * y, y, places).report(0 * y, context=places)
    assert report.statement.endswith("the kernel must take in more rows.")
    assert sum("confidence=0.95" in one for one in report.to_dict()["warnings"]) == 1
