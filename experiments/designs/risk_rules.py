"""How often a rule's risk exceeds its limit."""

import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from ..drawing import density, target


def exceedance(trials: pd.DataFrame, by: list[str], size: str) -> pd.DataFrame:
    """The share of trials with `risk` above `alpha`, its 95% interval, and the mean of `size`."""

    def summarise(rows: pd.DataFrame) -> pd.Series:
        test = stats.binomtest(int((rows.risk > rows.alpha + 1e-12).sum()), len(rows))
        lower, upper = test.proportion_ci(0.95, method="exact")
        rate = {"exceed_rate": test.statistic, "exceed_lower": lower, "exceed_upper": upper}
        return pd.Series(
            rate
            | {f"mean_{size}": rows[size].mean(), f"mean_{size}_se": round(rows[size].sem(), 9)}
        )

    table = trials.groupby(by, sort=False).apply(summarise, include_groups=False)
    return table.assign(trials=trials.groupby(by).size()).reset_index()


def draw_risks(axes: Axes, risks: pd.DataFrame, alpha: float) -> None:
    """Each rule's histogram of risk."""
    for rule, bins in risks.groupby("rule", sort=False):
        density(axes, bins, "risk", label=rule)
    target(axes, alpha, vertical=True)
    axes.set(ylabel="density", xlim=(0, risks.risk[risks.density > 0].max()))
    axes.locator_params(axis="x", nbins=6)
