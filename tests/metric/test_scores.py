"""The scores against slow transcriptions of their definitions."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

import bqcp
from bqcp.metric.neighbors import weight_matrix
from bqcp.metric.profiles import lower_tail_means, sliced_quantiles
from bqcp.metric.scales import RankScale
from bqcp.metric.scores import CPS
from tests.metric.samples import SAMPLES, calibrated, draw


def mean_quantile(values, weights, low, high):
    """Integrate the weighted quantile function over the levels (low, high), atom by atom."""
    total = level = 0
    for value, weight in sorted(zip(values, weights, strict=True)):
        total += value * max(0, min(level + weight, high) - max(level, low))
        level += weight
    return total / (high - low)


def rank_score(radius, training_radii, weights):
    largest = max(training_radii[weights > 0])
    return 2 - largest / radius if radius > largest else weights[training_radii < radius].sum()


class Small:
    """A model on 40 rows, with its weights and distances as dense tables."""

    def __init__(self, name, rng, **params):
        X, Y = draw(name, 40, rng)
        self.x, self.candidates = draw(name, 8, rng)
        self.model = bqcp.MetricConformal(SAMPLES[name][0], **params).fit(X, Y)
        self.weights = self.model.local_weights(self.x).toarray()
        self.held_out = weight_matrix(self.model.smoother_.held_out(X[:, None]), 40).toarray()
        self.distances = self.model.space_.distances(self.candidates, Y)
        self.training = list(zip(self.model.space_.distances(Y, Y), self.held_out, strict=True))

    def assert_follows(self, radius):
        """`radius(distances, weights)` defines the radius of one point at one x."""
        own = np.array([radius(*row) for row in self.training])
        radii = [[radius(d, a) for d in self.distances] for a in self.weights]
        scores = [
            [rank_score(each, own, a) for each in row]
            for row, a in zip(radii, self.weights, strict=True)
        ]
        assert not self.held_out.diagonal().any()
        assert np.allclose(self.model.candidate_radii(self.x, self.candidates), radii, 1e-11, 0)
        assert np.allclose(self.model.candidate_scores(self.x, self.candidates), scores, 1e-11, 0)


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(1, 9)), min_size=1, max_size=12),
    st.integers(1, 7),
)
def test_quantile_means_equal_exact_arithmetic(atoms, slices):
    values, counts = zip(*atoms, strict=True)
    weights = [Fraction(count, sum(counts)) for count in counts]
    exact = [
        float(mean_quantile(values, weights, Fraction(j, slices), Fraction(j + 1, slices)))
        for j in range(slices)
    ]
    arrays = np.array([values], float), np.array(weights, float)
    assert sliced_quantiles(*arrays, slices)[0] == pytest.approx(exact)
    assert lower_tail_means(*arrays, 1 / slices)[0] == pytest.approx(exact[0])


@pytest.mark.parametrize("name", SAMPLES)
def test_celr_follows_its_definition(name, rng):
    small = Small(name, rng, mass=0.2, smoother=bqcp.MetricForest(10))
    small.assert_follows(lambda distances, weights: mean_quantile(distances, weights, 0, 0.2))


@pytest.mark.parametrize("name", ["line", "sphere"])
def test_cps_follows_its_definition_on_sliced_profiles(name, rng):
    def profile(distances, weights):
        atoms = distances[weights > 0], weights[weights > 0]
        return np.array([mean_quantile(*atoms, j / 100, (j + 1) / 100) for j in range(100)])

    small = Small(name, rng, score="cps")
    profiles = np.array([profile(*row) for row in small.training])
    small.assert_follows(lambda d, a: a @ abs(profiles - profile(d, a)).mean(axis=1))


@pytest.mark.parametrize(("slices", "tolerance"), [(100, 1e-2), (20_000, 5e-5)])
def test_slicing_profiles_barely_changes_transport_costs(slices, tolerance, rng):
    small = Small("sphere", rng, score="cps")
    model, a = small.model, small.weights[0]
    exact = [
        a @ [wasserstein_distance(d, own, a, weights) for own, weights in small.training]
        for d in small.distances
    ]
    score = CPS.fit(lambda: model.training_.held_out(model.space_), 1.0, slices)
    local = score.near(next(model.training_.laws(model.space_, model.outputs(small.x))))
    assert local.radii(small.candidates) == pytest.approx(exact, rel=tolerance)


@pytest.mark.parametrize("name", ["line", "compositions", "log_cholesky", "custom"])
def test_the_distance_score_is_the_distance_to_the_weighted_mean(name, rng):
    (X, Y), (x, y) = draw(name, 40, rng), draw(name, 5, rng)
    model = bqcp.MetricConformal(SAMPLES[name][0], "distance").fit(X, Y)
    weights = model.local_weights(x).toarray()
    means = np.array([model.space_.frechet_mean(Y[a > 0], a[a > 0]) for a in weights])
    assert np.allclose(model.predict(x), means)
    assert np.allclose(model.conformity_scores(x, y), model.space_.distances(means, y).diagonal())


@given(st.lists(st.integers(0, 6), min_size=1, max_size=8), st.floats(0, 2.5))
def test_the_limit_is_where_the_score_passes_the_threshold(radii, threshold):
    scale = RankScale(np.array(radii, float), np.full(len(radii), 1 / len(radii)), unit=1.0)
    probes, limit = np.arange(0, 50, 0.25), scale.limit(np.array([threshold]))[0]
    clear = ~np.isclose(probes, limit)
    assert np.array_equal((scale.score(probes) <= threshold)[clear], (probes < limit)[clear])


def test_sets_stay_bounded_past_the_rank_of_the_last_neighbor(rng):
    model = calibrated("line", 30, rng).calibrate(*draw("line", 300, rng))
    assert model.threshold(0.004) > 1
    assert np.isfinite(model.set_size([-0.5, 0.5], 0.004)).all()
