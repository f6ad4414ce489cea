"""A config while it is still plain data: files are merged into it, overrides applied and references resolved."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from lenet_jax.config import schema
from lenet_jax.config.compose.options import GROUPS, expanded
from lenet_jax.config.compose.overrides import PATH_KEYS, REMOVE, Override
from lenet_jax.config.compose.references import interpolated
from lenet_jax.config.data import ONLY_FOR
from lenet_jax.config.run import Config
from lenet_jax.config.spec import Spec
from lenet_jax.config.validation import placed, shown, unknown_key, validated
from lenet_jax.errors import UserError, located


class NoSuchKeyError(UserError):
    """An override names a key that this job lacks. Another job of the sweep may have it."""


@dataclass
class Draft:
    """Nested plain data, and the file that each key came from."""

    tree: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)

    def copy(self) -> "Draft":
        return Draft(_copied(self.tree), dict(self.origins))

    def merge(self, data: dict[str, Any], origin: str) -> None:
        """Lay a file's values over these. Mappings merge, and lists replace."""
        for name, value in data.items():
            self.tree[name] = _merged(self.tree.get(name), value)
            is_section = isinstance(value, dict) and name in (*Config.model_fields, *GROUPS)
            for key in [f"{name}.{inner}" for inner in value] if is_section else [name]:
                self.origins[key] = origin

    def apply(self, override: Override, root: type[Spec] = Config) -> None:
        """Set or remove one key, which need not be in any file so long as the spec `root` knows it."""
        try:
            self._change(override, root)
        except NoSuchKeyError as error:
            raise NoSuchKeyError(placed(override.origin, override.key, str(error))) from None
        kept = {key: file for key, file in self.origins.items() if not key.startswith(f"{override.key}.")}
        self.origins = kept | {override.key: override.origin}

    def _change(self, override: Override, root: type[Spec]) -> None:
        path = override.key.split(".")
        holder: Any = self.tree
        if len(path) > 1 and path[0] == "data" and isinstance(holder.get("data"), dict):
            name = holder["data"].get("name")
            if name not in (suited := ONLY_FOR.get(path[1], (name,))):
                raise NoSuchKeyError(f"has no effect on `data={name}`. It is for {', '.join(suited)}.")
        for depth, part in enumerate(path):
            key = ".".join(filter(None, (*path[:depth], part)))
            last = depth == len(path) - 1
            slot: Any = part
            if isinstance(holder, list):
                slot = _index(holder, part, may_append=last and override.value != REMOVE)
            elif not isinstance(holder, dict):
                parent = ".".join(path[:depth])
                raise NoSuchKeyError(f"`{parent}` is {shown(holder)}, which has no parts. Set it whole.")
            elif part not in holder:
                spec = schema.spec_at(root, self.tree, path[:depth])
                if spec and part not in schema.fields(spec):
                    raise NoSuchKeyError(unknown_key(root, spec, holder, key, override.key.removeprefix(key)))
                if not last or override.value == REMOVE:
                    raise NoSuchKeyError(f"`{key}` is not set, so there is nothing to change.")
                holder[part] = None
            holder = holder if last else holder[slot]
        if override.value != REMOVE:
            holder[slot] = _merged(holder[slot], override.value)
        elif (spec := schema.spec_at(root, self.tree, path[:-1])) and _is_required(spec, slot):
            holder[slot] = None
        else:
            del holder[slot]

    def origin(self, key: str) -> str:
        """The file that set a key, or nothing if the command line did."""
        while key and key not in self.origins:
            key = key.rpartition(".")[0]
        return self.origins.get(key, "")

    def config(self) -> Config:
        """The checked config. This resolves the draft's references for good."""
        if "${" in json.dumps(self.tree, default=str):
            self.tree = self._resolved(self.tree, "", {})
        self._anchor_paths()
        # Python turns the bytes of a name that it cannot decode into surrogates, which no YAML file can hold.
        if found := re.search(
            r'"([^"\ud800-\udfff]*[\ud800-\udfff][^"]*)', json.dumps(self.tree, ensure_ascii=False, default=str)
        ):
            raise UserError(f"`{found[1]}` is not text in this system's encoding. Rename it, or set PYTHONUTF8=1.")
        return validated(Config, self.tree, self.origin)

    def _anchor_paths(self) -> None:
        """Make paths absolute, so that the config means the same from any directory."""
        for key in PATH_KEYS:
            section, _, name = key.partition(".")
            holder = self.tree.get(section)
            if isinstance(holder, dict) and isinstance(holder.get(name), str) and holder[name]:
                holder[name] = str(expanded(holder[name]).absolute())

    def _resolved(self, value: Any, key: str, known: dict[str, Any]) -> Any:
        if isinstance(value, dict):
            return {name: self._resolved(item, f"{key}.{name}".lstrip("."), known) for name, item in value.items()}
        if isinstance(value, list):
            return [self._resolved(item, f"{key}.{index}", known) for index, item in enumerate(value)]
        with located(placed(self.origin(key), key)):
            return interpolated(value, self.tree, known)


def _is_required(spec: type[Spec], name: str) -> bool:
    return name in schema.fields(spec) and schema.fields(spec)[name].is_required()


def _index(items: list[Any], part: str, may_append: bool) -> int:
    if may_append and part == str(len(items)):
        items.append(None)
    if not re.fullmatch(r"-?\d{1,9}", part) or not -len(items) <= int(part) < len(items):
        places = f"Its items are numbered 0 to {len(items) - 1}." if items else "It is empty."
        raise NoSuchKeyError(f"the list has no item `{part}`. {places}")
    return int(part)


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict) and new.get("type", old.get("type")) == old.get("type"):
        return {**old, **{name: _merged(old.get(name), value) for name, value in new.items()}}
    return _copied(new)


def _copied(value: Any) -> Any:
    # Unlike `deepcopy`, this parts the uses of a YAML alias, so that an override changes only the one it names.
    if isinstance(value, dict):
        return {name: _copied(item) for name, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list | tuple) else value
