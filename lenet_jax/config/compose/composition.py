"""One composition: Hydra follows the defaults lists and merges the files, and gets each file from here.

A file is checked first, since it may be a stranger's, and its short forms are rewritten as Hydra's own.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from lenet_jax.config import schema
from lenet_jax.config.compose.experiment import Experiment, Figures, check_key, named_option, split_experiment
from lenet_jax.config.compose.hydra_api import hydra_compose
from lenet_jax.config.compose.interpolation import as_written, refuse_resolvers
from lenet_jax.config.compose.options import (
    CONF,
    GROUPS,
    LISTS,
    REGISTERED,
    SUFFIXES,
    Option,
    file_at,
    find,
    groups,
    options,
)
from lenet_jax.config.compose.overrides import PATH_KEYS, Override
from lenet_jax.config.compose.raw import RawConfig
from lenet_jax.config.data import ONLY_FOR
from lenet_jax.config.run import Config
from lenet_jax.config.validation import shown
from lenet_jax.config.yaml_file import escaped, read_yaml
from lenet_jax.errors import UserError, located, suggest

MAX_FILES = 50
MAX_INCLUDED = 1_000

_BUNDLED = CONF / "config.yaml"
_ROOT = "_root"
# Hydra's own settings are never used, and loading them would take a third of the time.
_UNUSED = ("output", "launcher", "sweeper", "help", "hydra_help", "hydra_logging", "job_logging", "env")


@dataclass(frozen=True)
class _Use:
    """A file in its place. It may be `extended` by another, and its values for `discarded` groups are left out."""

    option: Option
    discarded: frozenset[str] = frozenset()
    extended: bool = False


class Composition:
    """The config for one choice of groups, with what its experiments say beside it."""

    def __init__(self, choices: Sequence[Override], config_dir: Path | None, config_name: str | None = None) -> None:
        self.raw = RawConfig({})
        self.edits: list[Override] = []
        self.overrides: list[Override] = []
        self.multirun = False
        self.figures = Figures()

        self._dir, self._groups = config_dir, groups(config_dir)
        self._uses: dict[str, _Use] = {}
        self._typed = frozenset(choice.key for choice in choices if not choice.origin)
        # Hydra reads a file before those that it wins over, so these are the keys and groups that later files set.
        self._later = set(self._typed)
        self._optional: list[str] = []
        self._included = 1
        self._main = self._main_config(config_name)
        self._root = self._root_config(choices)
        try:
            self.raw.tree = hydra_compose(_ROOT, functools.cache(self._load))
        except RecursionError:
            raise UserError(f"{self._files()}: defaults: a file leads back to itself.") from None
        except (HydraException, OmegaConfBaseException, ValueError, TypeError) as error:
            reason = re.sub(r"In '\S+': |\n(Config search path|    full_key|Available)(?s:.*)", "", str(error))
            raise UserError(f"{self._files()}: {' '.join(reason.split())}") from None
        self._drop_keys_of_other_options()

    def _main_config(self, name: str | None) -> Path | None:
        """The user's file that `--config-name` names, or their `config.yaml`."""
        found = file_at((self._dir or Path()) / (name or "config")) if name or self._dir else None
        if name and not found and name.removesuffix(".yaml") != "config":
            advice = suggest(name, options("", self._dir)) if self._dir else "Give its folder with `--config-dir`."
            raise UserError(f"--config-name: there is no file `{name}`. {advice}")
        return None if found and found.samefile(_BUNDLED) else found

    def _root_config(self, choices: Sequence[Override]) -> dict[str, Any]:
        """`conf/config.yaml`, then the user's main config, then the experiment. Each group is listed once."""
        values = read_yaml(_BUNDLED)[0]
        self._default = _choices_in(values.pop("defaults")) | {"launcher": "slurm"}
        listed = _choices_in(read_yaml(self._main)[0].get("defaults")) if self._main else {}
        listed = {key.split()[-1].lstrip("/"): None for key in listed if key.split() and "override " not in key}
        unlisted = [group for group in self._groups if group not in listed]
        last = [group for group in unlisted if group == "experiment" or group in self._typed - self._default.keys()]
        defaults: list[Any] = ["_self_", *({group: self._default[group]} for group in GROUPS[:-1] if group in unlisted)]
        defaults += [{group: None} for group in unlisted if group not in (*GROUPS[:-1], *last)]
        defaults += [self._alias(_Use(self._main))] if self._main else []
        defaults += [{group: None} for group in last]
        for choice in choices:
            option = self._choose(choice.key, choice.value, Path(choice.origin).parent)
            defaults.append({f"override {choice.key}": option})
        return {"defaults": [*defaults, *({f"override hydra/{group}": None} for group in _UNUSED)], **values}

    def _load(self, name: str) -> ConfigResult | None:
        """What Hydra sees under a name such as `optim/adam`."""
        group, _, option = name.partition("/") if "/" in name else ("", "", name)
        use = self._uses.get(name.rpartition("/")[2])
        if name == _ROOT:
            return ConfigResult("lenet_jax", name, OmegaConf.create(self._root), {"package": None})
        if not use and group != "hydra":
            found = options(group, self._dir).get(option) or (self._dir and file_at(self._dir / name))
            use = _Use(found, self._typed if group == "experiment" else frozenset()) if found else None
        if not use:
            return None
        if isinstance(use.option, str):
            config = OmegaConf.create(as_written(REGISTERED[group].defaults(use.option)))
            return ConfigResult("lenet_jax", name, config, {"package": None})
        path, (data, package) = use.option, read_yaml(use.option)
        with located(path):
            if package and package.startswith("hydra"):
                check_key(package)
            if group in ("", "experiment") or (package == "_global_" and self._is_in_config_dir(path)):
                values, package = self._experiment(data, path, use, group), "_global_"
            else:
                values, package = self._option(group, data, path), None if package == "_global_" else package
            self._included *= max(1, sum(_size(entry) for entry in values.get("defaults", ())))
            if self._included > MAX_INCLUDED:
                raise UserError(f"defaults: the lists may multiply to more than the limit of {MAX_INCLUDED:,} files.")
            try:
                return ConfigResult("lenet_jax", name, OmegaConf.create(values), {"package": package})
            except OmegaConfBaseException as error:
                raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}.") from None

    def _option(self, group: str, data: dict[str, Any], path: Path) -> dict[str, Any]:
        """A group's file. It holds the group's keys, bare or under the group's name as a run's config does."""
        values = data[group] if isinstance(data.get(group), dict) else data
        self._check({group: values}, path)
        defaults = self._defaults(values.pop("defaults", []), group, path, _Use(path))
        if group in GROUPS and path.parent != CONF / group:
            bundled = options(group)
            base = named_option(group, values, path, bundled, bool(defaults))
            if not (defaults or LISTS.get(group) in values):
                base = base or (path.stem if path.stem in bundled and self._is_in_config_dir(path) else None)
                defaults = [self._alias(_Use(bundled[base or self._default[group]])), "_self_"]
        return {"defaults": defaults, **values}

    def _experiment(self, data: dict[str, Any], path: Path, use: _Use, own_group: str) -> dict[str, Any]:
        """A file whose keys are those of the whole config."""
        entries = data.pop("defaults", None) or []
        experiment = split_experiment(data, str(path), self._dir)
        values = experiment.values
        for part in ({"defaults": entries}, values):
            self._check(part, path)
        for override in (*experiment.edits, *experiment.overrides):
            for value in override.values:
                self._check({override.key: value}, path)
        later = self._later - {own_group}
        defaults = self._defaults(entries, "experiment", path, _Use(path, use.discarded, extended=True))
        chosen = {key.split("/")[-1]: choice for key, choice in _choices_in(defaults).items()}
        for group in self._groups:
            section = values.get(group)
            if isinstance(section, str):
                defaults.append({f"override /{group}": self._choose(group, values.pop(group), path.parent)})
            elif group == own_group and isinstance(section, dict) and LISTS.get(group) in section:
                section.setdefault("name", escaped(path.stem))
            elif group in GROUPS and group != own_group and isinstance(section, dict):
                is_whole = "name" in section or LISTS.get(group) in section
                if group in use.discarded or (group in later and is_whole):
                    del values[group]
                elif is_whole:
                    defaults += self._choice_by_name(group, section, path, chosen, bool(entries))
        self._record(experiment, path, use, later)
        return {"defaults": defaults, **values}

    def _choice_by_name(
        self, group: str, section: Any, path: Path, chosen: dict[str, Any], has_base: bool
    ) -> list[Any]:
        """Let `optim: {name: adam}` choose Adam, and a whole list of layers start from no option."""
        known = options(group, self._dir)
        if name := named_option(group, section, path, known, has_base):
            if chosen.get(group, name) != name and chosen[group] in known:
                raise UserError(f"{group}.name: found `{name}`, but `{chosen[group]}` is chosen too. Keep one of them.")
            if chosen.get(group, name) == name:
                del section["name"]
        if group in chosen or not (name or LISTS.get(group) in section):
            return []
        self._later.add(group)
        self.raw.origins.setdefault(group, str(path))
        return [{f"override /{group}": name}]

    def _record(self, experiment: Experiment, path: Path, use: _Use, later: set[str]) -> None:
        """Keep what a file says beside its values, beneath what the files that win over it say."""
        keys = [
            f"{name}.{key}" if key else name
            for name, section in experiment.values.items()
            for key in (section if isinstance(section, dict) else [""])
        ]
        unknown = experiment.values.keys() - Config.model_fields.keys()
        self.raw.origins = dict.fromkeys([*keys, *unknown], str(path)) | self.raw.origins
        self.edits[:0] = [
            edit for edit in experiment.edits if not any(f"{edit.key}.".startswith(f"{k}.") for k in later)
        ]
        self.overrides[:0] = experiment.overrides
        self.multirun |= experiment.multirun
        if not use.extended and self.figures == Figures():
            self.figures = experiment.figures
        swept = {override.key for override in experiment.overrides}
        self._optional += [key for key in keys if key.partition(".")[0] in later | swept and key not in later]
        self._later.update(keys)

    def _defaults(self, entries: Any, group: str, path: Path, base: _Use) -> list[Any]:
        """A defaults list, with paths allowed in place of names, and the word `override` not needed in experiments."""
        plain: list[Any] = []
        overriding: list[Any] = []
        for entry in entries if isinstance(entries, list) else [entries]:
            if "hydra/" in (text := str(entry)) or "@hydra" in text:
                check_key("hydra")
            if isinstance(entry, str):
                plain += self._base(entry, group, path, base)
                continue
            if not isinstance(entry, dict):
                raise UserError(f"defaults: found {shown(entry)}. Expected entries like `- override /model: lenet5`.")
            for key, choice in entry.items():
                name = key.removeprefix("override ").strip().removeprefix("/")
                if group == "experiment" and name.isidentifier():
                    if name not in self._groups:
                        raise UserError(f"defaults: `{name}` is not a group. {suggest(name, self._groups)}")
                    if name == "launcher" or (name == "experiment" and path != self._main):
                        check_key(name)
                    choice = choice if choice is None else self._choose(name, choice, path.parent)
                    key = f"/{name}" if path == self._main and "override " not in key else f"override /{name}"
                (overriding if key.startswith("override ") else plain).append({key: choice})
        return [*plain, *(["_self_"] if plain and "_self_" not in plain else []), *overriding]

    def _base(self, name: str, group: str, path: Path, base: _Use) -> list[str]:
        """The entry for a file that `path` extends: one beside it, or else an option of its group."""
        in_hydras_words = re.search(r"^_self_$|^/|@|\$\{", name) or name.partition("/")[0] in self._groups
        if name.lstrip("/") == "config" and file_at(path.with_name("config")) in (None, path):
            return []  # The bundled one, which everything extends.
        if in_hydras_words and not name.lower().endswith(SUFFIXES):
            return [name]
        for found in (file_at(path.parent / name), options(group, self._dir).get(name), options(group).get(name)):
            if found and (isinstance(found, str) or not found.samefile(path)):
                break
        else:
            with located("defaults"):
                found = find(group, name, self._dir, path.parent)
        return [self._alias(_Use(found, base.discarded, base.extended))]

    def _choose(self, group: str, choice: Any, beside: Path) -> Any:
        """Hydra's name for an option, which may be given as a path."""
        self._later.add(group)
        if isinstance(choice, list) or choice == "???" or "${" in str(choice):
            return choice
        name = "null" if choice is None else str(choice)
        option = find(group, name, self._dir, beside)
        self.raw.origins.setdefault(group, str(option) if isinstance(option, Path) else "")
        discarded = self._typed if group == "experiment" else frozenset()
        return name if name in options(group, self._dir) else self._alias(_Use(option, discarded))

    def _alias(self, use: _Use) -> str:
        """A name for a file that Hydra would not find by its own."""
        if len(self._uses) == MAX_FILES:
            raise UserError(f"defaults: a file leads back to itself, or to more than the limit of {MAX_FILES} files.")
        self._uses[name := f"_{len(self._uses)}"] = use
        return name

    def _check(self, data: Any, path: Path) -> None:
        refuse_resolvers(data, PATH_KEYS if self._is_in_config_dir(path) else ())

    def _is_in_config_dir(self, path: Path) -> bool:
        return self._dir is not None and path.parent.resolve().is_relative_to(self._dir.resolve())

    def _files(self) -> str:
        own = (file for file in (str(self._main or ""), *self.raw.origins.values()) if not file.startswith(str(CONF)))
        return ", ".join(filter(None, dict.fromkeys(own))) or "config"

    def _drop_keys_of_other_options(self) -> None:
        """Values that were written for one option go to another as far as it has their keys."""
        tree = self.raw.tree
        for group, _, key in (key.partition(".") for key in self._optional):
            if spec := group in tree and schema.spec_at(Config, tree, [group]):
                unsuited = group == "data" and tree[group].get("name") not in ONLY_FOR.get(
                    key, [tree[group].get("name")]
                )
                if unsuited or (key not in schema.fields(spec) and f"{group}.{key}" in schema.dotted_keys(Config)):
                    tree[group].pop(key, None)


def _choices_in(defaults: Any) -> dict[str, Any]:
    entries = defaults if isinstance(defaults, list) else [defaults]
    return {key: choice for entry in entries if isinstance(entry, dict) for key, choice in entry.items()}


def _size(entry: Any) -> int:
    """How many files an entry of a defaults list brings in."""
    if isinstance(entry, str):
        return entry != "_self_"
    return sum(len(choice) if isinstance(choice, list) else "override " not in key for key, choice in entry.items())
