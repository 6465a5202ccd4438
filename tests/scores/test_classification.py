from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bqcp import RAPS, ByClass, ConformalClassifier

pytestmark = pytest.mark.filterwarnings("ignore::bqcp.CalibrationWarning")

VARIANTS = [
    {"score": "lac"},
    {"score": "aps"},
    {"score": "aps_inclusive"},
    {"score": "raps"},
    {"score": "top_k"},
    {"score": RAPS(penalty=0.3, k=0)},
    {"score": "aps", "randomized": True},
    {"score": "raps", "randomized": True},
    {"score": lambda p: -np.sqrt(p)},
]


def awkward_probabilities(rng, rows, classes):
    """Smooth, peaked, rounded or sparse rows: ties, zeros and tiny values."""
    p = rng.dirichlet(np.full(classes, rng.choice([0.02, 0.3, 5])), rows)
    if rng.random() < 0.5:
        p = rng.multinomial(rng.choice([3, 10, 100]), p).astype(float)
    return p / p.sum(axis=1, keepdims=True)


def every_score(clf, p):
    return np.column_stack([clf.conformity_scores(p, [k] * len(p)) for k in range(p.shape[1])])


@pytest.mark.parametrize("options", VARIANTS)
@given(st.integers(0, 10**6), st.sampled_from([2, 3, 7, 40, 65, 96]), st.booleans(), st.booleans())
def test_a_label_is_in_the_set_exactly_when_its_score_is_at_most_the_threshold(
    options, seed, classes, allow_empty, by_class
):
    rng = np.random.default_rng(seed)
    p, y = awkward_probabilities(rng, 60, classes), rng.integers(min(classes, 3), size=60)
    weighting, alphas = ByClass() if by_class else None, [0.01, 0.1, 0.3, 0.6, 0.9]
    clf = ConformalClassifier(allow_empty=allow_empty, weighting=weighting, **options)
    sets = clf.calibrate(p, y).predict_set(p, alphas)
    np.testing.assert_array_equal(sets, every_score(clf, p)[..., None] <= clf.threshold(alphas))
    assert (sets[..., 1:] <= sets[..., :-1]).all()
    assert allow_empty or sets[np.arange(60), p.argmax(axis=1)].all()


def test_scores_equal_their_definitions_in_exact_arithmetic(rng):
    p = rng.multinomial(12, np.full(6, 1 / 6), 50) / 12
    found = {
        name: every_score(
            ConformalClassifier(None, name, allow_empty=True).calibrate(p, [0] * 50), p
        )
        for name in ("lac", "aps", "aps_inclusive", "raps", "top_k")
    }
    for (row, label), own in np.ndenumerate(p):
        ahead = [Fraction(other) for other in p[row] if other > own]
        expected = {
            "lac": 1 - own,
            "aps": sum(ahead),
            "aps_inclusive": sum(ahead) + own,
            "raps": sum(ahead) + 0.01 * max(0, len(ahead) + 1 - 2),
            "top_k": len(ahead),
        }
        for name, scores in found.items():
            if own == 0:
                assert scores[row, label] > scores[p > 0].max()
            else:
                assert scores[row, label] == pytest.approx(expected[name], abs=1e-15)


def test_lac_sets_are_right_to_the_last_bit():
    for calibrated in (0.1, 0.3, 0.5, 0.7, 1e-15, 1e-30):
        clf = ConformalClassifier(score="lac", allow_empty=True)
        clf.calibrate([[calibrated, 1 - calibrated]] * 9, [0] * 9)
        near = np.maximum(calibrated + np.arange(-20, 21) * 2.0**-56, 0)
        p = np.column_stack([near, 1 - near])
        inside = clf.predict_set(p)[:, 0]
        np.testing.assert_array_equal(inside, every_score(clf, p)[:, 0] <= clf.threshold())
        assert 0 < inside.sum() < len(inside)


@pytest.mark.parametrize("options", VARIANTS[:7])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_zeros_do_not_fill_the_set(options, dtype):
    p = np.array([[0.7, 0.3 - 1e-4, 1e-4, 0]] * 30, dtype)
    clf = ConformalClassifier(**options).calibrate(p, [2] * 30)
    assert clf.predict_labels(np.array([[1, 0, -0.0, 0]], dtype)) == [[0]]
    assert clf.predict_labels([[1, 0, 0, 0]]) == [[0]]


def test_the_random_share_is_uniform_and_belongs_to_the_row(rng):
    from scipy import stats

    p = rng.dirichlet([1, 1, 1], 4000)
    top = p.argmax(axis=1)

    def shares(rows, seed):
        clf = ConformalClassifier(randomized=True, allow_empty=True, random_state=seed)
        return clf.calibrate(p[rows], top[rows]).scores_ / p[rows].max(axis=1)

    everything = shares(slice(None), 0)
    assert stats.kstest(everything, "uniform").pvalue > 1e-3
    assert abs(np.corrcoef(everything, p[:, 0])[0, 1]) < 4 / 4000**0.5
    assert abs(np.corrcoef(everything, shares(slice(None), 1))[0, 1]) < 4 / 4000**0.5
    np.testing.assert_array_equal(shares(slice(None, None, -1), 0), everything[::-1])


@pytest.mark.parametrize(
    ("p", "message"),
    [
        ([[0.5, 0.5], [2.0, -1.0]], "negative value in row 1.*logits"),
        ([[0.5, 0.5], [3.0, 1.0]], "row 1 sums to 4.*logits"),
        ([[60, 40], [50, 50]], "row 0 sums to 100.*percentages"),
        ([[0.5, 0.5], [np.nan, 1]], "missing in row 1"),
        ([[0.5, 0.5], [np.inf, 1]], "infinite in row 1"),
        ([[0.5, 0.5], [0, 0]], "row 1 sums to 0"),
        ([0.2, 0.9], r"shape \(n, K\).*\(2,\)"),
    ],
)
def test_what_are_not_probabilities_is_refused(p, message):
    with pytest.raises(ValueError, match=message):
        ConformalClassifier().calibrate(p, [0, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "margin"}, "score must be one of"),
        ({"score": "lac", "randomized": True}, "Use score 'aps' or 'raps'"),
        ({"score": lambda p: p[:, 0]}, r"shape \(2,\)"),
        ({"score": lambda p: p * np.nan}, "missing"),
    ],
)
def test_bad_scores_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ConformalClassifier(**options).calibrate([[0.5, 0.5]] * 2, [0, 1])
