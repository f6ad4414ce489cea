"""`${a.b}`: one key's value inside another's. This is the part of OmegaConf's interpolation that runs no code."""

import functools
import re
from typing import Any

from lenet_jax.config import schema
from lenet_jax.config.run import Config
from lenet_jax.config.validation import shown
from lenet_jax.errors import UserError

MAX_TEXT = 10_000
MAX_REFERENCES = 20

# An odd number of backslashes makes `${` plain text, and each pair of them stands for one.
_OPENING = re.compile(r"(?<!\\)(\\*)\$\{(\s*(\w+(?:\.\w+)*)\s*\})?")


def escaped(text: str) -> str:
    """Text that `interpolated` gives back as it is."""
    return _OPENING.sub(lambda match: f"{match[1]}\\{match[0]}", text)


def interpolated(text: Any, tree: dict[str, Any], known: dict[str, Any], depth: int = 0) -> Any:
    """Replace each `${a.b}` by that key's value. `known` remembers the keys that are already worked out."""
    if not isinstance(text, str) or "${" not in text:
        return text
    if depth > MAX_REFERENCES:
        raise UserError(f"{shown(text)} leads back to itself, or through more than {MAX_REFERENCES} references.")
    length = 0

    def replacement(match: re.Match[str]) -> Any:
        nonlocal length
        backslashes, rest, key = match.groups("")
        kept = backslashes[: len(backslashes) // 2]
        if len(backslashes) % 2:
            return f"{kept}${{{rest}"
        if not key:
            raise UserError(
                f"found {shown(text)}. Only another key can be named, as in `${{optim.lr}}`: "
                "a config is data, and runs no resolver such as `oc.env`. Write the value itself."
            )
        if key not in known:
            known[key] = interpolated(_value_at(tree, key), tree, known, depth + 1)
        if (length := length + len(str(known[key]))) > MAX_TEXT:
            raise UserError(f"{shown(text)} grows past the limit of {MAX_TEXT:,} characters.")
        return f"{kept}{known[key]}" if kept else known[key]

    whole = _OPENING.fullmatch(text)
    return replacement(whole) if whole else _OPENING.sub(lambda match: str(replacement(match)), text)


def _value_at(tree: Any, key: str) -> Any:
    *path, name = key.split(".")
    try:
        holder = functools.reduce(_item, path, tree)
        spec = schema.spec_at(Config, tree, path)
        unset = spec is not None and name not in holder and not spec.model_fields[name].is_required()
        value = spec.model_fields[name].default if spec and unset else _item(holder, name)
    except (LookupError, TypeError, ValueError):
        raise UserError(f"`${{{key}}}` names no key. Check its spelling against `--cfg job`.") from None
    if isinstance(value, dict | list):
        raise UserError(f"`${{{key}}}` names a whole section or list. Name one value, or use a YAML alias.")
    return value


def _item(holder: Any, part: str) -> Any:
    return holder[int(part)] if isinstance(holder, list) else holder[part]
