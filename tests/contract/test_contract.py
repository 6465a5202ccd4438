"""What every predictor does, under every score, weighting and law."""

import json
import pickle
from itertools import product

import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone

import bqcp
from tests.contract.methods import BY_LABEL, CODE, PREDICTORS, WEIGHTINGS

ALPHAS = [0.1, 0.3]
FULLY_CROSSED = ("absolute", "aps", "multilabel", "own predictor")
PAIRS = [
    (name, weighting)
    for name, weighting in product(PREDICTORS, WEIGHTINGS)
    if (name in FULLY_CROSSED or weighting in ("none", "by class", "own weighting"))
    and (weighting not in BY_LABEL or PREDICTORS[name][1].__name__ == "classes")
]


class Case:
    def __init__(self, name, weighting, rng, law="guarded", n=200):
        make, self.draw = PREDICTORS[name]
        chosen, self.context_of = WEIGHTINGS[weighting]
        self.rng, self.code = rng, CODE.get(name, {}) | CODE.get(weighting, {})
        self.predictor = make(weighting=chosen, law=law).calibrate(*self.rows(n))
        self.n = n // 2 if name == "adaptive" else n  # the other rows learn the score
        if "model_" in vars(self.predictor):
            self.code["model"] = self.predictor.model_
        self.quantity = self.predictor.calibration.evidence.quantity

    def rows(self, n):
        return *self.draw(self.rng, n), self.context_of(self.rng.random(n))


def sets_of(predictor, *arguments):
    # MetricConformal's own method asks which candidates are in the set.
    return bqcp.Predictor.predict_set(predictor, *arguments)


each = pytest.mark.parametrize(("name", "weighting"), PAIRS)


@pytest.mark.parametrize("law", ["kish", "guarded", "scaled"])
@each
def test_sets_and_frames_follow_from_the_posterior(name, weighting, law, rng):
    case = Case(name, weighting, rng, law)
    predictor, (X, y, context) = case.predictor, case.rows(3)
    for confidence in (None, 0.8):
        sets = sets_of(predictor, X, ALPHAS, confidence, context)
        thresholds = predictor.threshold(ALPHAS, confidence, context)
        posterior = predictor.posterior(context, confidence)
        np.testing.assert_array_equal(posterior.threshold(ALPHAS, confidence), thresholds)
        assert (thresholds[..., 0] >= thresholds[..., 1]).all()
        np.testing.assert_array_equal(sets_of(predictor, X, 0.3, confidence, context), sets[..., 1])

        own = np.broadcast_to(thresholds[y] if weighting in BY_LABEL else thresholds, (3, 2))[:, 1]
        scores, outcomes = predictor.conformity_scores(X, y), predictor.evaluate(sets[..., 1], y)
        if case.quantity.name == "coverage":
            np.testing.assert_array_equal(outcomes, scores <= own)
            if confidence is None:
                np.testing.assert_array_equal(
                    outcomes, predictor.p_values(X, y, None, context) > 0.3
                )
        else:
            np.testing.assert_allclose(outcomes, bqcp.RiskPosterior(scores).losses(own).diagonal())

    frame = predictor.predict_frame(X, 0.1, 0.8, context)
    assert not frame.drop(columns="bandwidth").isna().any(axis=None)
    if case.quantity.name == "coverage":
        assert (frame.coverage_lower >= 0.9 - 1e-9).all()
    else:
        assert (frame.risk_upper <= 0.1 + 1e-9).all()
    assert set(frame[f"{case.quantity.name}_of"]) == {predictor.coverage_of}


@each
def test_copies_predict_alike(name, weighting, rng, tmp_path):
    case = Case(name, weighting, rng)
    predictor, (X, _, context) = case.predictor, case.rows(5)
    predictor.save(tmp_path / "saved.bqcp")
    copies = [
        bqcp.load(tmp_path / "saved.bqcp", **case.code),
        pickle.loads(pickle.dumps(predictor)),
        predictor.with_weighting(predictor.weighting),
    ]
    for other, confidence in product(copies, (None, 0.8)):
        assert type(other) is type(predictor)
        expected = sets_of(predictor, X, ALPHAS, confidence, context)
        np.testing.assert_array_equal(sets_of(other, X, ALPHAS, confidence, context), expected)
    assert predictor.with_weighting(None).posterior().n == case.n
    with pytest.raises(ValueError, match=r"not (calibrated|fitted)"):
        sets_of(clone(predictor), X, 0.1, None, context)


