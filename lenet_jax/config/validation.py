"""Validation, with pydantic's errors put as short messages: the dotted key, what was found, and what is allowed."""

import difflib
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from lenet_jax.config import schema
from lenet_jax.config.registry import Choice, LayerList, Loss, loss, model
from lenet_jax.config.spec import Spec
from lenet_jax.errors import UserError, suggest

MAX_SHOWN = 5

S = TypeVar("S", bound=Spec)


def validated(root: type[S], tree: dict[str, Any], origin: Callable[[str], str] = lambda key: "") -> S:
    """Make a spec from plain data. `origin` names the file that set a key, if a file did."""
    try:
        return root.model_validate(tree)
    except ValidationError as error:
        found: dict[str, str] = {}
        for detail in sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")[:100]:
            key, message = _explained(root, tree, detail)
            # A misspelt key is also a missing one, which needs no message of its own.
            misspelt = detail["type"] == "missing" and any(f"`{key}`?" in other for other in found.values())
            # And pydantic finds a list too short once it has refused the items.
            emptied = detail["type"] == "too_short" and bool(detail["input"])
            if not (misspelt or emptied):
                found.setdefault(key, message)
        lines = [placed(origin(key), key, message) for key, message in found.items()]
        raise UserError("\n".join(lines[:MAX_SHOWN])) from None


def unknown_key(root: type[Spec], spec: type[Spec], data: Mapping[str, Any], key: str, rest: str = "") -> str:
    """Why the mapping `data`, of the class `spec`, cannot hold the last part of `key`, which `rest` followed."""
    parent, dot, name = key.rpartition(".")
    if name.startswith("_") and name.endswith("_"):
        return "a config is data, and cannot name code to run. Remove this key."
    if ":" in name:
        return f"unknown key. YAML needs a space after each colon: `{name.replace(':', ': ')}`."
    everywhere = list(dict.fromkeys(schema.dotted_keys(root)))
    own = [f"{parent}{dot}{field}" for field in schema.fields(spec)]
    if key in everywhere or (issubclass(spec, Loss) and len(own) == 1):
        return f"has no effect, since `{parent}={data.get('name')}` has no such key. Its keys: {_names(spec)}."
    elsewhere = [other for other in everywhere if other.rpartition(".")[2] == name.lower()]
    for candidates in (own if name.lower() in spec.model_fields else elsewhere, own, everywhere if not parent else []):
        by_name = {other.rpartition(".")[2]: other for other in reversed(candidates)}
        if nearest := difflib.get_close_matches(_SYNONYMS.get(name.lower(), name.lower()), by_name, n=1):
            return f"unknown key. Did you mean `{by_name[nearest[0]]}{rest}`?"
    return f"unknown key. Choose from: {_names(spec)}."


# What other libraries call these keys, which no likeness of spelling would find.
_SYNONYMS = {
    "learning_rate": "lr",
    "optimizer": "optim",
    "dataset": "data",
    "filters": "features",
    "units": "features",
    "out_channels": "features",
    "out_features": "features",
    "pool_size": "size",
    "beta1": "momentum",
    "eps": "epsilon",
}


def _names(spec: type[Spec]) -> str:
    return ", ".join(name for name in spec.model_fields if name not in ("name", "type")) or "none"


def placed(*parts: str) -> str:
    """A file, a key and a message, of which any may be empty."""
    return ": ".join(filter(None, parts))


def shown(value: Any) -> str:
    """A value as a user would write it, cut short."""
    text = f"`{value}`" if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 80 else f"{text[:77]}..."


def _explained(root: type[Spec], tree: Any, detail: Mapping[str, Any]) -> tuple[str, str]:
    """Follow an error's location, which also holds the members of unions, down to a key that the user can see."""
    specs, value, path, location = [root], tree, [], list(detail["loc"])
    listed = False
    own_words = str(detail["ctx"]["error"]) if detail["type"] == "value_error" else None
    while location:
        if listed:
            index = location.pop(0)
            value, listed = value[index], False
            path.append(str(index))
            continue
        spec = schema.spec_of(specs, value)
        if len(specs) > 1 and not issubclass(specs[0], Choice):
            location.pop(0)
        if spec is None or not location:
            break
        name = location.pop(0)
        path.append(str(name))
        key = ".".join(path)
        if name not in schema.fields(spec):
            return key, unknown_key(root, spec, value, key)
        field = schema.fields(spec)[name]
        specs, listed = schema.specs_in(field.annotation), get_origin(field.annotation) is tuple
        if not isinstance(value, dict) or name not in value:
            return key, f"is missing. Expected {'a list' if specs else schema.in_words(schema.json_schema(field))}."
        value = value[name]
        if not specs:
            return key, own_words or _wrong_value(field, value)
    return _wrong_section(".".join(path), specs, value, listed, own_words or f"{detail['msg']}.")


def _wrong_section(key: str, specs: list[type[Spec]], value: Any, listed: bool, otherwise: str) -> tuple[str, str]:
    if listed and not (value and isinstance(value, list)):
        return key, f"found {shown(value)}. Expected a list, each item like `- {{type: ...}}`."
    if specs and issubclass(specs[0], Loss) and isinstance(value, str):
        return key, loss.unknown(value)
    if listed or schema.spec_of(specs, value):
        return key, otherwise
    if specs[0] is LayerList and isinstance(value, dict):
        return f"{key}.name", f"{model.unknown(value['name'])} A list of layers needs the key `layers`."
    if len(specs) == 1 or specs[0] is LayerList:
        return key, f"found {shown(value)}. Expected a section with keys from: {_names(specs[0])}."
    tag, kinds = schema.kinds(specs)
    if not isinstance(value, dict) or tag not in value:
        advice = "YAML needs a space after each colon." if f'"{tag}:' in shown(value) else suggest(value, kinds)
        return key, f"found {shown(value)}. Expected `{{{tag}: ...}}`. {advice}"
    plugin = " Your own needs `--plugin FILE.py`." * issubclass(specs[0], Choice)
    return f"{key}.{tag}", f"unknown {tag} {shown(value[tag])}. {suggest(value[tag], kinds)}{plugin}"


def _wrong_value(field: FieldInfo, value: Any) -> str:
    accepted = schema.json_schema(field)
    words = schema.in_words(accepted)
    message = f"found {shown(value)}. Expected {words}."
    if isinstance(value, str) and "number" in words and re.fullmatch(r"[\d.e+-]+", value):
        return f"{message} This is text: write it without quotes or leading zeros."
    if isinstance(value, str):
        names = [str(name) for name in schema.named_values(accepted)]
        names += [name for name in ("true", "false", "null") if f"`{name}`" in words]
        typed = "null" if value.lower() == "none" and "none" not in names else value.lower()
        if nearest := difflib.get_close_matches(typed, names, n=1):
            return f"{message} Did you mean `{nearest[0]}`?"
    elif words.startswith("text") and isinstance(value, int | float):
        return f"{message} Put it in quotes."
    elif "whole number" in words and isinstance(value, float) and value.is_integer():
        return f"{message} Write it without a point, or in a search as `int(interval(LOW,HIGH))`."
    return message
