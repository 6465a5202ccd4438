import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier

import bqcp
from bqcp import ConformalRegressor, DensityRatio
from bqcp.weighting.clipping import TargetRatios


def absent_group(n, share, noise, target_rows, bound=None):
    """A group with two calibration rows on average is `share` of the target."""
    heavy, light = share * n / 2, (1 - share) / (1 - 2 / n)
    return bqcp.WeightedDesign(
        source=lambda rng, size: rng.random(size) < 2 / n,
        scores=lambda inside: stats.halfnorm(scale=np.where(inside, noise, 1)),
        weighting=DensityRatio(lambda inside: np.where(inside, heavy, light), bound),
        target=[False, True],
        target_weights=[1 - share, share],
        target_rows=target_rows,
    )


@pytest.mark.parametrize(
    ("n", "share", "noise", "rows"),
    [(1000, 0.04, 4, 1000), (2000, 0.05, 1000, 300), (500, 0.02, 1000, 5000)],
)
def test_the_confidence_holds_when_the_heaviest_rows_are_often_absent(n, share, noise, rows):
    trials, limit = 600, 0.05 + 2 * np.sqrt(0.05 * 0.95 / 600)  # two standard errors
    clipped, plain = (
        bqcp.simulate_coverage(
            absent_group(n, share, noise, rows, bound), n, 0.1, 0.95, trials=trials, rng=0
        )
        for bound in (None, np.inf)
    )
    assert clipped.failure_rate <= limit
    assert np.isfinite(clipped.thresholds).mean() > 0.5
    assert plain.failure_rate > 0.05


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_the_share_cut_off_equals_its_definition(rng, scale):
    ratios = np.append(rng.lognormal(size=300), [0, 0])
    cut = np.append(1 - 2 / np.maximum(ratios, 2), 1)
    unseen = TargetRatios.of(scale * ratios).beyond(2 * scale)
    assert (unseen.share, unseen.variance) == pytest.approx((cut.mean(), cut.var() / 303))


@pytest.fixture
def shifted(rng):
    x = rng.normal(size=2000)
    return x, rng.normal(size=2000), rng.normal(1, size=1000)


@pytest.mark.parametrize("law", ["guarded", "scaled"])
def test_the_rows_of_a_call_stand_in_for_the_target(shifted, law):
    x, y, new = shifted
    known = ConformalRegressor(weighting=DensityRatio(np.exp, target=new), law=law)
    known.calibrate(0 * y, y, x)
    bare = known.with_weighting(DensityRatio(np.exp))
    assert set(bare.threshold(0.1, 0.9, new)) == {known.threshold(0.1, 0.9)}
    assert known.threshold(0.1, 0.9, new[:1]) == known.threshold(0.1, 0.9) < np.inf
    assert bare.report(0 * new, context=new, confidence=0.9).to_dict()["confidence_rule"][
        "threshold"
    ] == known.threshold(0.1, 0.9)
    for few in (new[:5], None):
        with pytest.warns(bqcp.CalibrationWarning, match="target="):
            assert np.all(bare.threshold(0.1, 0.9, few) == np.inf)


def test_the_mean_rule_and_the_plain_law_are_not_clipped(shifted):
    x, y, new = shifted
    for law, confidence, bound in [
        ("guarded", None, None),
        ("kish", 0.9, None),
        ("guarded", 0.9, np.inf),
    ]:
        reg = ConformalRegressor(weighting=DensityRatio(np.exp, bound, new), law=law)
        expected = bqcp.Posterior(abs(y), np.exp(x), np.exp(new[:9]), law).threshold(
            0.1, confidence
        )
        found = reg.calibrate(0 * y, y, x).threshold(0.1, confidence, new[:9])
        np.testing.assert_array_equal(found, expected)


def test_the_frame_counts_what_was_cut_off_and_thresholds_nest(shifted):
    x, y, new = shifted
    reg = ConformalRegressor(weighting=DensityRatio(np.exp, target=new)).calibrate(0 * y, y, x)
    frame = reg.predict_frame([0], np.linspace(0.05, 0.9, 40), 0.9, context=[0.0])
    assert frame.threshold.is_monotonic_decreasing
    np.testing.assert_allclose(frame.coverage_lower, 1 - frame.alpha, atol=0.01)
    assert (frame.coverage_lower >= 1 - frame.alpha).all()


