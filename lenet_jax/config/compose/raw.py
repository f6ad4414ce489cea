"""A config while it is still plain data: composed by Hydra, but open to overrides, and not yet checked."""

import copy
import json
import re
from dataclasses import dataclass, field
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic_core import to_jsonable_python

from lenet_jax.config import schema
from lenet_jax.config.compose.interpolation import interpolated
from lenet_jax.config.compose.overrides import PATH_KEYS, REMOVE, Override
from lenet_jax.config.data import ONLY_FOR
from lenet_jax.config.run import Config
from lenet_jax.config.spec import Spec
from lenet_jax.config.validation import placed, shown, unknown_key, validated
from lenet_jax.errors import UserError
from lenet_jax.files import expanded


class NoSuchKeyError(UserError):
    """An override names a key that this job lacks. Another job of the sweep may have it."""


@dataclass
class RawConfig:
    """Nested plain data for the spec `root`. `origins` has the keys and groups that the user set, and in which file."""

    tree: dict[str, Any]
    origins: dict[str, str] = field(default_factory=dict)
    root: type[Spec] = Config

    def apply(self, override: Override) -> None:
        """Set or remove one key, which need not be in any file so long as the spec knows it."""
        try:
            self._change(override.key.split("."), copy.deepcopy(override.value))
        except NoSuchKeyError as error:
            raise NoSuchKeyError(placed(override.origin, override.key, str(error))) from None
        except (OmegaConfBaseException, TypeError) as error:
            raise UserError(placed(override.origin, override.key, str(error).splitlines()[0])) from None
        keys = [override.key]
        if isinstance(override.value, dict) and override.key == override.section:
            keys = [f"{override.key}.{name}" for name in override.value]
        self.origins |= dict.fromkeys(keys, override.origin)

    def _change(self, path: list[str], value: Any) -> None:
        holder: Any = self.tree
        if len(path) > 1 and path[0] == "data" and isinstance(holder.get("data"), dict):
            name = holder["data"].get("name")
            if name not in (suited := ONLY_FOR.get(path[1], (name,))):
                raise NoSuchKeyError(f"has no effect on `data={name}`. It is for {', '.join(suited)}.")
        for depth, part in enumerate(path):
            key, parent, last = ".".join(path[: depth + 1]), path[:depth], depth == len(path) - 1
            slot: Any = part
            if isinstance(holder, list):
                slot = _index(holder, part, may_append=last and value != REMOVE)
            elif not isinstance(holder, dict):
                raise NoSuchKeyError(f"`{'.'.join(parent)}` is {shown(holder)}, which has no parts. Set it whole.")
            elif part not in holder:
                spec = schema.spec_at(self.root, self.tree, parent)
                if spec and part not in schema.fields(spec):
                    raise NoSuchKeyError(unknown_key(self.root, spec, holder, key, ".".join(path).removeprefix(key)))
                if not last or value == REMOVE:
                    raise NoSuchKeyError(f"`{key}` is not set, so there is nothing to change.")
                holder[part] = None
            if not last:
                if key == "train.loss" and isinstance(holder[slot], str):  # A loss with no keys is only a name.
                    holder[slot] = {"name": holder[slot]}
                holder = holder[slot]
        if value != REMOVE:
            holder[slot] = _merged(holder[slot], value, "name" if key == "train.loss" else "type")
        elif (spec := schema.spec_at(self.root, self.tree, parent)) and _is_required(spec, slot):
            holder[slot] = None
        else:
            del holder[slot]

    def start_from(self, sections: dict[str, dict[str, Any]]) -> None:
        """Put these values in place of the defaults. A section with a `name` replaces a group that was not chosen."""
        for name, values in sections.items():
            if isinstance(section := self.tree.get(name), dict):
                kept = {key: value for key, value in section.items() if f"{name}.{key}" in self.origins}
                self.tree[name] = ({} if "name" in values and name not in self.origins else section) | values | kept

    def origin(self, key: str) -> str:
        """The file that set a key, or nothing if the command line did."""
        while key and key not in self.origins:
            key = key.rpartition(".")[0]
        return self.origins.get(key, "")

    def resolved(self) -> dict[str, Any]:
        """The data with every `${...}` resolved and with absolute paths, so that it means the same anywhere."""
        text = json.dumps(self.tree, ensure_ascii=False, default=str)
        # Python turns the bytes of a name that it cannot decode into surrogates, which no YAML file can hold.
        if found := re.search(r'"([^"\ud800-\udfff]*[\ud800-\udfff][^"]*)', text):
            raise UserError(f"`{found[1]}` is not text in this system's encoding. Rename it, or set PYTHONUTF8=1.")
        tree = (
            interpolated(self.tree, _with_defaults([self.root], self.tree), self.origin) if "${" in text else self.tree
        )
        for section, name in (key.split(".") for key in PATH_KEYS):
            if isinstance(tree.get(section), dict) and (path := tree[section].get(name)) and isinstance(path, str):
                tree = {**tree, section: {**tree[section], name: str(expanded(path).absolute())}}
        return tree

    def checked(self) -> Any:
        """An instance of `root`."""
        return validated(self.root, self.resolved(), self.origin)


def _is_required(spec: type[Spec], name: str) -> bool:
    return name in schema.fields(spec) and schema.fields(spec)[name].is_required()


def _index(items: list[Any], part: str, may_append: bool) -> int:
    if may_append and part == str(len(items)):
        items.append(None)
    if not re.fullmatch(r"-?\d{1,9}", part) or not -len(items) <= int(part) < len(items):
        places = f"Its items are numbered 0 to {len(items) - 1}." if items else "It is empty."
        raise NoSuchKeyError(f"the list has no item `{part}`. {places}")
    return int(part)


def _merged(old: Any, new: Any, tag: str) -> Any:
    """Mappings merge, unless they are of different kinds, such as two types of layer."""
    if isinstance(old, dict) and isinstance(new, dict) and new.get(tag, old.get(tag)) == old.get(tag):
        return OmegaConf.to_container(OmegaConf.merge(old, new))
    return new


def _with_defaults(specs: list[type[Spec]], value: Any) -> Any:
    """A copy that also has the keys which no file sets, so that `${data.seed}` can name one."""
    if isinstance(value, list):
        return [_with_defaults(specs, item) for item in value]
    if not (spec := schema.spec_of(specs, value)):
        return value
    filled = dict(value)
    for name, key in schema.fields(spec).items():
        if isinstance(value.get(name), dict | list):
            filled[name] = _with_defaults(schema.specs_in(key.annotation), value[name])
        elif name not in value and not key.is_required():
            filled[name] = to_jsonable_python(key.get_default(call_default_factory=True))
    return filled
