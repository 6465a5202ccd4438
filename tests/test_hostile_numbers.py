"""Every weighting, law and rule copes with extreme numbers."""

import copy
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import bqcp

WEIGHTINGS = {
    "none": None,
    "groups": bqcp.Groups(),
    "ratio": bqcp.DensityRatio(np.exp, target=np.linspace(0, 1, 500)),
    "bounded ratio": bqcp.DensityRatio(np.exp, bound=3),
    "decay": bqcp.Decay(2),
    "adaptive kernel": bqcp.GeoKernel(),
    "fixed kernel": bqcp.GeoKernel(0.5),
    "randomized kernel": bqcp.GeoKernel(0.5, randomized=True),
    "function": np.equal.outer,
}
LAWS = ["kish", "guarded", "scaled"]


def part(context, rows):
    return None if context is None else context[rows]


def magnitudes(low=-1e100):
    return st.floats(low, 1e100) | st.sampled_from([0.0, 1.0, 2.0, 1e-300])


levels = st.sampled_from([1e-9, 0.01, 0.1, 0.5, 0.9, 1 - 1e-9])


class only_documented_warnings(warnings.catch_warnings):
    def __enter__(self):
        super().__enter__()
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", bqcp.CalibrationWarning)


@pytest.mark.parametrize("law", LAWS)
@given(st.data(), st.integers(1, 40), levels, st.none() | levels)
def test_posteriors_give_no_nan_and_leave_their_input_alone(law, data, n, alpha, confidence):
    scores = data.draw(arrays(float, n, elements=magnitudes() | st.sampled_from([np.inf, -np.inf])))
    weights = data.draw(st.none() | arrays(float, (2, n), elements=magnitudes(0)))
    test_weight = data.draw(magnitudes(0).filter(bool))
    before = copy.deepcopy((scores, weights))
    with only_documented_warnings():
        post = bqcp.Posterior(scores, weights, test_weight, law)
        coverage, ideal = post.coverage(alpha, confidence), post.threshold_distribution(alpha)
        others = post.threshold(alpha, confidence), post.n_eff, ideal.mean(), ideal.std()
        shares = coverage.mean(), coverage.std(), coverage.ppf(0.05), coverage.cdf(0.9)
        shares += ideal.p_infinite, ideal.cdf(1), post.coverage_at(1).mean(), post.sample(2, rng=0)
    assert not np.isnan(others).any()
    assert all(np.all((share >= 0) & (share <= 1 + 1e-12)) for share in shares)
    np.testing.assert_equal((scores, weights), before)


@pytest.mark.parametrize("name", WEIGHTINGS)
@settings(max_examples=40)
@given(st.data(), st.integers(1, 30), st.sampled_from(LAWS), levels, st.none() | levels)
def test_frames_give_no_nan_and_leave_their_input_alone(name, data, n, law, alpha, confidence):
    f, y, context = data.draw(arrays(float, (3, n), elements=magnitudes()))
    context = None if name == "none" else np.clip(context, -300, 1) if "ratio" in name else context
    before = copy.deepcopy((f, y, context))
    with only_documented_warnings():
        reg = bqcp.ConformalRegressor(weighting=WEIGHTINGS[name], law=law).calibrate(f, y, context)
        frame = reg.predict_frame(f[:3], alpha, confidence, part(context, slice(3)))
    assert not frame.drop(columns=["bandwidth", "confidence"]).isna().any(axis=None)
    assert (frame.lower <= frame.upper).all()
    np.testing.assert_equal((f, y, context), before)
