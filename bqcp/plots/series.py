"""What one call adds to axes that other calls may share."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D


class Series:
    """The name, colour and keywords of one call's marks.

    A call that is `alone` has no label or colour and finds the axes empty, so it may spend several
    colours. Any other draws in one: the colour given, or the next of the axes' cycle.
    """

    def __init__(self, ax: Axes, label: Any = None, keywords: dict[str, Any] | None = None) -> None:
        self.ax, self.label = ax, label
        self.keywords = normalize_kwargs(keywords or {}, Line2D)
        self.alone = label is None and "color" not in self.keywords and not ax.has_data()
        self.color = self.keywords["color"] if "color" in self.keywords else next_color(ax)

    def marks(self, label: str | None = None, **defaults: Any) -> dict[str, Any]:
        """matplotlib's keywords for a main mark. The caller's own take precedence."""
        return {"color": self.color, "label": label} | defaults | self.keywords

    def name(self, part: str, only: bool = True) -> str:
        """The legend's entry for a `part`, which needs no name if it is the `only` one."""
        if self.label is None:
            return part
        return str(self.label) if only else f"{self.label}: {part}"

    def color_or(self, usual: str) -> Any:
        """The colour of a lesser mark, which must show whose it is if there are other series."""
        return usual if self.alone else self.color

    def another_color(self) -> Any:
        return next_color(self.ax) if self.alone else self.color


def next_color(ax: Axes) -> Any:
    """Advance the cycle, as a line drawn by hand would."""
    (line,) = ax.plot([], [])
    line.remove()
    return line.get_color()


def once(ax: Axes, label: str) -> str | None:
    """The label of a mark that all series share, unless the legend has it already."""
    return None if label in ax.get_legend_handles_labels()[1] else label
