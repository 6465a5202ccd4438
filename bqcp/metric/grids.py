"""Candidate responses that tile a space with equal cells, so that counting them measures a set."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, as_count, as_floats, require_fits
from bqcp.inputs.errors import InputError, warn

FEWEST_CELLS = 10


@dataclass(frozen=True, eq=False)
class Grid:
    """Candidate `points`, each the centre of a cell of length or area `cell_size`.

    `border` marks the cells beyond which the space goes on. A grid can stand wherever an array of
    candidates can.

    >>> grid = Grid.box(0, 2, size=4)
    >>> grid.points, grid.cell_size
    (array([0.25, 0.75, 1.25, 1.75]), 0.5)
    """

    points: Floats
    cell_size: float
    border: Bools

    def __len__(self) -> int:
        return len(self.points)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.points, dtype=dtype, copy=copy)

    def measure(self, sets: Iterable[Bools], unbounded: Bools) -> Floats:
        """The sizes (m, alphas) of m sets (G, alphas), some of which are the whole space."""
        counts = np.array([(each.sum(axis=0), each[self.border].sum(axis=0)) for each in sets])
        cells, on_border = counts[:, 0], counts[:, 1]
        if (cut := (on_border > 0) & ~unbounded).any():
            warn(
                f"{cut.sum()} of {cut.size} sets run off the grid, so their sizes are too small. "
                "Pass a wider grid=Grid.box(lower, upper)."
            )
        if (typical := np.median(cells)) < FEWEST_CELLS:
            warn(
                f"A typical set covers {typical:.0f} cells of the grid, so sizes are rough. "
                "Pass a finer grid=."
            )
        return np.where(unbounded & self.border.any(), np.inf, cells * self.cell_size)

    @classmethod
    def box(cls, lower: Any, upper: Any, size: int | None = None) -> "Grid":
        """About `size` cells between two numbers (default 600) or two corners (default 10,000)."""
        lower, upper = as_floats(lower, "lower").ravel(), as_floats(upper, "upper").ravel()
        if lower.shape != upper.shape or not (lower < upper).all():
            raise InputError(
                f"lower ({lower}) must be below upper ({upper}) in every coordinate.", field="lower"
            )
        dimension = len(lower)
        side = round(_cells(size, 600 if dimension == 1 else 10_000) ** (1 / dimension))
        steps = (upper - lower) / side
        cells = np.indices((side,) * dimension).reshape(dimension, -1).T
        border = ((cells == 0) | (cells == side - 1)).any(axis=1)
        points = lower + (cells + 0.5) * steps
        return cls(points[:, 0] if dimension == 1 else points, float(steps.prod()), border)

    @classmethod
    def circle(cls, size: int | None = None) -> "Grid":
        """`size` unit vectors in the plane (default 720); the whole circle has length 2 pi."""
        size = _cells(size, 720)
        angles = 2 * np.pi * np.arange(size) / size
        return cls._whole(np.column_stack([np.cos(angles), np.sin(angles)]), 2 * np.pi)

    @classmethod
    def sphere(cls, size: int | None = None) -> "Grid":
        """A Fibonacci lattice of `size` directions (default 10,000); the sphere has area 4 pi."""
        size = _cells(size, 10_000)
        heights = 1 - (2 * np.arange(size) + 1) / size
        angles = np.pi * (3 - np.sqrt(5)) * np.arange(size)
        rings = np.sqrt(1 - heights**2)
        points = np.column_stack([rings * np.cos(angles), rings * np.sin(angles), heights])
        return cls._whole(points, 4 * np.pi)

    @classmethod
    def simplex(cls, size: int | None = None) -> "Grid":
        """About `size` compositions of three parts (default 10,000); the triangle has area 1."""
        side = round(_cells(size, 10_000) ** 0.5)
        corners = np.indices((side, side)).reshape(2, -1).T
        upright = corners[corners.sum(axis=1) < side] + 1 / 3
        inverted = corners[corners.sum(axis=1) < side - 1] + 2 / 3
        shares = np.concatenate([upright, inverted]) / side
        return cls._whole(np.column_stack([shares, 1 - shares.sum(axis=1)]), 1.0)

    @classmethod
    def _whole(cls, points: Floats, total: float) -> "Grid":
        return cls(points, total / len(points), np.zeros(len(points), dtype=bool))


def _cells(size: int | None, default: int) -> int:
    size = default if size is None else as_count(size, "size")
    require_fits(16 * size, "The work space of this grid", "Lower size.")
    return size
