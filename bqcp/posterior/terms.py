"""The settings of a posterior: its law, its labels and what is known of its rows."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from bqcp.inputs.arrays import Floats, Ints
from bqcp.posterior.dependence.design import Design
from bqcp.posterior.dependence.units import Units
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.masses.choice import LawChoice, as_law
from bqcp.posterior.masses.unseen import Unseen
from bqcp.posterior.shortage import MORE_WEIGHT


class Level(Protocol):
    """A stricter level than the one that is asked for."""

    def __call__(self, alpha: float) -> float:
        """The alpha at which thresholds are sought."""

    def p_value(self, local: Floats) -> Floats:
        """The smallest alpha whose stricter level reaches each of the p-values `local`."""


@dataclass(frozen=True)
class Terms:
    """What a posterior is told, beyond its rows and their weights."""

    law: LawChoice = "kish"
    kind: Kind | None = None
    """The statement made, where the weights alone do not show it."""
    labels: tuple[Any, ...] | None = None
    """The group or class of each posterior in a batch."""
    floor: float = -np.inf
    """The lowest score that a row can have, which is known before any is seen."""
    level: Level | None = None
    unseen: Unseen | None = None
    """A share of the population that counts as missed, under a Dirichlet law."""
    remedy: str = MORE_WEIGHT
    """For a weighted threshold that is infinite."""
    design: Design | None = None
    """The units of the table's rows, unless those are known to be independent."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "law", as_law(self.law))

    @property
    def own_law(self) -> bool:
        """Whether the concentration is the user's, of which nothing is proved."""
        return not isinstance(self.law, str)

    @property
    def units(self) -> Units | None:
        return None if self.design is None else self.design.units

    def take(self, rows: Ints) -> Self:
        if self.labels is None and self.unseen is None:
            return self
        labels = self.labels and tuple(self.labels[row] for row in rows.tolist())
        return replace(self, labels=labels, unseen=self.unseen and self.unseen.take(rows))
