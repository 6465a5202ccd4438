"""A comparison's table, from what each trial measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bqcp.comparison.latex import as_latex, with_errors
from bqcp.inputs.arrays import Floats, Ints
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed
from bqcp.inputs.text import label
from bqcp.posterior.quantity import Quantity

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ORACLE = "oracle"
ROUNDING = 5e-13
"""A share that equals its target but for rounding does not fail."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. Print it, or read `table`, `trials`, `plot` and `to_latex`."""

    keys: pd.DataFrame
    """The method, alpha and confidence of each row of the table."""
    measured: dict[str, Floats]
    """Each is (rows of the table, trials)."""
    quantity: Quantity
    baseline: str

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each method, alpha and confidence, with means over the trials.

        - `coverage` or `risk`, and `failure_rate`: the share of trials that miss the target.
        - `size` and, for intervals, `interval_score`. One infinite set makes both infinite; then
          `infinite` is the share of such sets, and `finite_size` the size of the others, averaged
          in each trial that has any and then over those trials.
        - `X_diff` is the paired difference in X from the baseline, at the same alpha and, if the
          baseline was tried at it, the same confidence.
        - `X_se` is the standard error of X. A confidence of NaN is the mean rule.
        """
        columns, base = dict(self._per_trial), self._baselines()
        with np.errstate(invalid="ignore"):  # infinite sizes have no difference and no error
            for name in self._main_columns:
                columns[f"{name}_diff"] = columns[name] - columns[name][base]
            table: dict[str, Any] = {}
            for name, values in columns.items():
                frame, skips = pd.DataFrame(values.T), name == "finite_size"
                table[name] = frame.mean(skipna=skips)
                table[f"{name}_se"] = frame.sem(skipna=skips)
        return pd.concat([self.keys, pd.DataFrame(table)], axis=1)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each trial of each row of `table`."""
        count = self.measured["value"].shape[1]
        keys = self.keys.loc[self.keys.index.repeat(count)].reset_index(drop=True)
        columns = {name: values.reshape(-1) for name, values in self._per_trial.items()}
        columns["failure_rate"] = columns["failure_rate"].astype(bool)
        trials = keys.assign(trial=np.tile(np.arange(count), len(self.keys)), **columns)
        return trials.rename(columns={"failure_rate": "failed"})

    def plot(self, axes: Any = None) -> "Figure":
        """`bqcp.plots.comparison` of the table."""
        from bqcp.plots.comparisons import comparison

        return comparison(self.table, axes=axes)

    def to_latex(
        self,
        columns: Sequence[str] | None = None,
        *,
        caption: str | None = None,
        label: str | None = None,
        escape: bool = True,
    ) -> str:
        """A booktabs table of `columns`, each rounded to suit its standard error.

        With a `caption` or `label`, which are LaTeX, it floats. The methods' names are plain text,
        unless `escape` is False.
        """
        return as_latex(self._shown(columns), caption, label, escape)

    def __repr__(self) -> str:
        shown = self._shown(None)
        shown["method"] = shown["method"].map(label)
        return f"{shown.to_string(index=False)}\n{self._footnote}"

    def _repr_html_(self) -> str:
        return f"{self._shown(None).to_html(index=False, border=0)}<p>{self._footnote}</p>"

    @property
    def _footnote(self) -> str:
        trials = self.measured["value"].shape[1]
        return f"{trials:,} trials; ± is one standard error." if trials > 1 else "1 trial."

    @cached_property
    def _per_trial(self) -> dict[str, Floats]:
        value, infinite = self.measured["value"], self.measured["infinite"]
        finite_size = self.measured["finite_size"]
        failed = self.quantity.of_loss(value) > self.keys[["alpha"]].to_numpy() + ROUNDING
        columns = {
            self.quantity.name: value,
            "failure_rate": failed.astype(np.float64),
            "size": np.where(infinite > 0, np.inf, finite_size),
            "interval_score": self.measured["interval_score"],
        }
        kept = {name: values for name, values in columns.items() if not np.isnan(values).all()}
        return kept | ({"infinite": infinite, "finite_size": finite_size} if infinite.any() else {})

    @property
    def _main_columns(self) -> list[str]:
        return [name for name in self._per_trial if name not in ("infinite", "finite_size")]

    def _baselines(self) -> Ints:
        """The row that each row is paired with."""
        alpha, confidence = self.keys[["alpha", "confidence"]].fillna(0).to_numpy().T
        own = np.flatnonzero(self.keys["method"] == self.baseline)
        likeness = 2 * (alpha[:, None] == alpha[own]) + (confidence[:, None] == confidence[own])
        return np.asarray(own[likeness.argmax(axis=1)])

    def _shown(self, columns: Sequence[str] | None) -> pd.DataFrame:
        """The table as text, with each error beside its mean."""
        known = [name for name in self.table if f"{name}_se" in self.table]
        chosen = [columns] if isinstance(columns, str) else list(columns or self._per_trial)
        if unknown := [name for name in chosen if name not in known]:
            raise InputError(
                f"The table has no measure {unknown[0]!r}.",
                f"It has {listed(known, 20)}.",
                field="columns",
            )
        keys = self.keys.dropna(axis=1, how="all")
        levels = keys.drop(columns="method").map(lambda one: f"{one:.6g}", na_action="ignore")
        cells = {name: with_errors(self.table[name], self.table[f"{name}_se"]) for name in chosen}
        return (
            keys[["method"]].join(levels.astype(object).where(levels.notna(), "")).assign(**cells)
        )
