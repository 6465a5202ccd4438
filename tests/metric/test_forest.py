import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeRegressor

import bqcp
from bqcp.metric import features, trees
from bqcp.metric.neighbors import weight_matrix


def grown(rng, n=120, **params):
    X = rng.uniform(-1, 1, (n, 2))
    Y = rng.normal(2 * X[:, :1], 0.3)
    phi = features.kernel_features(bqcp.Euclidean(), Y, rng)
    return X, phi, bqcp.MetricForest(trees=7, **params).learn(X, phi, rng)


@pytest.mark.parametrize("honest", [True, False])
def test_weights_are_mean_leaf_shares(honest, rng):
    X, _, forest = grown(rng, honest=honest)
    leaves, fills = forest.trees.leaves(X), forest.subsamples != honest

    def shares(own_leaves, trees, left_out=None):
        together = (leaves == own_leaves) & fills & (np.arange(len(X)) != left_out)[:, None]
        return (together / together.sum(axis=0))[:, trees].mean(axis=1)

    new = rng.uniform(-1, 1, (9, 2))
    expected = [shares(each, slice(None)) for each in forest.trees.leaves(new)]
    assert np.allclose(weight_matrix(forest.at(new), len(X)).toarray(), expected)
    expected = [shares(leaves[i], ~forest.subsamples[i], i) for i in range(len(X))]
    assert np.allclose(weight_matrix(forest.held_out(X), len(X)).toarray(), expected)


def test_leaves_are_those_of_a_walk_that_stops_at_the_first_weak_split(rng):
    X, phi, _ = grown(rng, n=400)
    covariates, drawn = trees.RankedCovariates(X), rng.random(400) < 0.4
    ranks = covariates.ranks
    grower = DecisionTreeRegressor(min_samples_leaf=2).fit(ranks[drawn], phi[drawn])
    tree = grower.tree_

    def cells(node, rows):
        left = rows & (ranks[:, tree.feature[node]] <= tree.threshold[node])
        sides = left, rows & ~left
        if tree.children_left[node] >= 0 and all((side & ~drawn).sum() >= 2 for side in sides):
            a, b = (phi[side & drawn] for side in sides)
            gain = len(a) * len(b) / (len(a) + len(b)) * ((a.mean(0) - b.mean(0)) ** 2).sum()
            is_large = len(a) + len(b) > 2 * trees.LARGEST_LEAF
            if is_large or gain > trees.EVIDENCE * phi[rows & drawn].var(axis=0).sum():
                yield from cells(tree.children_left[node], sides[0])
                yield from cells(tree.children_right[node], sides[1])
                return
        yield tuple(rows)

    expected = set(cells(0, np.ones(len(X), dtype=bool)))
    members = grower.apply(ranks[~drawn])
    assert 2 < len(expected) < tree.n_leaves
    for leaf in trees.pruned([tree] * 2, [members] * 2, covariates, 2).leaves(X).T:
        assert {tuple(leaf == each) for each in np.unique(leaf)} == expected


@given(st.lists(st.integers(0, 6), min_size=2, max_size=9), st.data())
def test_a_cut_parts_all_values_as_its_threshold_parts_their_ranks(values, data):
    values, probes = np.array(values, float), np.arange(-1, 8, 0.5)
    covariates = trees.RankedCovariates(values[:, None])
    # A tree's threshold lies at or above some row's rank, and below the highest.
    threshold = data.draw(st.floats(0, 1, exclude_max=True)) * np.ptp(covariates.ranks)
    threshold = np.float64(threshold) + covariates.ranks.min()
    cut = covariates.cuts(np.array([0]), np.array([threshold]))
    ranks = (values < probes[:, None]).sum(axis=1) + (values <= probes[:, None]).sum(axis=1)
    assert np.array_equal(probes <= cut, ranks <= threshold)


@pytest.mark.parametrize(("score", "most"), [("celr", 1600), ("cps", 400)])
def test_a_crowd_of_equal_rows_is_sampled_fairly(score, most, rng):
    """The rows come sorted by response. The mean is within 4 standard errors of the group's."""
    y, x = np.sort(rng.normal(size=4000)), rng.integers(2, size=4000)
    weights = bqcp.MetricConformal(score=score).fit(x, y + 9 * x).local_weights([0])
    assert most / 2 < weights.nnz <= most
    assert weights.sum() == pytest.approx(1)
    assert not x[weights.indices].any()
    assert abs(weights @ y - y[x == 0].mean()) < 4 * np.sqrt((weights**2).sum())


def test_on_many_rows_a_bounded_subsample_places_splits_that_are_as_fine(rng):
    X, _, forest = grown(rng, n=20_000)
    assert set(forest.subsamples.sum(axis=0)) == {4000}
    assert (weight_matrix(forest.at(X[:20]), len(X)) @ X[:, 0]) == pytest.approx(X[:20, 0], abs=0.1)


def test_all_features_together_give_the_kernel_mmd(rng, monkeypatch):
    monkeypatch.setattr(features, "FEATURES", 40)
    Y = rng.normal(size=(40, 2))
    phi = features.kernel_features(bqcp.Euclidean(), Y, rng)
    distances = bqcp.Euclidean().distances(Y, Y)
    kernel = np.exp(-distances / np.median(distances[distances > 0]))
    contrast = np.where(np.arange(40) < 15, 1 / 15, -1 / 25)
    assert ((contrast @ phi) ** 2).sum() == pytest.approx(contrast @ kernel @ contrast)


def test_splits_see_a_change_of_shape_that_keeps_mean_and_variance(rng):
    X = rng.uniform(-1, 1, (1000, 4))
    y = np.where(X[:, 2] > 0, rng.choice([-1, 1], 1000), rng.normal(size=1000))
    weights = bqcp.MetricConformal().fit(X, y).local_weights([[0, 0, 0.5, 0]])
    assert (weights @ (X[:, 2] > 0))[0] > 0.9


def test_weights_ignore_the_units_and_origin_of_covariates(rng):
    x, y = rng.integers(0, 500, 200), rng.normal(size=200)
    plain, small, far = (
        bqcp.MetricConformal().fit(each, y + x / 50).local_weights(each).toarray()
        for each in (x, 1e-12 * x, 1.7e12 + x)
    )
    assert np.array_equal(plain, small)
    assert np.array_equal(plain, far)


@pytest.mark.parametrize("params", [{"trees": 1}, {"leaf_size": 0}, {"subsample": 0.8}])
def test_bad_settings_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        bqcp.MetricForest(**params)
