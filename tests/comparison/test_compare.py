"""`compare` against exact laws, and against its own trials."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import bqcp
from bqcp import ConformalRegressor, Resplits, Simulated, SimulatedScores, compare


def normal(rng, size):
    return np.zeros(size), rng.normal(size=size)


def line(rng, size):
    X = rng.normal(size=(size, 2))
    return X, X[:, 0] + rng.normal(size=size)


def fixed(width):
    return lambda trial: np.tile([-width / 2, width / 2], (len(trial.test), 1))


def near(table, column, exact):
    """Within 3 standard errors."""
    return (abs(table[column] - exact) <= 3 * table[f"{column}_se"] + 1e-12).all()


SPLIT = {"split": ConformalRegressor()}
KNOWN = Simulated(normal, 49, 5, truth=lambda x: stats.norm(x))


@pytest.mark.parametrize(
    ("methods", "design", "trials"),
    [(SPLIT, KNOWN, 250), ({"split": "kish"}, SimulatedScores(stats.halfnorm(), 49), 20_000)],
)
def test_every_level_has_its_beta_law(methods, design, trials):
    table = compare(methods, design, [0.1, 0.2], [None, 0.8], trials=trials, rng=0).table
    ranks = np.array([45, stats.binom.ppf(0.8, 49, 0.9) + 1, 40, stats.binom.ppf(0.8, 49, 0.8) + 1])
    ours, oracle, law = table[:4], table[4:], stats.beta(ranks, 50 - ranks)
    assert near(ours, "coverage", law.mean())
    assert near(ours, "failure_rate", law.cdf(1 - ours.alpha))
    assert oracle.coverage.tolist() == pytest.approx([0.9, 0.8])
    assert not oracle.failure_rate.any()
    sides = 2 if design is KNOWN else 1
    assert oracle["size"].tolist() == pytest.approx(sides * stats.norm.ppf([0.95, 0.9]))


def test_the_binomial_models_exact_risks():
    def draw(rng, shape):
        return bqcp.step_loss(rng.random((np.prod(shape), 4)), drops=1 / 4)

    def rcps(trial):
        return trial.posterior().rcps_threshold(trial.alpha, trial.confidence, "hoeffding")

    methods, design = (
        {"crc": ("kish", None), "rcps": rcps},
        SimulatedScores(draw, 10, lambda t: 1 - t),
    )
    table = compare(methods, design, 0.4, 0.95, trials=5000, rng=0).table
    # crc allows 13 of the 40 uniforms above its threshold.
    assert near(table[:1], "risk", 14 / 41)
    assert near(table[:2], "failure_rate", [stats.beta.sf(0.4, 14, 27), 0])
    assert table["size"].iloc[-1] == pytest.approx(0.6)


def test_differences_are_paired_and_scores_are_exact():
    methods = {"narrow": fixed(2), "wide": fixed(2.02)}
    result = compare(methods, Simulated(normal, 5, 200), trials=200, baseline="wide", rng=0)
    table, trials = result.table, result.trials.pivot(index="trial", columns="method")
    gaps = trials.coverage.narrow - trials.coverage.wide
    assert table.loc[0, ["coverage_diff", "coverage_diff_se"]].tolist() == pytest.approx(
        [gaps.mean(), stats.sem(gaps)]
    )
    assert table.coverage_diff_se[0] < table.coverage_se[0] / 5
    assert near(table[:1], "interval_score", 2 + 40 * (stats.norm.pdf(1) - stats.norm.sf(1)))


def test_rows_pair_with_the_baseline_at_their_own_level():
    methods, design = {"a": "kish", "b": "kish"}, SimulatedScores(stats.norm(), 99)
    table = compare(methods, design, [0.1, 0.3], [None, 0.9], trials=20, rng=0).table
    assert not table.size_diff[:8].any()


def test_laws_are_methods_and_weights_reach_them():
    def draw(rng, shape):
        x = rng.normal(size=shape)
        return x, np.exp(x / 2)

    class Tiny(bqcp.Law):
        def concentration(self, shares, alpha):
            return 40

    def unweighted(trial):
        return bqcp.Posterior(trial.scores).threshold(trial.alpha, trial.confidence)

    methods = {"none": unweighted, "guarded": "guarded", "fixed": 40, "own": Tiny()}
    design = SimulatedScores(draw, 300, stats.norm(0.5).cdf)
    table = compare(methods, design, 0.2, 0.9, trials=300, rng=0).table.set_index("method")
    assert table.failure_rate["none"] > 0.9 > 0.15 > table.failure_rate["guarded"]
    assert table["size"]["own"] == pytest.approx(table["size"]["fixed"])
    assert table["size"]["own"] > table["size"]["guarded"]


def test_weighted_predictors_get_the_context_and_shifted_test_rows():
    def at(mean):
        def draw(rng, size):
            x = rng.normal(mean, size=size)
            return {"X": 0 * x, "y": rng.normal(scale=np.exp(x)), "context": x}

        return draw

    methods = SPLIT | {"weighted": ConformalRegressor(weighting=bqcp.DensityRatio(np.exp))}
    table = compare(methods, Simulated(at(0), 300, 200, test=at(1)), trials=40, rng=0).table
    assert table.coverage[0] < 0.8
    assert table.coverage[1] > 0.9 - 3 * table.coverage_se[1]


def test_units_widen_what_a_confidence_gives():
    def draw(rng, shape):
        return rng.normal(size=(shape[0], 40)).repeat(10, axis=1)

    def naive(trial):
        return bqcp.Posterior(trial.scores).threshold(trial.alpha, trial.confidence)

    design = SimulatedScores(draw, 400, stats.norm.cdf, units=np.arange(400) // 10)
    table = compare({"rows": naive, "units": "guarded"}, design, 0.2, 0.9, trials=300, rng=0).table
    assert table.failure_rate[0] > 0.2 > 0.1 + 3 * table.failure_rate_se[1] > table.failure_rate[1]


def seen_by(design):
    seen = []
    compare({"spy": lambda trial: seen.append(trial) or fixed(1)(trial)}, design, trials=8, rng=0)
    return seen


def test_resplits_keep_units_whole_and_hide_the_test_outcomes():
    rows = pd.DataFrame({"row": np.arange(120), "unit": np.arange(120) % 12}, index=range(5, 125))
    for trial in seen_by(Resplits(rows, rows.row, rows.row, rows.unit, n_train=2, n=4)):
        parts = [trial.train, trial.calibration, trial.test]
        assert [part.X.unit.nunique() for part in parts] == [2, 4, 6]
        assert sorted(pd.concat(part.X.row for part in parts)) == list(range(120))
        assert all((part.context == part.X.row).all() for part in parts)
        assert all((part.units == part.X.unit).all() for part in parts)
        assert trial.test.y is None


def test_a_series_is_resplit_into_windows_in_time_order(rng):
    times = rng.permutation(np.arange(200) // 2)
    trials = seen_by(Resplits(times, times, units=bqcp.Serial(times), n_train=20))
    for trial in trials:
        window = np.r_[trial.train.X, trial.calibration.units.times, trial.test.X]
        assert (window == window[0] + np.arange(120) // 2).all()
    assert len({trial.test.X[0] for trial in trials}) > 3


def test_resplits_follow_the_beta_binomial_law(rng):
    table = compare(SPLIT, Resplits(*normal(rng, 99), n=49), trials=300, rng=0).table
    assert near(table, "coverage", 0.9)
    assert near(table, "failure_rate", stats.betabinom.cdf(44, 50, 45, 5))


def test_models_are_fitted_on_copies_and_every_kind_of_predictor_runs():
    model = LinearRegression()
    methods = {
        "split": ConformalRegressor(model),
        "by hand": lambda t: ConformalRegressor(LinearRegression().fit(t.train.X, t.train.y)),
        "cross": bqcp.CrossConformalRegressor(model, cv=2, conformity_score="absolute"),
        "plus": bqcp.CrossConformalRegressor(model, 2, "absolute", "plus"),
        "metric": bqcp.MetricConformal(bqcp.Euclidean(), model=model),
    }
    table = compare(methods, Simulated(line, 99, 50, n_train=100), trials=4, rng=0).table
    assert not hasattr(model, "coef_")
    assert not hasattr(methods["split"], "calibration")
    assert table.size_diff[1] == 0
    assert table["size"].between(2.8, 4.2).all()


def test_classes_have_exact_coverage_and_an_oracle():
    def draw(rng, size):
        p = rng.dirichlet(np.ones(4), size)
        return p, (p.cumsum(axis=1) < rng.random((size, 1))).sum(axis=1)

    methods = {"lac": bqcp.ConformalClassifier(score="lac"), "all": lambda t: t.test.X >= 0}
    table = compare(methods, Simulated(draw, 199, 500, truth=np.asarray), trials=40, rng=0).table
    assert near(table[:2], "coverage", [0.9, 1])
    assert table.coverage[2] == pytest.approx(0.9, abs=0.001)
    assert table["size"][2] == pytest.approx(table["size"][0], rel=0.03)
    assert "interval_score" not in table


def test_a_count_on_an_intervals_lower_end_is_covered():
    design = Simulated(lambda rng, n: (np.full(n, 3), rng.poisson(3, n)), 5, 2, truth=stats.poisson)
    table = compare({"two to four": lambda t: [[2.0, 4.0]] * 2}, design, trials=1).table
    assert table.coverage[0] == pytest.approx(stats.poisson.pmf([2, 3, 4], 3).sum())


def test_a_predictors_own_loss_and_the_designs_agree():
    def draw(rng, size):
        p = rng.random((size, 5))
        return p, (rng.random((size, 5)) < p) | (p == p.max(axis=1, keepdims=True))

    def missed(sets, y):
        return (y & ~sets).sum(axis=1) / y.sum(axis=1)

    methods = {"crc": bqcp.ConformalMultilabel()}
    own = compare(methods, Simulated(draw, 99, 99), trials=5, rng=0).table
    methods["all"] = lambda trial: trial.test.X >= 0
    given = compare(methods, Simulated(draw, 99, 99, loss=missed), trials=5, rng=0).table
    assert given.risk.tolist() == pytest.approx([own.risk[0], 0])
    methods["all"] = ConformalRegressor()
    with pytest.raises(bqcp.InputError, match="'crc' is about risk and 'all' is about coverage"):
        compare(methods, Simulated(draw, 9, 9))


def test_a_functions_boxes_are_measured_as_a_regressors(rng):
    def boxes(trial):
        rows = trial.calibration
        return ConformalRegressor().calibrate(rows.X, rows.y).predict_interval(trial.test.X)

    design = Resplits(np.zeros((200, 2)), rng.normal(size=(200, 2)) * [1, 9])
    table = compare(SPLIT | {"own": boxes}, design, trials=3, rng=0).table
    assert table.loc[1, ["coverage_diff", "size_diff"]].tolist() == pytest.approx([0, 0])


def test_infinite_sets_are_counted_and_never_dropped():
    def sometimes(trial):
        return [[0, 2], [0, 4], [-np.inf, np.inf], [-np.inf, np.inf]]

    table = compare({"own": sometimes} | SPLIT, Simulated(normal, 5, 4), trials=3).table
    assert table[["size", "interval_score"]].eq(np.inf).all(axis=None)
    np.testing.assert_array_equal(table[["infinite", "finite_size"]], [[0.5, 3], [1, np.nan]])


def test_results_depend_on_neither_the_workers_nor_the_other_methods():
    def vandal(trial):
        trial.calibration.y[:] = 0
        return fixed(trial.rng.random())(trial)

    forest = {"forest": ConformalRegressor(RandomForestRegressor(2), random_state=None)}
    design = Simulated(line, 30, 30, n_train=30)
    one, two = (
        compare({"vandal": vandal} | forest, design, trials=4, rng=1, n_jobs=jobs).trials
        for jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert compare(forest, design, trials=4, rng=1).trials["size"].tolist() == list(one["size"][4:])


SCORES = SimulatedScores(stats.norm(), 20)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compare([ConformalRegressor()], KNOWN), "must be a dict"),
        (lambda: compare(SPLIT, normal), "design must be"),
        (lambda: compare(SPLIT, KNOWN, baseline="other"), "baseline must be one of 'split'"),
        (lambda: compare(SPLIT, KNOWN, 90), "fraction"),
        (lambda: compare({"a": lambda t: 1.0}, SCORES, 90), "fraction"),
        (lambda: compare(SPLIT, KNOWN, 0.1, []), "confidence is empty"),
        (lambda: compare(SPLIT, KNOWN, trials=10**12), "fewer trials"),
        (lambda: compare(SPLIT, SCORES), "needs rows"),
        (lambda: compare({"law": "kish"}, KNOWN), "predictor of sets or a function"),
        (
            lambda: compare({"mine": lambda t: [[0.0, 1.0]]}, KNOWN),
            "(?s)each of the 5 test.*'mine'",
        ),
        (lambda: compare({"a": lambda t: t.scores}, SCORES), "a threshold for each of 1,000"),
        (lambda: compare({"a": lambda t: np.nan}, SCORES), "thresholds"),
        (lambda: compare(SPLIT, Simulated(lambda rng, n: normal(rng, 3), 9)), "and gave 3"),
        (lambda: compare(SPLIT, Simulated(lambda rng, n: rng.random(n), 9)), "SimulatedScores"),
        (lambda: Resplits(range(9), range(8)), "numbers of rows differ"),
        (lambda: Resplits(range(9), range(9), units=[1, 2, 3] * 3, n=5), "3 units are too few"),
        (lambda: Resplits(range(4), [1, 2, np.nan, 4]), "y is missing in row 2"),
        (lambda: SimulatedScores(normal, 9), "truth="),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bqcp.InputError, match=message):
        call()
