"""`units=` on both posteriors."""

import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

import bqcp
from bqcp import CalibrationWarning, InputError, Posterior, RiskPosterior, Serial

LAWS = ["kish", "guarded", "scaled", 500.0]
UNITS = np.repeat(np.arange(60), 10)


def clustered(seed=0, units=UNITS, correlation=0.8, shape=()):
    rng = np.random.default_rng(seed)
    shared, own = rng.normal(size=(*shape, units.max() + 1)), rng.normal(size=(*shape, len(units)))
    return abs(correlation**0.5 * shared[..., units] + (1 - correlation) ** 0.5 * own)


def weights_for(scores, seed=1):
    return np.random.default_rng(seed).uniform(0.5, 1, np.shape(scores))


@pytest.mark.parametrize("law", ["kish", "guarded", "scaled"])
def test_copies_of_each_row_give_the_posterior_of_one(law):
    scores = np.random.default_rng(0).random(200)
    once = Posterior(scores)
    copies = Posterior(np.repeat(scores, 5), law=law, units=np.repeat(range(200), 5))
    assert copies.n_eff == pytest.approx(201)
    assert copies.design_effect() == pytest.approx(5)
    # The copies have ranks between those of the rows, so they may stop one row sooner.
    assert copies.rank(0.1, 0.95) in range(
        5 * once.rank(0.1, 0.95) - 9, 5 * once.rank(0.1, 0.95) + 1
    )
    at = np.sort(scores)[180]
    assert copies.coverage_at(at).ppf(0.05) == pytest.approx(once.coverage_at(at).ppf(0.05))
    assert copies.kind == ("at least" if law == "scaled" else "approximate")


