"""Every score, weighting, law and rule behaves in one way, also on hostile numbers."""

import copy
import pickle
import warnings
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import bqcp

SCORES = [
    *({"score": name} for name in ("absolute", "normalized", "cqr")),
    *({"score": name} for name in ("lac", "aps", "aps_inclusive", "raps")),
    {"score": "aps", "randomized": True},
]
WEIGHTINGS = {
    "none": None,
    "groups": bqcp.Groups(),
    "by class": bqcp.ByClass(),
    "ratio": bqcp.DensityRatio(np.exp, target=np.linspace(0, 1, 500)),
    "bounded ratio": bqcp.DensityRatio(np.exp, bound=3),
    "decay": bqcp.Decay(2),
    "adaptive kernel": bqcp.GeoKernel(),
    "fixed kernel": bqcp.GeoKernel(0.5),
    "randomized kernel": bqcp.GeoKernel(0.5, randomized=True),
    "function": np.equal.outer,
}
LAWS = ["kish", "guarded", "scaled"]
ALPHAS = [0.1, 0.3]


def problem(options, name, law, rng, rows):
    """A predictor, and X, y and the context for it."""
    score, x = options["score"], rng.random(rows)
    context = {"none": None, "by class": None, "groups": x > 0.5, "function": x > 0.5}.get(name, x)
    shared = {"weighting": WEIGHTINGS[name], "law": law, **options}
    if score in ("absolute", "normalized", "cqr"):
        X = rng.random(rows if score == "absolute" else (rows, 2)) + 0.1
        return bqcp.ConformalRegressor(**shared), X, rng.normal(size=rows), context
    X = rng.dirichlet([1, 1, 1], rows)
    return bqcp.ConformalClassifier(**shared), X, rng.multinomial(1, X).argmax(axis=1), context


def predict(predictor, *arguments):
    return (getattr(predictor, "predict_set", None) or predictor.predict_interval)(*arguments)


def part(context, rows):
    return None if context is None else context[rows]


@pytest.mark.parametrize(
    ("options", "name", "law"),
    list(product(SCORES, WEIGHTINGS, LAWS)),
    ids=lambda value: value if isinstance(value, str) else "+".join(map(str, value.values())),
)
def test_each_combination_works_or_is_refused_with_the_reason(options, name, law, rng, tmp_path):
    predictor, X, y, context = problem(options, name, law, rng, 200)
    if name == "by class" and isinstance(predictor, bqcp.ConformalRegressor):
        with pytest.raises(ValueError, match="for a classifier"):
            predictor.calibrate(X, y)
        return
    predictor.calibrate(X[3:], y[3:], part(context, slice(3, None)))
    X, y, context = X[:3], y[:3], part(context, slice(3))
    predictor.save(tmp_path / "saved.bqcp")
    code = (
        {"ratio": np.exp}
        if "ratio" in name
        else {"weighting": np.equal.outer}
        if name == "function"
        else {}
    )
    copies = bqcp.load(tmp_path / "saved.bqcp", **code), pickle.loads(pickle.dumps(predictor))

    for confidence in (None, 0.8):
        answer = predict(predictor, X, ALPHAS, confidence, context)
        thresholds = predictor.threshold(ALPHAS, confidence, context)
        own = thresholds[y] if name == "by class" else thresholds
        within = predictor.conformity_scores(X, y)[:, None] <= own
        np.testing.assert_array_equal(bqcp.covered(y, answer), within)
        assert (thresholds[..., 0] >= thresholds[..., 1]).all()
        posterior = predictor.posterior(context, confidence)
        np.testing.assert_array_equal(posterior.threshold(ALPHAS, confidence), thresholds)
        for other in copies:
            alone = predict(other, X[1:2], ALPHAS[1], confidence, part(context, slice(1, 2)))
            np.testing.assert_array_equal(alone[0], answer[1, :, 1])

    frame = predictor.predict_frame(X[:1], 0.1, 0.8, part(context, slice(1)))
    assert (frame.coverage_lower >= 0.9 - 1e-9).all()
    assert not frame.drop(columns="bandwidth").isna().any(axis=None)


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


@pytest.mark.parametrize("name", [name for name in WEIGHTINGS if "class" not in name])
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
