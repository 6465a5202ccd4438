import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, QuantileRegressor, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import bqcp
from bqcp import CrossConformalClassifier, CrossConformalRegressor, InputError
from bqcp.predictors.folds import natural_runs
from bqcp.scores.plus import FoldScores

METHODS = ["pooled", "plus"]
SPLITTERS = [
    KFold(4, shuffle=True, random_state=0),
    LeaveOneOut(),
    RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    ShuffleSplit(4, test_size=0.3, random_state=0),
    TimeSeriesSplit(3),
]


def numbers(rng, rows):
    X = rng.random((rows, 2))
    return X, (3 * X[:, 0] + rng.normal(size=rows) * (0.2 + X[:, 1])).round(1)


def labels(rng, rows):
    y = rng.integers(3, size=rows)
    return rng.normal(size=(rows, 2)) + y[:, None], np.array(["a", "b", "c"])[y]


def by_definition(model, splitter, X, y, new, method="predict"):
    """For each row that is held out: its outputs, and those for `new` from the same models."""
    fits = [(clone(model).fit(X[train], y[train]), test) for train, test in splitter.split(X)]
    outputs = [(getattr(fit, method)(np.vstack([X, new])), test) for fit, test in fits]
    for row in range(len(y)):
        if own := [table for table, test in outputs if row in test]:
            yield y[row], np.mean(own, axis=0)[row], np.mean(own, axis=0)[len(y) :]


@given(st.integers(0, 10**6), st.integers(1, 7))
def test_selection_across_lists_equals_sorting_them_all(seed, count):
    rng = np.random.default_rng(seed)
    scores = rng.exponential(size=rng.integers(1, 400)).round(rng.integers(3))
    folds = rng.choice(count, len(scores), p=rng.dirichlet(np.ones(count)))
    outputs, ranks = rng.normal(size=(30, count)).round(1), rng.integers(1, len(scores) + 2, 30)
    ends = np.c_[np.sort(outputs[:, folds] + scores), np.full(30, np.inf)]
    found = FoldScores.of(scores, folds, count, None).select(np.add, outputs, ranks * 1.0)
    assert (found == ends[np.arange(30), ranks - 1]).all()


@pytest.mark.parametrize("side", ["both", "upper", "equal_tails"])
@pytest.mark.parametrize("splitter", SPLITTERS)
def test_plus_equals_its_definition(splitter, side, rng):
    (X, y), (new, y_new), model = numbers(rng, 60), numbers(rng, 40), KNeighborsRegressor(2)
    observed, own, others = map(
        np.array, zip(*by_definition(model, splitter, X, y, new), strict=True)
    )
    residuals = (observed - own)[:, None]
    below, above = (abs(residuals),) * 2 if side == "both" else (-residuals, residuals)
    spared = (len(own) + 1) // (8 if side == "equal_tails" else 4)
    lower, upper = np.sort(others - below, 0)[spared - 1], np.sort(others + above, 0)[-spared]

    reg = CrossConformalRegressor(model, splitter, "absolute", "plus", side=side).fit(X, y)
    found = reg.predict_interval(new, 0.25)
    np.testing.assert_allclose(found[:, 1], upper, atol=1e-12)
    np.testing.assert_allclose(found[:, 0], -np.inf if side == "upper" else lower, atol=1e-12)
    y_new += 0.013  # off the lattice of the ends
    admitted = reg.conformity_scores(new, y_new) <= reg.threshold(0.25)
    assert (admitted == bqcp.covered(y_new, found)).all()
    assert ("at least about" in reg.guarantee_) == (splitter in SPLITTERS[:2])


@pytest.mark.parametrize("splitter", SPLITTERS[:2])
def test_cross_conformal_sets_equal_their_definition(splitter, rng):
    (X, y), new, model = labels(rng, 60), labels(rng, 40)[0], KNeighborsClassifier(8)
    rows = list(by_definition(model, splitter, X, y, new, "predict_proba"))
    as_strange = sum(own["abc".index(label)] <= others for label, own, others in rows)
    clf = CrossConformalClassifier(model, splitter, "lac", "plus", allow_empty=True).fit(X, y)
    alphas = np.array([0.1, 0.3, 0.5])
    assert (clf.predict_set(new, alphas) == ((1 + as_strange[..., None]) / 61 > alphas)).all()


def test_plus_equals_mapie(rng):
    peer = pytest.importorskip("mapie.regression").CrossConformalRegressor
    (X, y), new = numbers(rng, 104), numbers(rng, 50)[0]
    theirs = peer(Ridge(), 0.9, cv=SPLITTERS[0]).fit_conformalize(X, y).predict_interval(new)[1]
    ours = CrossConformalRegressor(Ridge(), SPLITTERS[0], "absolute", "plus").fit(X, y)
    np.testing.assert_allclose(ours.predict_interval(new, [0.1]), theirs)