@pytest.mark.parametrize("units", [UNITS, Serial()], ids=["labels", "series"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("law", LAWS)
def test_only_statements_of_confidence_change(law, weighted, units):
    scores = clustered()
    weights = weights_for(scores) if weighted else None
    plain, post = Posterior(scores, weights, law=law), Posterior(scores, weights, None, law, units)
    assert post.threshold(0.1) == plain.threshold(0.1)
    assert post.threshold(0.1, 0.9) > plain.threshold(0.1, 0.9)
    assert post.coverage(0.1).ppf(0.1) < plain.coverage(0.1).ppf(0.1)
    assert post.threshold_distribution(0.1).ppf(0.9) == post.threshold(0.1, 0.9)
    assert (post.band().lower <= plain.band().lower + 1e-9).all()
    assert pickle.loads(pickle.dumps(post)).threshold(0.2, 0.9) == post.threshold(0.2, 0.9)

    risk = RiskPosterior(bqcp.miscoverage_loss(scores), None, None, weights, None, law, units)
    assert risk.threshold(0.1) == post.threshold(0.1)
    if not isinstance(units, Serial):
        assert risk.design_effect() == pytest.approx(post.design_effect())
        assert risk.threshold(0.1, 0.9) == post.threshold(0.1, 0.9)
    assert risk.threshold(0.1, 0.9) > plain.threshold(0.1, 0.9)


def test_the_mean_rule_keeps_its_average():
    assert Posterior(clustered(), units=UNITS).coverage(0.1).mean() == pytest.approx(541 / 601)


def test_scaled_draws_one_variable_for_each_unit():
    units = np.repeat(np.arange(40), np.arange(40) % 7 + 1)
    scores, rng = clustered(units=units), np.random.default_rng(2)
    weights = weights_for(scores)
    post, at = Posterior(scores, weights, law="scaled", units=units), np.quantile(scores, 0.8)
    draws = rng.exponential(size=(40_000, 41))
    masses, last = draws[:, units] * weights, draws[:, -1] * np.bincount(units, weights).max()
    coverage = masses @ (scores <= at) / (masses.sum(axis=1) + last)
    assert stats.kstest(coverage, post.coverage_at(at).cdf).pvalue > 1e-3
    sampled = post.sample(4000, rng=0)[:, : np.count_nonzero(scores <= at)].sum(axis=1)
    assert stats.ks_2samp(sampled, coverage).pvalue > 1e-3
    assert post.kind == "approximate"


@pytest.mark.parametrize("units", [UNITS, Serial()], ids=["labels", "series"])
@pytest.mark.parametrize("law", ["guarded", "scaled"])
@pytest.mark.parametrize("own", ["scores", "weights", "both", "test_weight"])
def test_a_batch_equals_its_single_posteriors(own, law, units):
    scores = clustered(shape=(3,)) if own in ("scores", "both") else clustered().round(1)
    weights = {"scores": None, "test_weight": weights_for(UNITS)}.get(own, weights_for([UNITS] * 3))
    test = np.array([1, 2, 3.0]) if own == "test_weight" else None
    batch = Posterior(scores, weights, test, law, units)
    for row in range(3):
        parts = [one if np.ndim(one) < 2 else one[row] for one in (scores, weights)]
        single = Posterior(*parts, None if test is None else test[row], law, units)
        assert batch.design_effect()[row] == pytest.approx(single.design_effect())
        expected = single.threshold(0.2, 0.9)
        assert batch.threshold(0.2, 0.9)[row] == batch[row].threshold(0.2, 0.9) == expected
    ideal = batch.threshold_distribution(0.2).std()[2]
    assert ideal == pytest.approx(single.threshold_distribution(0.2).std(), rel=1e-6)


def test_each_group_has_its_own_design_effect():
    scores, groups = clustered(), np.arange(600) % 10 < 7
    batch = Posterior.by_group(scores, groups, units=UNITS)
    for row, rows in enumerate([~groups, groups]):
        single = Posterior(scores[rows], units=UNITS[rows])
        assert batch.design_effect()[row] == pytest.approx(single.design_effect())


def test_the_order_and_names_of_units_do_not_matter():
    scores, shuffled = clustered().round(1), np.random.default_rng(0).permutation(600)
    names = [f"patient {unit}" for unit in UNITS[shuffled]]
    expected = Posterior(scores, units=UNITS).design_effect()
    assert Posterior(scores[shuffled], units=names).design_effect() == pytest.approx(expected)


@pytest.mark.parametrize("confidence", [0.3, 0.6, 0.9])
def test_thresholds_nest(confidence):
    ranks = Posterior(clustered(shape=(50,)), units=UNITS).rank(np.arange(2, 70) / 100, confidence)
    assert (np.diff(ranks) <= 0).all()


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_weights_change_nothing(scale):
    scores, weights = clustered(), np.exp(-(np.arange(600.0) ** 2) / 400)
    post = Posterior(scores, weights * scale, units=UNITS)
    assert post.design_effect() == pytest.approx(
        Posterior(scores, weights, units=UNITS).design_effect()
    )


def test_a_unit_for_each_row_is_independence():
    post = Posterior(clustered(), units=np.arange(600))
    assert (post.units, post.kind, post.n_eff) == (None, "exact", 601)


def test_too_few_units_are_named():
    post = Posterior(np.repeat(np.arange(20), 30), units=np.repeat(np.arange(20), 30))
    with pytest.warns(CalibrationWarning, match="needs 29 .* 600 rows are worth 20, .* 20 units"):
        assert post.threshold(0.1, 0.95) == np.inf
    assert Posterior(clustered(), units=0 * UNITS).design_effect() == 600


def test_later_edits_of_the_arguments_change_nothing():
    scores, units = clustered(), UNITS.copy()
    post = Posterior(scores, units=units)
    scores[:], units[:] = 0, 0
    assert post.n_eff == Posterior(clustered(), units=UNITS).n_eff


def test_rcps_refuses_dependent_rows():
    with pytest.raises(InputError, match="dependent"):
        RiskPosterior(bqcp.miscoverage_loss(clustered()), units=UNITS).rcps_threshold()


@pytest.mark.parametrize("design", ["units", "unequal", "series"])
def test_the_confidence_holds_in_repeated_calibration(design):
    rng, units = np.random.default_rng(0), UNITS
    if design == "unequal":
        units = np.repeat(np.arange(100), np.ceil(rng.lognormal(1, 1.3, 100)).astype(int))
    scores = clustered(units=units, correlation=0.6, shape=(600,))
    if design == "series":
        noise = rng.normal(size=(600, 700))
        scores, units = abs(lfilter([0.6], [1, -0.8], noise)[:, 100:]), Serial()
    ideal, error = stats.norm.ppf(0.95), (0.1 * 0.9 / 600) ** 0.5
    assert np.mean(Posterior(scores).threshold(0.1, 0.9) < ideal) > 0.1 + 6 * error
    post = Posterior(scores, units=units)
    thresholds = post.threshold_at(post.rank(0.1, 0.9))
    assert np.mean(thresholds < ideal) < 0.1 + 2 * error
    coverage = 2 * stats.norm.cdf(post.threshold(0.1)) - 1
    assert np.mean(coverage < post.coverage(0.1).ppf(0.1)) < 0.1 + 2 * error
