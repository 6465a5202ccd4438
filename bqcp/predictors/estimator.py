"""scikit-learn's conventions for parameters, without the second it takes to import."""

import inspect
from typing import Any, Self

from bqcp.inputs.errors import InputError


class Estimator:
    """An object whose constructor only stores its arguments, each under its own name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments. The wrapped model's own are not this object's to change."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments. What was learnt under the old ones is dropped."""
        merged = self.get_params()
        if unknown := params.keys() - merged.keys():
            raise InputError(f"{type(self).__name__} has no parameter {min(unknown)!r}.")
        self.__dict__ = vars(type(self)(**merged | params))
        return self

    def __sklearn_clone__(self) -> Self:
        """An uncalibrated copy that shares the model, which stays fitted."""
        return type(self)(**self.get_params())

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"
