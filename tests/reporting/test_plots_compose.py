"""Several calls on one axes, and the ridge plot."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from scipy import stats

import bqcp
from bqcp import plots

SMALL, LARGE = bqcp.Posterior(range(1, 21)), bqcp.Posterior(range(1, 801))
RISKS = [bqcp.RiskPosterior(bqcp.miscoverage_loss(one.scores)) for one in (SMALL, LARGE)]
GROUPS = bqcp.Posterior.by_group(range(255), ["large"] * 200 + ["small"] * 50 + ["tiny"] * 5)
OTHERS = bqcp.Posterior.by_group(range(130), ["new"] * 100 + ["small"] * 30)
INTERVALS = np.array([[0, 2], [1, 4], [-np.inf, np.inf]])
PAIRS = {
    "coverage_posterior": (SMALL, LARGE),
    "risk_posterior": RISKS,
    "quadrature": (SMALL, LARGE),
    "threshold_posterior": (SMALL, LARGE),
    "calibration_fan": (0.1, 0.2),
    "risk_curve": RISKS,
    "group_forest": (GROUPS, OTHERS),
    "ridge": (GROUPS, OTHERS),
    "intervals": (INTERVALS, 50 * INTERVALS),
    "set_sizes": (INTERVALS, 50 * INTERVALS),
}


@pytest.fixture
def ax():
    return Figure().add_subplot()


def entries(ax):
    return dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))


def color_of(handle):
    handle = getattr(handle, "patches", [handle])[0]
    color = handle.get_facecolor() if hasattr(handle, "get_xy") else handle.get_color()
    return color if isinstance(color, str) else tuple(np.ravel(color)[:3])


def ticks(axis):
    return dict(
        zip((t.get_text() for t in axis.get_ticklabels()), axis.get_ticklocs(), strict=True)
    )


@pytest.mark.parametrize("name", PAIRS)
def test_calls_take_the_cycles_colours_and_share_a_legend(name, ax):
    ax.set_prop_cycle(color=["teal", "gold"])
    for source, label in zip(PAIRS[name], "AB", strict=True):
        getattr(plots, name)(source, label=label, ax=ax)
    shown = [text.get_text() for text in ax.get_legend().get_texts()]
    assert len(shown) == len(set(shown))
    assert same_color([color_of(entries(ax)[label]) for label in "AB"], ["teal", "gold"])


@pytest.mark.parametrize("name", PAIRS)
def test_matplotlibs_keywords_and_their_aliases_reach_the_main_mark(name, ax):
    getattr(plots, name)(PAIRS[name][0], label="A", c="navy", lw=4.5, ax=ax)
    handle = entries(ax)["A"]
    assert same_color(color_of(handle), "navy")
    assert np.ravel(getattr(handle, "patches", [handle])[0].get_linewidth())[0] == 4.5


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("order", [1, -1])
def test_the_limits_hold_all_that_was_drawn(name, order, ax):
    for source in PAIRS[name][::order]:
        getattr(plots, name)(source, ax=ax)
    for limits, data in zip((ax.get_xlim(), ax.get_ylim()), ax.dataLim.get_points().T, strict=True):
        assert min(limits) <= data[0] <= data[1] <= max(limits)


def test_a_flatter_density_does_not_cut_off_a_taller_one(ax):
    for source in (LARGE, SMALL):
        plots.coverage_posterior(source, ax=ax)
    assert ax.get_ylim()[0] == 0
    assert ax.get_ylim()[1] > stats.beta.pdf(0.9, 721, 80)
    assert not same_color(*(line.get_color() for line in ax.lines if len(line.get_xdata()) > 2))


def test_infinity_moves_out_past_a_later_calls_values(ax):
    plots.threshold_posterior(SMALL, 0.1, 0.95, label="small", ax=ax)
    plots.threshold_posterior(LARGE, label="large", ax=ax)
    place = ticks(ax.xaxis)["∞"]
    assert 750 < place < ax.get_xlim()[1]
    assert entries(ax)["confidence 95%"].get_xdata()[0] == pytest.approx(place)
    assert entries(ax)["small: infinite: 12.2%"].get_xdata()[0] == pytest.approx(place)
    assert entries(ax)["split conformal"].get_xdata()[0] == 19


def test_unbounded_intervals_of_both_calls_end_at_the_same_ticks(ax):
    for ends in (INTERVALS, 50 * INTERVALS):
        plots.intervals(ends, ax=ax)
    places = [ticks(ax.yaxis)[name] for name in ("\N{MINUS SIGN}∞", "∞")]
    assert places[1] > 200
    for unbounded in ax.collections[1::2]:
        assert unbounded.get_segments()[0][:, 1] == pytest.approx(places)
    assert ax.collections[0].get_segments()[1][:, 1].tolist() == [1, 4]


def test_groups_keep_their_rows(ax):
    plots.group_forest(GROUPS, ax=ax)
    plots.group_forest(OTHERS, label="others", ax=ax)
    assert list(ticks(ax.yaxis)) == ["tiny", "small", "large", "new"]
    assert entries(ax)["others"].get_ydata() == pytest.approx([1.2, 3.2])


def test_maps_share_one_scale(ax):
    for values in ([1, 2], [5, 9]):
        plots.place_map([[0, 0], values], pd.DataFrame({"v": values}), "v", label="metres", ax=ax)
    assert [dots.get_clim() for dots in ax.collections] == [(1, 9)] * 2
    assert [bar.get_ylabel() for bar in ax.child_axes] == ["metres"]


@pytest.mark.parametrize("title_first", [True, False])
@pytest.mark.parametrize("layout", [None, "constrained"])
def test_a_title_stands_clear_of_the_legend(title_first, layout):
    ax = Figure(layout=layout).add_subplot()
    ax.set(title="before" * title_first, xlabel="mine")
    plots.coverage_posterior(SMALL, 0.1, 0.8, ax=ax)
    ax.set_title(ax.get_title() or "after")
    ax.figure.savefig(io.BytesIO())
    assert ax.title.get_window_extent().y0 >= ax.get_legend().get_window_extent().y1
    assert ax.get_xlabel() == "mine"


def test_each_ridge_is_its_beta_density_on_its_own_row(ax):
    plots.ridge({"twenty": SMALL, "many": LARGE, "few": bqcp.Posterior(range(5))}, ax=ax)
    assert ticks(ax.yaxis) == {"twenty": 0, "many": 1, "few": 2}
    for row, shapes in enumerate([(19, 2), (721, 80)]):
        x, y = ax.lines[row].get_data()
        density = stats.beta.pdf(x, *shapes)
        assert (row - y) / (row - y).max() == pytest.approx(density / density.max())
    assert entries(ax)["infinite"].get_xydata().tolist() == [[1, 2]]


def test_a_ridge_of_a_large_batch_says_what_it_leaves_out(ax, rng):
    plots.ridge(bqcp.Posterior(rng.random((5000, 30))), most=4, ax=ax)
    assert (ax.get_ylabel(), list(ticks(ax.yaxis))) == ("4 of 5,000", ["0", "1666", "3333", "4999"])


@pytest.mark.parametrize(
    ("sources", "message"),
    [({}, "empty"), ([SMALL, RISKS[0]], "some about risk"), ([1, 2], "must be a posterior")],
)
def test_a_ridge_names_bad_input(sources, message):
    with pytest.raises(bqcp.InputError, match=message):
        plots.ridge(sources)
