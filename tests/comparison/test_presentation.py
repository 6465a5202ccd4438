"""A comparison's figure, LaTeX and text."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import bqcp

NAME = "[50%_of <b>$x$ & \\y"
RESULT = bqcp.compare(
    {"split": "kish", NAME: (lambda trial: np.inf, None)},
    bqcp.SimulatedScores(stats.expon(), 50),
    [0.1, 0.2],
    [None, 0.9],
    trials=400,
    rng=0,
)


def test_latex_has_the_tables_numbers_and_keeps_names_as_text():
    lines = RESULT.to_latex(["coverage", "size"], caption="$n = 50$", label="tab:a").splitlines()
    first = RESULT.table.iloc[0]
    assert lines[:4] == [r"\begin{table}", r"\centering", r"\caption{$n = 50$}", r"\label{tab:a}"]
    assert lines[6] == r"Method & $\alpha$ & Confidence & Coverage & Size \\"
    assert lines[8] == (
        rf"split & $0.1$ & -- & ${first.coverage:.4f} \pm {first.coverage_se:.4f}$ & "
        rf"${first['size']:.3f} \pm {first.size_se:.3f}$ \\"
    )
    assert lines[12] == (
        r"{[}50\%\_of \textless{}b\textgreater{}\$x\$ \& \textbackslash{}y & $0.1$ & -- & "
        r"$1.0000$ & $\infty$ \\"
    )
    assert NAME in RESULT.to_latex(escape=False)
    assert "{table}" not in RESULT.to_latex()


def test_text_and_html_show_errors_and_keep_names_as_text():
    assert "400 trials" in repr(RESULT)
    assert f"± {RESULT.table.coverage_se[0]:.4f}" in repr(RESULT)
    assert "&lt;b&gt;" in RESULT._repr_html_()


def test_the_figure_has_error_bars_and_marks_infinite_sizes():
    grid = Figure(layout="constrained").subplots(2, 3)
    RESULT.plot(grid).savefig(io.BytesIO())
    first, sizes = RESULT.table.iloc[0], grid[0, 2]
    ends = grid[0, 0].collections[0].get_segments()[0][:, 0]
    assert ends == pytest.approx(first.coverage + 2 * first.coverage_se * np.array([-1, 1]))
    assert sizes.get_xticklabels()[-1].get_text() == "∞"
    assert sizes.lines[0].get_xydata()[1].tolist() == [sizes.get_xticks()[-1], 1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: RESULT.to_latex(["width"]),
        lambda: bqcp.plots.comparison(RESULT.table, ["width"]),
        lambda: RESULT.plot(Figure().subplots(2)),
    ],
)
def test_unknown_columns_and_a_wrong_grid_are_refused(call):
    with pytest.raises(bqcp.InputError, match=r"width|2 by 3"):
        call()
