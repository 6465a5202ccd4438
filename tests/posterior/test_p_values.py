import numpy as np
import pytest

from bqcp import InputError, Posterior


@pytest.mark.parametrize("scores_shape", [(70,), (4, 70)])
@pytest.mark.parametrize("weights_shape", [(70,), (4, 70)])
def test_a_p_value_is_the_weighted_share_at_or_above(rng, scores_shape, weights_shape):
    scores, weights = rng.integers(0, 20, scores_shape), rng.random(weights_shape)
    test, new = rng.random((4, 1)), np.tile([-np.inf, *range(21), 7.5, np.inf], (4, 1))
    above = np.vecdot(scores[..., None, :] >= new[..., None], weights[..., None, :])
    expected = (above + test) / (weights.sum(axis=-1, keepdims=True) + test)
    post = Posterior(scores, weights, test, "guarded")
    assert post.p_value(new) == pytest.approx(expected)
    assert post.p_value(new[:, 5]) == pytest.approx(expected[:, 5])
    assert post[2].p_value(new[2], 0.9) == pytest.approx(post.p_value(new, 0.9)[2])


@pytest.mark.parametrize("alpha", [0.1, 0.2, 0.45])
def test_p_values_above_alpha_are_the_conformal_set(rng, alpha):
    post, new = Posterior(rng.integers(0, 60, 99)), np.arange(-1, 61)
    assert np.array_equal(post.p_value(new) > alpha, new <= post.threshold(alpha))


def test_groups_have_their_own_p_values():
    post = Posterior.by_group([1, 2, 3, 10, 20], list("aaabb"))
    assert post.p_value([[2, 15, 99]]).tolist() == [[3 / 4, 1 / 4, 1 / 4], [1, 2 / 3, 1 / 3]]


def test_conditional_p_values_are_all_valid_for_the_stated_share_of_calibrations(rng):
    post = Posterior(rng.random((6000, 100)))
    just_above = np.nextafter(post.scores, 2)
    valid = (post.p_value(just_above, 0.9) >= 1 - just_above).all(axis=1).mean()
    assert abs(valid - 0.9) < 3 * np.sqrt(0.09 / 6000)
    assert (post.p_value(just_above) >= 1 - just_above).all(axis=1).mean() < 0.05


def test_one_posterior_takes_any_shape_and_names_bad_scores():
    post = Posterior(range(9))
    assert post.p_value(8) == 0.2
    assert post.p_value(-1, 0.9) == 1
    assert post.p_value(np.zeros((2, 3, 4)), 0.9).shape == (2, 3, 4)
    with pytest.raises(InputError, match="scores is missing in row 1"):
        post.p_value([1, np.nan])
