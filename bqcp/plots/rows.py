"""Named rows, from the top down, that several calls share."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bqcp.inputs.arrays import Ints
from bqcp.inputs.text import label
from bqcp.plots import style


def named_rows(ax: Axes, labels: Iterable[Any], longest: int = 21) -> Ints:
    """Where each label stands on the y axis: in the row that has it already, or in a new one."""
    known = [text.get_text() for text in ax.get_yticklabels()] if ax.has_data() else []
    free: dict[str, deque[int]] = defaultdict(deque)  # two long names may be shortened alike
    for row, name in enumerate(known):
        free[name].append(row)
    rows = []
    for name in (style.literal(label(one, longest)) for one in labels):
        if not free[name]:
            free[name].append(len(known))
            known.append(name)
        rows.append(free[name].popleft())
    ax.set_yticks(range(len(known)), known, usetex=False)
    ax.set_ylim(len(known) - 0.4, -0.6)
    return np.array(rows)
