"""What a context says of itself: the names of its columns, and its coordinate system."""

from dataclasses import dataclass
from typing import Any, Self

from bqcp.inputs.columns import column_names, in_known_order
from bqcp.inputs.errors import InputError


@dataclass(frozen=True)
class Layout:
    columns: list[str] | None = None
    crs: str | None = None
    in_degrees: bool = False
    """Whether the coordinate system is longitude and latitude."""
    parts: tuple[Any, ...] = ()
    """For weightings that multiply: the fields of each one's layout."""

    @classmethod
    def of(cls, context: Any) -> Self:
        if (crs := _crs(context)) is not None:
            return cls(None, str(crs), crs.is_geographic)
        return cls(None if hasattr(type(context), "geom_type") else column_names(context))

    def match(self, context: Any) -> Any:
        """A later `context`, with its columns in this order. Its coordinates must be these."""
        crs = _crs(context)
        if crs is not None and self.crs and not crs.equals(self.crs, ignore_axis_order=True):
            raise InputError(
                f"context is in {crs.name}, but was in {type(crs)(self.crs).name}.",
                "Convert it with to_crs.",
                field="context",
            )
        if self.columns and set(column_names(context) or ()) == set(self.columns):
            return in_known_order(context, self.columns, "context")
        return context


def _crs(context: Any) -> Any:
    # On a plain data frame, `crs` could be a column.
    return context.crs if hasattr(type(context), "geom_type") else None