def test_the_mean_rules_bound_allows_for_absent_rows(rng):
    y, target = rng.normal(size=2000), np.arange(1000) < 40

    def bound(call, **told):
        ratio = DensityRatio(lambda x: 1 + 80.0 * np.asarray(x), **told)
        regressor = ConformalRegressor(weighting=ratio).calibrate(0 * y, y, 0 * y)
        return regressor.predict_frame(np.zeros(len(call)), context=call).coverage_lower.iloc[-1]

    plain = bound([0], bound=np.inf)
    # The absent 4% may all be missed.
    assert bound([0], target=target) == bound(target) < 0.96 * plain
    assert bound([0], bound=81) < 0.96 * plain < bound(0 * target)
    with pytest.warns(bqcp.CalibrationWarning, match="only 5 of the target.*target="):
        assert bound(np.zeros(5)) < 0.6


def test_knowing_less_of_the_target_does_not_make_a_report_surer(shifted):
    x, y, _ = shifted
    unknown, plain = (
        ConformalRegressor(weighting=DensityRatio(np.exp, bound))
        .calibrate(0 * y, y, x)
        .report()
        .to_dict()["mean_rule"]
        for bound in (None, np.inf)
    )
    assert unknown["probability_of_target"] <= plain["probability_of_target"]
    assert unknown["bound"] < 0.5 < plain["bound"]


def same_group(context, calibration_context):
    return context[:, None] == calibration_context, 1.0


@pytest.mark.filterwarnings("ignore:The threshold is infinite")
@pytest.mark.parametrize("grouping", [bqcp.Groups(), same_group])
@pytest.mark.parametrize("confidence", [None, 0.95])
def test_a_groups_bound_holds_when_its_own_heavy_rows_are_absent(rng, grouping, confidence):
    """Heavy, noisy rows are 2% of the target, and 8% of the group that has nearly all of them."""
    trials, n, failures = 100, 1500, 0
    ratio = DensityRatio(lambda heavy: np.where(heavy, 30, 1), target=np.arange(2000) < 40)
    for _ in range(trials):
        heavy = rng.random(n) < 1 / n
        group = heavy | (rng.random(n) < 0.23)
        heavy[0], group[0] = confidence is None, False  # it must not vouch for the other group
        y = rng.normal(size=n) * np.where(heavy, 1000, 1)
        regressor = ConformalRegressor(weighting=[grouping, ratio])
        regressor.calibrate(0 * y, y, [group, heavy], "independent")
        frame = regressor.predict_frame([0, 0], 0.15, confidence, [[True, True], [False, True]])
        coverage = stats.halfnorm.cdf(frame.threshold, scale=[1, 1000]) @ [0.92, 0.08]
        failures += coverage < frame.coverage_lower[0] - 1e-9
    assert failures <= 0.05 * trials + 2 * np.sqrt(0.05 * 0.95 * trials)  # two standard errors


def test_an_entry_of_a_batch_keeps_its_own_share_cut_off(shifted):
    x, y, new = shifted
    regressor = ConformalRegressor(weighting=[same_group, DensityRatio(np.exp, target=new)])
    regressor.calibrate(0 * y, y, [np.arange(2000) % 4 == 0, x])
    batch = regressor.posterior([[False, True], new[:2]], 0.9)
    assert batch.terms.unseen.share[1] > 2 * batch.terms.unseen.share[0]
    assert batch[1].threshold(0.3, 0.9) == batch.threshold(0.3, 0.9)[1]


@pytest.mark.parametrize(
    "classifier", [None, RandomForestClassifier(20, min_samples_leaf=10, random_state=0)]
)
def test_fit_keeps_its_target_rows_and_a_file_keeps_only_their_ratios(rng, classifier, tmp_path):
    ratio = DensityRatio.fit(rng.normal(size=600), rng.normal(0.5, size=600), classifier)
    x, y = rng.normal(size=(2, 1000))
    reg = ConformalRegressor(weighting=ratio).calibrate(0 * y, y, x)
    reg.save(tmp_path / "file")
    loaded = bqcp.load(tmp_path / "file", ratio=None if classifier is None else ratio)
    assert 1.6 < loaded.threshold(0.1, 0.9, [0.0]) == reg.threshold(0.1, 0.9, [3.0]) < 2.2
