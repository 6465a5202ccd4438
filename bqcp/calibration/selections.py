"""What rows say of a rule that selects those with high values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bqcp.calibration.evidence import Evidence
from bqcp.inputs.arrays import Bools, Floats, Ints
from bqcp.inputs.codes import rows_by_code
from bqcp.posterior.dependence.units import Units
from bqcp.posterior.quantity import COVERAGE
from bqcp.posterior.selection.posterior import SelectivePosterior
from bqcp.posterior.selection.ranking import Ranking
from bqcp.posterior.terms import Terms


@dataclass(frozen=True, eq=False)
class Selections(Evidence):
    """Each row's value, and whether to select it would be wrong. They take no weights."""

    values: Floats
    wrong: Bools

    quantity = COVERAGE

    @property
    def bound(self) -> float:
        return 1.0

    @property
    def points(self) -> Floats:
        return self.values

    @cached_property
    def largest(self) -> Floats:
        """Highest for the errors that are selected first, which the test of row order stresses."""
        return np.where(self.wrong, self.values, -self.values)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.values[rows], self.wrong[rows])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        values, wrong = zip(*((part.values, part.wrong) for part in parts), strict=True)
        return cls(np.concatenate(values), np.concatenate(wrong))

    def arrays(self) -> list[Any]:
        return [self.values, self.wrong]

    def _pool(self, terms: Terms) -> SelectivePosterior:
        ranking = Ranking.of(self.values, self.wrong, terms.units)
        return SelectivePosterior.of([ranking], terms, single=True)

    def _split(self, codes: Ints, groups: int, terms: Terms) -> SelectivePosterior:
        def own(rows: Ints) -> Units | None:
            return terms.units.take(rows) if terms.units and len(rows) else None

        rankings = [
            Ranking.of(self.values[rows], self.wrong[rows], own(rows))
            for rows in rows_by_code(codes, groups)
        ]
        return SelectivePosterior.of(rankings, terms)
