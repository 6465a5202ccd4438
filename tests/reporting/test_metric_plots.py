import numpy as np
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure

import bqcp
from bqcp import plots
from tests.metric.samples import calibrated, draw


@pytest.fixture
def ax():
    return Figure().subplots()


def outlines(ax):
    """The vertices of every contour line."""
    contours = [each for each in ax.collections if isinstance(each, ContourSet) and not each.filled]
    return [each.get_paths()[0].vertices for each in contours]


def test_bars_are_the_intervals(ax, rng):
    model, x = calibrated("line", 100, rng), np.linspace(-1, 1, 5)
    assert plots.line_sets(model, x, observed=draw("line", 9, rng), ax=ax) is ax
    bars = [bar.get_bbox().intervaly for bar in ax.patches]
    assert np.allclose(bars, np.concatenate(model.predict_intervals(x)))


def test_the_edge_on_a_surface_over_the_line_spans_the_intervals(ax, rng):
    model, x = calibrated("line", 100, rng), [0.5, -0.5]
    assert plots.radius_surface(model, x, 0.1, ax=ax) is ax
    (edge,) = outlines(ax)
    ends = np.unique(edge[edge[:, 0] == 0.5, 1])
    assert ends == pytest.approx(model.predict_intervals(x)[0].ravel(), abs=0.01)


def test_the_edge_in_the_plane_is_the_circle_of_the_distance_score(ax, rng):
    x, Y = draw("vectors", 200, rng)
    model = bqcp.MetricConformal(score="distance").fit(x[:100], Y[:100, :2])
    plots.radius_surface(model.calibrate(x[100:], Y[100:, :2]), [0.3], 0.1, ax=ax)
    radii = np.linalg.norm(outlines(ax)[0] - model.predict([0.3]), axis=1)
    assert radii == pytest.approx(model.threshold(), rel=0.01)


def test_two_models_share_the_plane_in_colours_of_their_own(ax, rng):
    x, Y = draw("vectors", 200, rng)
    for score in ("distance", "celr"):
        model = bqcp.MetricConformal(score=score).fit(x[:100], Y[:100, :2])
        model.calibrate(x[100:], Y[100:, :2])
        plots.plane_sets(model, [0.3], labels=[score], ax=ax, lw=2)
        edge = model.candidate_radii([0.3], outlines(ax)[-1])
        assert edge == pytest.approx(model.predict_frame([0.3]).radius[0], rel=0.01)
    assert [text.get_text() for text in ax.get_legend().texts] == ["distance", "celr"]
    assert len({line.get_color() for line in ax.lines}) == 2


def test_a_map_of_the_sphere_can_be_centred_anywhere(ax, rng):
    model = calibrated("sphere", 100, rng)
    plots.sphere_sets(model, [0.5], center=[0, 0, 1], observed=[[0, 0, 1]], ax=ax)
    assert np.allclose(ax.collections[0].get_offsets(), 0)


def test_the_map_of_the_sphere_keeps_areas(ax, rng):
    model = calibrated("sphere", 100, rng)
    assert plots.sphere_sets(model, [-0.7, 0.7], observed=draw("sphere", 9, rng)[1], ax=ax) is ax
    areas = [abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 for x, y in map(np.transpose, outlines(ax))]
    assert areas == pytest.approx(model.set_size([-0.7, 0.7]), rel=0.03)


def test_the_ternary_outline_lies_at_the_threshold(ax, rng):
    model = calibrated("compositions", 100, rng, score="distance")
    assert plots.ternary_sets(model, [0.5], parts="abc", labels=["$1"], ax=ax) is ax
    across, up = outlines(ax)[0].T
    third = up / np.sqrt(0.75)
    shares = np.column_stack([1 - across - third / 2, across - third / 2, third])
    shares = shares[shares.min(axis=1) > 0.01]  # At the sides, a hair's breadth is a long way.
    assert model.candidate_scores([0.5], shares) == pytest.approx(model.threshold(), rel=0.02)


@pytest.mark.parametrize(
    ("name", "plot"),
    [
        ("line", plots.line_sets),
        ("line", plots.radius_surface),
        ("sphere", plots.sphere_sets),
        ("compositions", plots.ternary_sets),
    ],
)
def test_the_whole_space_can_be_drawn(name, plot, ax, rng):
    with pytest.warns(bqcp.CalibrationWarning):
        plot(calibrated(name, 8, rng), [0, 1], 0.1, ax=ax)
    ax.figure.draw_without_rendering()
    assert not outlines(ax)


@pytest.mark.parametrize("plot", [plots.radius_surface, plots.sphere_sets])
def test_a_plot_for_another_space_is_refused(plot, ax, rng):
    with pytest.raises(ValueError, match="not this model's responses"):
        plot(calibrated("compositions", 20, rng), [0], ax=ax)
