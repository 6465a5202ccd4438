"""A comparison's table, for print."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bqcp.inputs.text import printable

ESCAPES = str.maketrans(
    {one: f"\\{one}" for one in "&%$#_{}"}
    | {one: f"{{{one}}}" for one in "[]*"}  # at the start of a row, they would belong to \\
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def with_errors(means: Iterable[float], errors: Iterable[float]) -> list[str]:
    """Each "mean ± error", to the decimal place of the second digit of the largest error."""
    values, spreads = np.array(list(means)), np.array(list(errors))
    scale = np.abs(values[np.isfinite(values)]).max(initial=0)
    # An error that is only rounding, as an oracle's is, must not set the digits.
    largest = spreads[spreads > 1e-9 * scale].max(initial=0) or scale / 100 or 1
    places = max(1 - int(np.floor(np.log10(largest))), 0)

    def cell(mean: float, error: float) -> str:
        if not np.isfinite(mean):
            return "" if np.isnan(mean) else str(mean)
        spread = f" ± {error:.{places}f}" if error > 1e-9 * scale else ""
        return f"{mean:z.{places}f}{spread}"

    return list(map(cell, values, spreads))


def as_latex(shown: pd.DataFrame, caption: str | None, label: str | None, escape: bool) -> str:
    """`shown` has the methods' names, and then numbers as text."""

    def row(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    def number(cell: str) -> str:
        return "$" + cell.replace("±", r"\pm").replace("inf", r"\infty") + "$" if cell else "--"

    headings = [_heading(name) for name in shown]
    lines = [rf"\begin{{tabular}}{{l{'r' * (len(headings) - 1)}}}", r"\toprule", row(headings)]
    lines.append(r"\midrule")
    for name, *cells in shown.to_numpy():
        name = printable(name).translate(ESCAPES) if escape else name
        lines.append(row([name, *map(number, cells)]))
    lines += [r"\bottomrule", r"\end{tabular}"]
    notes = {"caption": caption, "label": label}
    if given := [rf"\{command}{{{text}}}" for command, text in notes.items() if text is not None]:
        lines = [r"\begin{table}", r"\centering", *given, *lines, r"\end{table}"]
    return "\n".join(lines) + "\n"


def _heading(column: str) -> str:
    if column == "alpha":
        return r"$\alpha$"
    words = column.removesuffix("_diff").replace("_", " ")
    return rf"$\Delta$ {words}" if column.endswith("_diff") else words.capitalize()