@each
def test_the_report_states_the_weighting_and_checks_held_out_rows(name, weighting, rng):
    case = Case(name, weighting, rng)
    X, y, context = case.rows(40)
    report = case.predictor.report(X, y, 0.2, 0.8, context)
    record = json.loads(report.to_json())
    assert (record["quantity"], record["n"]) == (case.quantity.name, case.n)
    assert record["averaged_over"] == case.predictor.coverage_of
    outcomes = case.predictor.evaluate(sets_of(case.predictor, X, 0.2, None, context), y)
    assert record["held_out"]["rules"]["mean_rule"]["value"] == pytest.approx(outcomes.mean())
    assert case.predictor.calibration.weighting.assumes in " ".join(str(report).split())


@pytest.mark.parametrize("name", ["multilabel", "own predictor"])
def test_the_page_of_a_report_is_drawn(name, rng):
    case = Case(name, "own weighting", rng)
    X, y, context = case.rows(40)
    assert "<img" in case.predictor.report(X, y, 0.2, 0.8, context).to_html()


@each
def test_online_service_issues_the_same_sets_and_recalibrates(name, weighting, rng):
    case = Case(name, weighting, rng)
    X, y, context = case.rows(case.n)
    online = bqcp.OnlineConformal(case.predictor, 0.2)
    tickets, sets = online.predict(X, context)
    expected = sets_of(case.predictor.numbered(tickets), X, 0.2, None, context)
    np.testing.assert_array_equal(sets, expected)
    np.testing.assert_array_equal(online.observe(tickets, y), case.predictor.evaluate(sets, y))
    if "ratio" in weighting:
        with pytest.raises(ValueError, match="old population"):
            online.recalibrate()
    elif "randomized" not in name:
        fresh = case.predictor.evidence(case.predictor.outputs(X), y)
        np.testing.assert_array_equal(online.recalibrate().predictor.scores_, fresh.largest)


@each
def test_a_service_with_a_level_for_each_series_resumes(name, weighting, rng, tmp_path):
    case, series = Case(name, weighting, rng), np.arange(6) % 2
    online = bqcp.OnlineConformal(case.predictor, 0.2)
    for _ in range(2):
        X, y, context = case.rows(6)
        tickets, sets = online.predict(X, context, series=series)
        online.save(tmp_path / "service.bqcp")
        results = online.observe(tickets, y)
    loaded = bqcp.load(tmp_path / "service.bqcp", **case.code)
    np.testing.assert_array_equal(results, case.predictor.numbered(tickets).evaluate(sets, y))
    np.testing.assert_array_equal(loaded.observe(tickets, y), results)
    np.testing.assert_equal(*(one.predict(X, context, series=series) for one in (loaded, online)))


@pytest.mark.parametrize("name", PREDICTORS)
def test_resplits_of_a_predictors_rows_keep_its_promise(name, rng):
    predictor, trials = Case(name, "none", rng, n=300).predictor, 400
    check = bqcp.simulate_risk(predictor, 100, 0.2, 0.9, rules=["hpd"], trials=trials, rng=0)
    assert check["hpd"].failure_rate <= 0.1 + 3 * np.sqrt(0.09 / trials)  # three standard errors
    if name != "multilabel":
        assert bqcp.simulate_coverage(predictor, alpha=0.2, trials=trials, rng=0).consistent


@pytest.mark.parametrize("weighting", [one for one in WEIGHTINGS if one not in ("none", *BY_LABEL)])
def test_a_weighting_covers_in_simulation(weighting):
    chosen, context_of = WEIGHTINGS[weighting]
    design = bqcp.WeightedDesign(
        source=lambda rng, size: context_of(rng.random(size)),
        scores=lambda context: stats.expon(),
        weighting=chosen,
        target=context_of(np.array([0.2, 0.7])),
    )
    draws = bqcp.simulate_coverage(design, 200, 0.2, trials=60, rng=0).draws
    assert -3 * stats.sem(draws) < draws.mean() - 0.8 < 0.04  # at most 3 standard errors short


@pytest.mark.parametrize("name", ["absolute", "multilabel", "metric", "own predictor"])
def test_by_class_is_refused_where_rows_have_no_class(name, rng):
    with pytest.raises(ValueError, match="for a classifier"):
        Case(name, "by class", rng)
