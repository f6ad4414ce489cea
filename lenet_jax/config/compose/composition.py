"""One composition. Hydra follows the defaults lists and merges the files, and gets each file from here.

A file is checked first, since it may be a stranger's, and its short forms are rewritten as Hydra's own.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from lenet_jax.config import schema
from lenet_jax.config.compose.defaults_list import DefaultsLists, Included, choices_in
from lenet_jax.config.compose.experiment import Experiment, Figures, check_key, named_option, split_experiment
from lenet_jax.config.compose.hydra_api import Loaded, hydra_compose
from lenet_jax.config.compose.interpolation import as_written, refuse_resolvers
from lenet_jax.config.compose.options import BUNDLED_CONFIG, CONF, GROUPS, LISTS, options, registered_values
from lenet_jax.config.compose.overrides import PATH_KEYS, Override
from lenet_jax.config.compose.raw import RawConfig
from lenet_jax.config.data import ONLY_FOR
from lenet_jax.config.migration import migrated
from lenet_jax.config.run import Config
from lenet_jax.config.yaml_file import escaped, read_yaml
from lenet_jax.errors import UserError, located

_ROOT = "_root"


class Composition:
    """The `raw` config for one choice of groups, with what its experiments say beside their values."""

    def __init__(self, choices: Sequence[Override], config_dir: Path | None, main: Path | None = None) -> None:
        self.edits: list[Override] = []
        self.overrides: list[Override] = []
        self.multirun = False
        self.figures = Figures()

        self._dir, self._lists = config_dir, DefaultsLists(choices, config_dir, main)
        # Hydra reads a file before those that it wins over, so at any time these keys are set by later files.
        self._origins: dict[str, str] = {}
        self._for_other_options: list[str] = []
        self._root = read_yaml(BUNDLED_CONFIG)[0]
        self._default = choices_in(self._root["defaults"])
        self._root["defaults"] = self._lists.root(self._default, main and read_yaml(main)[0].get("defaults"))
        try:
            tree = hydra_compose(_ROOT, self._load)
        except (HydraException, OmegaConfBaseException, ValueError, TypeError, RecursionError) as error:
            reason = re.sub(r"In '\S+': |\n(Config search path|    full_key|Available options)(?s:.*)", "", str(error))
            reason = f"{key}: {reason}" if (key := getattr(error, "full_key", None)) else reason
            reason = "defaults: a file leads back to itself." if isinstance(error, RecursionError) else reason
            files = dict.fromkeys([str(main or ""), *self._lists.chosen.values(), *self._origins.values()])
            own = ", ".join(file for file in files if file)
            raise UserError(f"{own or 'config'}: {' '.join(reason.split())}") from None
        for dotted in self._for_other_options:
            _drop_if_unsuited(tree, *dotted.split(".", 1))
        chosen = {group: file for group, file in self._lists.chosen.items() if group not in self._lists.left_open}
        self.raw = RawConfig(tree, chosen | self._origins)

    def _load(self, name: str) -> Loaded | None:
        """What Hydra sees under a name such as `optim/adam`."""
        if name == _ROOT:
            return self._root, None
        if not (included := self._lists.lookup(name)):
            return None
        group, path = name.partition("/")[0] if "/" in name else "experiment", included.option
        if isinstance(path, str):
            return as_written(registered_values(group, path)), None
        data, package = read_yaml(path)
        data = migrated(data, path.parent)
        with located(path):
            if package and package.startswith("hydra"):
                check_key(package)
            if package == "_group_" or not self._is_on_search_path(path):
                package = None  # A file that is given by its path is for the group that it is given for.
            if group == "experiment" or package == "_global_":
                return self._experiment(data, included, group), "_global_"
            return self._option(group, data, path), package

    def _option(self, group: str, data: dict[str, Any], path: Path) -> dict[str, Any]:
        """A group's file. It holds the group's keys, bare or under the group's name as a run's config does."""
        values = data[group] if isinstance(data.get(group), dict) else data
        self._check({group: values}, path)
        defaults = self._lists.rewritten(values.pop("defaults", []), group, path)
        if group in GROUPS and path.parent != CONF / group:
            bundled = options(group)
            base = named_option(group, values, path, bundled, bool(defaults))
            if not (defaults or LISTS.get(group) in values):
                base = base or (path.stem if path.stem in bundled and self._is_on_search_path(path) else None)
                defaults = [self._lists.alias(Included(bundled[base or self._default.get(group, "slurm")])), "_self_"]
        return {"defaults": defaults, **values}

    def _experiment(self, data: dict[str, Any], included: Included, own_group: str) -> dict[str, Any]:
        """A file whose keys are those of the whole config."""
        path, entries = Path(included.option), data.pop("defaults", None) or []
        experiment = split_experiment(data, str(path), self._dir)
        values = experiment.values
        for part in ({"defaults": entries}, values, *({o.key: o.value} for o in experiment.edits)):
            self._check(part, path)
        for override in experiment.overrides:
            for value in override.values:
                self._check({override.key: value}, path)
        later = {*self._lists.chosen, *self._origins} - {own_group}
        defaults = self._lists.rewritten(entries, "experiment", path, included.discarded)
        listed = {key.split("/")[-1]: choice for key, choice in choices_in(defaults).items()}
        for group in self._lists.groups:
            section = values.get(group)
            if isinstance(section, str):
                defaults.append(self._lists.override(group, values.pop(group), path.parent))
            elif isinstance(section, dict) and group in GROUPS:
                is_whole = "name" in section or LISTS.get(group) in section
                if group in included.discarded or (group in later and is_whole):
                    del values[group]
                elif is_whole and group == own_group:
                    section.setdefault("name", escaped(path.stem))
                elif is_whole:
                    defaults += self._choice_by_name(group, section, path, listed.get(group), bool(entries))
        self._record(experiment, included, later)
        return {"defaults": defaults, **values}

    def _choice_by_name(self, group: str, section: Any, path: Path, listed: Any, has_base: bool) -> list[Any]:
        """Let `optim: {name: adam}` choose Adam, and a whole list of layers start from no option."""
        known = options(group, self._dir)
        name = named_option(group, section, path, known, has_base)
        if name and listed in (None, name):
            return [self._lists.override(group, section.pop("name"), path.parent)]
        if name and str(listed) in known:
            raise UserError(f"{group}.name: found `{name}`, but `{listed}` is chosen too. Keep one of them.")
        if listed or LISTS.get(group) not in section:
            return []
        self._lists.chosen[group] = str(path)
        return [{f"override /{group}": None}]

    def _record(self, experiment: Experiment, included: Included, later: set[str]) -> None:
        """Keep what a file says beside its values, beneath what the files that win over it say."""
        sections = {name: value for name, value in experiment.values.items() if isinstance(value, dict)}
        keys = [f"{name}.{key}" for name, section in sections.items() for key in section]
        whole = [name for name in experiment.values if name not in sections or name not in Config.model_fields]
        self._origins = dict.fromkeys(keys + whole, str(included.option)) | self._origins
        varied = later | {override.key for override in experiment.overrides}
        self._for_other_options += [key for key in keys if key.partition(".")[0] in varied and key not in later]
        replaced = tuple(f"{key}." for key in later)
        self.edits[:0] = [edit for edit in experiment.edits if not f"{edit.key}.".startswith(replaced)]
        self.overrides[:0] = experiment.overrides
        self.multirun |= experiment.multirun
        if not included.extended and self.figures == Figures():
            self.figures = experiment.figures

    def _check(self, data: Any, path: Path) -> None:
        refuse_resolvers(data, PATH_KEYS if self._is_on_search_path(path) else ())

    def _is_on_search_path(self, path: Path) -> bool:
        return any(path.parent.resolve().is_relative_to(folder.resolve()) for folder in (CONF, self._dir) if folder)


def _drop_if_unsuited(tree: dict[str, Any], group: str, key: str) -> None:
    """Values that were written for one option go to another as far as it has their keys."""
    if spec := group in tree and schema.spec_at(Config, tree, [group]):
        for_other_data = group == "data" and key in ONLY_FOR and tree[group].get("name") not in ONLY_FOR[key]
        if for_other_data or (key not in schema.fields(spec) and f"{group}.{key}" in schema.dotted_keys(Config)):
            tree[group].pop(key, None)
