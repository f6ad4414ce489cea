"""From a function's arguments, or a Flax module's fields, to the types and defaults of config keys."""

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from lenet_jax.config.spec import Spec, frozen
from lenet_jax.errors import UserError

FLAX_FIELDS = ("parent", "name")


def config_keys(code: Callable[..., Any], inputs: int, filled: Sequence[str]) -> dict[str, tuple[Any, Any]]:
    """(type, default) for each argument after the first `inputs`, but for those in `filled`. No default is `...`.

    An argument whose default YAML cannot hold, such as a function or a dtype, is no key: it keeps that default.
    """
    arguments = list(inspect.signature(code).parameters.values())
    if len(arguments) < inputs:
        raise UserError(f"it takes too few arguments. It is called with {inputs}, before any keys of its own.")
    keys = {}
    for argument in arguments[inputs:]:
        name, default = argument.name, ... if argument.default is argument.empty else frozen(argument.default)
        skipped = name in filled or (inspect.isclass(code) and name in FLAX_FIELDS) or name.startswith("_")
        if skipped or argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD) or not _is_plain(default):
            continue
        if argument.annotation is not argument.empty:
            annotation = _with_tuples(_evaluated(argument.annotation, code))
        elif default in (..., None):
            raise UserError(f"`{name}` has no type. Give it one, as in `{name}: float = 0.1`.")
        else:
            annotation = type(default)
        if _is_checkable(annotation):
            keys[name] = annotation, default
        elif default is ...:
            raise UserError(f"a config cannot hold `{name}`, which is no number, text or list. Give it a default.")
    return keys


def _evaluated(annotation: Any, code: Callable[..., Any]) -> Any:
    """A type, even if it is written as text, as all are under `from __future__ import annotations`."""
    if not isinstance(annotation, str):
        return annotation
    owners = reversed(code.__mro__) if inspect.isclass(code) else [code]  # A field may be inherited.
    names = {
        name: value for owner in owners for name, value in getattr(inspect.getmodule(owner), "__dict__", {}).items()
    }
    try:
        holder = SimpleNamespace(__annotations__={"key": annotation})
        return get_type_hints(holder, names | getattr(code, "__globals__", {}), include_extras=True)["key"]
    except NameError as error:
        raise UserError(f"a type cannot be read: {error}. Import that at the top of the file.") from None


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is ... or isinstance(value, int | float | str | Spec | None)


def _is_checkable(annotation: Any) -> bool:
    """Whether plain data can have this type."""
    if get_origin(annotation) is Annotated:
        return _is_checkable(get_args(annotation)[0])
    if get_origin(annotation) in (tuple, Union, UnionType):
        return all(map(_is_checkable, get_args(annotation)))
    if get_origin(annotation) is Literal or annotation in (..., Any, bool, int, float, str, tuple, type(None)):
        return True
    return inspect.isclass(annotation) and issubclass(annotation, Spec)


def _with_tuples(annotation: Any) -> Any:
    """A spec holds every list as a tuple, so that it is hashable."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if (origin or annotation) in (list, Sequence):
        return tuple[_with_tuples(arguments[0]), ...] if arguments else tuple  # type: ignore[misc]
    if origin is Annotated:
        return Annotated[(_with_tuples(arguments[0]), *arguments[1:])]
    if origin in (Union, UnionType):
        return functools.reduce(operator.or_, map(_with_tuples, arguments))
    return annotation
