"""What `law=` accepts: a name, a fixed concentration, or a `Law` of the user's."""

from abc import ABC, abstractmethod
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from bqcp.inputs.arrays import Floats, as_floats, require
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed
from bqcp.storage.objects import Stored

LAWS = ("kish", "guarded", "scaled")


class Law(Stored, ABC):
    """A law of your own: the gap masses are Dir(c * shares), and `concentration` chooses c.

    Pass one wherever `law=` is taken. Its statements are "approximate". A dataclass is saved with
    a predictor, and any other subclass is passed to `load` as ``law=``.

    >>> from bqcp import Posterior
    >>> class Heaviest(Law):
    ...     def concentration(self, shares, alpha):
    ...         return 1 / shares.max(axis=1)
    >>> coverage = Posterior(range(99), [1, 1, 2] * 33, law=Heaviest()).coverage(0.1)
    >>> print(round(coverage.a + coverage.b))
    67
    """

    @abstractmethod
    def concentration(self, shares: Floats, alpha: float) -> Any:
        """c for each row of `shares`, or one number for all. A larger c is a surer posterior.

        `shares` is (m, n + 1): for m posteriors, the weights over their sum, the test point's last.
        Scores are in rising order, and losses in any. Rows without weight may be left out, or be
        zeros. `alpha` is the miss rate asked for, or the risk as a share of its bound.
        """

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


LawChoice: TypeAlias = str | float | Law


def as_law(law: Any) -> Any:
    """One of `LAWS`, a positive number, or an object with `Law`'s method."""
    if isinstance(law, str) and law in LAWS:
        return law
    if isinstance(law, Real) and not isinstance(law, bool) and 0 < float(law) < np.inf:
        return float(law)
    if callable(getattr(law, "concentration", None)) and not isinstance(law, type):
        return law
    raise InputError(
        f"law must be one of {listed(LAWS)}, not {law!r}.",
        "It may also be a positive concentration, or an instance of your subclass of bqcp.Law.",
        field="law",
    )


def own_concentration(law: Law, shares: Floats, alpha: float) -> Floats:
    """What a user's law answers, checked: one positive number for each row of `shares`."""
    name = f"{type(law).__name__}.concentration"
    answer = as_floats(law.concentration(shares, alpha), name)
    if answer.shape not in ((), (len(shares),)):
        raise InputError(
            f"{name} has shape {answer.shape} for shares of shape {shares.shape}.",
            "Return one number for each row, or one for all.",
            field="law",
        )
    require(answer > 0, answer, name, "is not positive", "Return more than 0.", field="law")
    return np.broadcast_to(answer, len(shares))