def test_pooled_puts_held_out_scores_around_the_mean_prediction(rng):
    X, y = numbers(rng, 99)
    reg = CrossConformalRegressor(Ridge(), KFold(3), "absolute").fit(X, y)
    radius = np.sort(abs(y - cross_val_predict(Ridge(), X, y, cv=3)))[89]
    mean = np.mean([one.predict(X) for one in reg.model_.members], axis=0)
    np.testing.assert_allclose(reg.predict_interval(X), np.c_[mean - radius, mean + radius])
    assert reg.posterior().kind == "approximate"


def test_out_of_bag_scores_are_the_models_own(rng):
    X, y = numbers(rng, 100)
    options = {"n_estimators": 25, "oob_score": True, "random_state": 0}
    for model in (RandomForestRegressor(**options), BaggingRegressor(max_features=1, **options)):
        reg = CrossConformalRegressor(make_pipeline(StandardScaler(), model), "oob", "absolute")
        whole = clone(reg.model).fit(X, y)
        np.testing.assert_allclose(
            reg.fit(X, y).scores_, abs(y - whole[-1].oob_prediction_), atol=1e-9
        )
        np.testing.assert_allclose(reg.predict(X), whole.predict(X))
    X, y = labels(rng, 100)
    model = BaggingClassifier(KNeighborsClassifier(), **options)
    clf = CrossConformalClassifier(model, "oob", "lac", allow_empty=True).fit(X, y)
    own = model.fit(X, y).oob_decision_function_[y[:, None] == model.classes_]
    np.testing.assert_allclose(clf.scores_, 1 - own, atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_each_form_covers_and_survives_files_frames_and_reports(method, rng, tmp_path):
    forest = RandomForestRegressor(15, min_samples_leaf=5, random_state=0)
    quantiles = [QuantileRegressor(quantile=q, alpha=0) for q in (0.05, 0.5, 0.95)]
    for estimator, draw in [
        (CrossConformalRegressor(Ridge(), 2, bounds=(-9, None)), numbers),
        (CrossConformalRegressor(forest, "oob", "absolute"), numbers),
        (CrossConformalRegressor(quantiles, KFold(2), "cqr", side="equal_tails"), numbers),
        (CrossConformalClassifier(GaussianNB(), randomized=True), labels),
        (CrossConformalClassifier(GaussianNB(), weighting=bqcp.ByClass()), labels),
    ]:
        estimator.set_params(method=method).fit(*draw(rng, 400))
        X, y = draw(rng, 1500)
        sets, frame = estimator.predict_set(X), estimator.predict_frame(X)
        assert abs(bqcp.coverage(y, frame) - 0.9) < 4 * (0.09 / 400 + 0.09 / 1500) ** 0.5
        assert (frame.prediction == estimator.predict(X)).mean() > 0.99 or draw is numbers
        assert set(frame.kind) == {"approximate"}
        assert "pproximate" in str(estimator.report(X[:200], y[:200]))
        estimator.save(tmp_path / "file")
        loaded = bqcp.load(tmp_path / "file", model=pickle.loads(pickle.dumps(estimator.model_)))
        assert (loaded.predict_set(X) == sets).all()
    with pytest.raises(InputError, match="model_"):
        bqcp.load(tmp_path / "file", model=GaussianNB()).predict_set(X)
    assert loaded.fit(X, y).score(X, y) > 0.5


@pytest.mark.parametrize("method", METHODS)
def test_groups_get_their_own_width(method, rng):
    X, groups = rng.random((400, 1)), rng.integers(2, size=400)
    reg = CrossConformalRegressor(Ridge(), 5, "absolute", method, weighting=bqcp.Groups())
    reg.fit(X, rng.normal(size=400) * 10.0**groups, groups)
    calm, noisy = np.diff(reg.predict_interval(X[:2], context=[0, 1]))
    assert 6 < noisy / calm < 14


@pytest.mark.parametrize("cv", [5, GroupKFold(3)])
def test_folds_keep_units_whole(cv, rng):
    def subjects(count):
        units = rng.permutation(np.arange(count).repeat(5))
        return rng.random((count, 2))[units], rng.normal(size=count)[units], units

    X, y, units = subjects(300)
    reg = CrossConformalRegressor(DecisionTreeRegressor(), cv).fit(X, y, units=units)
    X_new, y_new, _ = subjects(1000)
    assert bqcp.coverage(y_new, reg.predict_interval(X_new)) > 0.9 - 4 * (0.09 / 230) ** 0.5
    assert reg.posterior().n_eff < 450


def test_a_table_sorted_by_subject_is_not_dealt_at_random(rng):
    def subjects(count, rows):
        X = rng.random((count, 3)).repeat(rows, axis=0)
        return X, rng.normal(size=count).repeat(rows) + 0.3 * rng.normal(size=len(X))

    (X, y), (X_new, y_new) = subjects(200, 5), subjects(2000, 1)
    with pytest.warns(bqcp.CalibrationWarning, match="runs of rows"):
        reg = CrossConformalRegressor(KNeighborsRegressor(2)).fit(X, y)
    assert bqcp.coverage(y_new, reg.predict_interval(X_new)) > 0.9 - 4 * (0.09 / 200) ** 0.5
    with pytest.warns(bqcp.CalibrationWarning, match="Out of bag"):
        CrossConformalClassifier(BaggingClassifier(), "oob").fit(X, y > 0)
    trusting = clone(reg).fit(X, y, units="independent")
    assert bqcp.coverage(y_new, trusting.predict_interval(X_new)) < 0.7
    clone(reg).fit(X, np.sort(y))  # neither of these warns
    clone(reg).fit(x := np.linspace(0, 9, 1000)[:, None], np.sin(x[:, 0]) + 0.1 * rng.random(1000))


@given(st.lists(st.integers(1, 8), min_size=30, max_size=60))
def test_runs_end_where_a_subject_does(sizes):
    subjects = np.repeat(np.arange(len(sizes)), sizes)
    runs = natural_runs(np.c_[subjects, np.arange(len(subjects))], len(subjects), 3)
    assert set(runs) == {0, 1, 2}
    assert (np.diff(runs) <= np.diff(subjects)).all()


def test_a_series_is_cut_into_stretches_of_time(rng):
    times = rng.permutation(100)
    reg = CrossConformalRegressor(KNeighborsRegressor(1), 4, "absolute")
    reg.fit(times[:, None], times, units=bqcp.Serial(times))
    assert reg.scores_[np.argsort(times)[:25]].tolist() == list(range(25, 0, -1))


def test_a_class_that_a_fold_never_saw_has_probability_zero(rng):
    X, y = labels(rng, 100)
    y[0] = "A"
    clf = CrossConformalClassifier(LogisticRegression(), conformity_score="lac").fit(X, y)
    assert (clf.classes_.tolist(), clf.scores_[0]) == (["A", "a", "b", "c"], 1)


def test_pipelines_searches_and_workers(rng):
    X, y = numbers(rng, 150)
    table = pd.DataFrame({"x": X[:, 0], "kind": np.where(X[:, 1] > 0.5, "high", "low")})
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    reg = CrossConformalRegressor(make_pipeline(encoder, Ridge()), 3)
    search = GridSearchCV(reg, {"model__ridge__alpha": [1e3, 0.1]}, cv=2).fit(table, y)
    assert search.best_params_ == {"model__ridge__alpha": 0.1}
    expected = search.best_estimator_.predict_interval(table)
    with pytest.importorskip("joblib").parallel_config(backend="threading"):
        spread = clone(search.best_estimator_).set_params(n_jobs=2).fit(table, y)
    assert (spread.predict_interval(table) == expected).all()
    assert not hasattr(spread.set_params(conformity_score="log"), "model_")
    assert (
        make_pipeline(encoder, CrossConformalRegressor(Ridge())).fit(table, y).score(table, y) > 0.3
    )


def test_plus_takes_test_rows_in_blocks(rng, monkeypatch):
    X, y = numbers(rng, 200)
    reg = CrossConformalRegressor(Ridge(), 5, "absolute", "plus", weighting=bqcp.Groups())
    whole = reg.fit(X, y, X[:, 1] > 0.5).predict_frame(X, context=X[:, 1] > 0.5)
    monkeypatch.setattr("bqcp.predictors.cross.base.BLOCK_CELLS", 600)
    pd.testing.assert_frame_equal(reg.predict_frame(X, context=X[:, 1] > 0.5), whole)


@pytest.mark.parametrize(
    ("options", "units", "field"),
    [
        ({"method": "minmax"}, None, "method"),
        ({"model": None}, None, "model"),
        ({"cv": 1}, None, "cv"),
        ({"cv": "loo"}, None, "cv"),
        ({"cv": "oob"}, None, "cv"),
        ({"cv": "oob", "model": RandomForestRegressor()}, [0, 1] * 15, "cv"),
        ({"cv": "oob", "method": "plus"}, None, "conformity_score"),
        ({"cv": KFold(3)}, [0, 1] * 15, "cv"),
        ({"cv": 5}, [0, 1] * 15, "cv"),
        ({"cv": GroupKFold(3)}, None, "units"),
        ({"cv": [(range(30), range(10))]}, None, "cv"),
        ({"cv": []}, None, "cv"),
    ],
)
def test_bad_settings_are_refused(options, units, field, rng):
    with pytest.raises(InputError) as caught:
        CrossConformalRegressor(**{"model": Ridge()} | options).fit(*numbers(rng, 30), units=units)
    assert caught.value.field == field


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        CrossConformalRegressor(LinearRegression(), 2),
        CrossConformalRegressor(LinearRegression(), 2, "absolute", "plus"),
        CrossConformalClassifier(LogisticRegression(), 2),
    ],
)
def test_scikit_learns_checks_pass(estimator):
    check_estimator(estimator)
