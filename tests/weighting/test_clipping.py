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
    bounds = [
        ConformalRegressor(weighting=DensityRatio(lambda x: 1 + 40.0 * np.asarray(x), target=rows))
        .calibrate(0 * y, y, 0 * y)
        .predict_frame([0], context=[0])
        .coverage_lower[0]
        for rows in (None, target)
    ]
    assert bounds[1] < 0.96 * bounds[0]  # the absent 4% may all be missed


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
