"""The base of every config class, and the mark for values that a compiled program takes as arguments."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

TRACED = object()
"""Marks a field, as in `lr: Annotated[float, TRACED]`, whose number may change without a new compilation."""

Sizes = PositiveInt | tuple[PositiveInt, PositiveInt]
Padding = Literal["same", "valid"] | NonNegativeInt | tuple[NonNegativeInt, NonNegativeInt]
Fraction = Annotated[float, Field(ge=0, lt=1)]

T = TypeVar("T")


class Spec(BaseModel):
    """Frozen, hashable settings that refuse unknown keys and values of the wrong type."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _freeze_lists(cls, data: Any) -> Any:
        return {key: frozen(value) for key, value in data.items()} if isinstance(data, dict) else data


def frozen(value: Any) -> Any:
    """Plain data with tuples in place of lists."""
    return tuple(map(frozen, value)) if isinstance(value, list) else value


def map_traced(function: Callable[[Any], Any], value: T) -> T:
    """Copy a spec with `function` applied to every traced field that is not null, in order of declaration."""
    if type(value) is tuple:  # A named tuple, such as a shape, holds no specs.
        return tuple(map_traced(function, item) for item in value)  # type: ignore[return-value, attr-defined]
    if not isinstance(value, Spec):
        return value
    changes = {}
    for name, field in type(value).model_fields.items():
        item = getattr(value, name)
        changes[name] = function(item) if TRACED in field.metadata and item is not None else map_traced(function, item)
    return value.model_copy(update=changes)


def blanked(value: T) -> T:
    """A spec with its traced numbers zeroed: equal for all specs that one compiled program can serve."""
    return map_traced(lambda _: 0, value)


def traced_values(value: object) -> list[Any]:
    """The numbers that `blanked` removes."""
    values: list[Any] = []
    map_traced(values.append, value)
    return values


def with_traced(value: T, numbers: Iterable[Any]) -> T:
    """A blanked spec with these numbers put back. In a compiled program, they are its arguments."""
    left = iter(numbers)
    return map_traced(lambda _: next(left), value)
