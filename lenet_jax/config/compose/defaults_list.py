"""Defaults lists, rewritten for Hydra. Ours may name a file by its path, and need no `override` or `/`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lenet_jax.config.compose.experiment import check_key
from lenet_jax.config.compose.options import CONF, GROUPS, SUFFIXES, Option, file_at, find, groups, options
from lenet_jax.config.compose.overrides import Override
from lenet_jax.config.validation import shown
from lenet_jax.errors import UserError, located, suggest

MAX_FILES = 50
MAX_INCLUDED = 1_000

# Hydra's own settings are never used, and loading them would take half of the time.
_UNUSED = ("output", "launcher", "sweeper", "help", "hydra_help", "hydra_logging", "job_logging", "env")


@dataclass(frozen=True)
class Included:
    """An option in its place. It may be `extended` by another file, and its values for `discarded` groups go."""

    option: Option
    discarded: frozenset[str] = frozenset()
    extended: bool = False


class DefaultsLists:
    """The lists of one composition. `main` is the user's main config, and `choices` are of groups' options."""

    def __init__(self, choices: Sequence[Override], config_dir: Path | None, main: Path | None) -> None:
        self.groups = groups(config_dir)
        self.chosen: dict[str, str] = {}
        """The groups that are chosen so far, each with its file if that is the user's."""
        self.left_open: set[str] = set()
        """Those of them whose choice is `auto`."""
        self.typed = frozenset(choice.key for choice in choices if not choice.origin)
        self._choices, self._dir, self._main = choices, config_dir, main
        self._aliases: dict[str, Included] = {}
        self._included = 1

    def lookup(self, name: str) -> Included | None:
        """What Hydra means by a name such as `optim/adam`."""
        if included := self._aliases.get(name.rpartition("/")[2]):
            return included
        group, _, option = name.partition("/")
        found = options(group, self._dir).get(option) or (self._dir and file_at(self._dir / name))
        return self._in_group(group, found) if found and group != "hydra" else None

    def root(self, bundled: dict[str, str], of_main: Any) -> list[Any]:
        """The bundled defaults, then the main config, then the experiment. Hydra wants each group listed once."""
        listed = [re.split("[ /]", key)[-1] for key in choices_in(of_main) if "override " not in key]
        unlisted = [
            {group: bundled.get(group)} for group in {**bundled, **dict.fromkeys(self.groups)} if group not in listed
        ]
        last = [entry for entry in unlisted if entry.keys() <= {"experiment", *self.typed} - {*GROUPS}]
        return [
            "_self_",
            *(entry for entry in unlisted if entry not in last),
            *([self.alias(Included(self._main))] if self._main else []),
            *last,
            *(self.override(choice.key, choice.value, Path(choice.origin).parent) for choice in self._choices),
            *({f"override hydra/{group}": None} for group in _UNUSED),
        ]

    def rewritten(self, entries: Any, group: str, path: Path, discarded: frozenset[str] = frozenset()) -> list[Any]:
        """The defaults list of a file in a group, with the overrides last as Hydra wants them."""
        plain: list[Any] = []
        overriding: list[Any] = []
        for entry in entries if isinstance(entries, list) else [entries]:
            if re.search("hydra/|@hydra", str(entry)):
                check_key("hydra")
            if isinstance(entry, str):
                plain += self._base(entry, group, Included(path, discarded, extended=True))
            elif isinstance(entry, dict):
                for key, choice in entry.items():
                    choice = self._choice(key, choice, path) if group == "experiment" else {key: choice}
                    (overriding if "override " in next(iter(choice)) else plain).append(choice)
            else:
                raise UserError(f"defaults: found {shown(entry)}. Expected entries like `- override /model: lenet5`.")
        lists = [choice for choice in choices_in(plain + overriding).values() if isinstance(choice, list)]
        self._included *= max(1, len(plain) - plain.count("_self_") + sum(map(len, lists)))
        if self._included > MAX_INCLUDED:
            raise UserError(f"defaults: the lists may multiply to more than the limit of {MAX_INCLUDED:,} files.")
        return [*plain, *(["_self_"] if plain and "_self_" not in plain else []), *overriding]

    def override(self, group: str, choice: Any, beside: Path) -> dict[str, Any]:
        """The entry that chooses an option, by its name or its path."""
        if not (isinstance(choice, list) or choice == "???" or "${" in str(choice)):  # Those are Hydra's to read.
            choice = "null" if choice is None else str(choice)
            option = find(group, choice, self._dir, beside)
            if group not in self.chosen and option == CONF / group / "auto.yaml":
                self.left_open.add(group)
            self.chosen.setdefault(group, "" if isinstance(option, str) or CONF in option.parents else str(option))
            choice = choice if choice in options(group, self._dir) else self.alias(self._in_group(group, option))
        return {f"override /{group}": choice}

    def alias(self, included: Included) -> str:
        """A name for a file that Hydra would not find by its own."""
        if len(self._aliases) == MAX_FILES:
            raise UserError(f"defaults: a file leads back to itself, or to more than the limit of {MAX_FILES} files.")
        self._aliases[name := f"_{len(self._aliases)}"] = included
        return name

    def _in_group(self, group: str, option: Option) -> Included:
        return Included(option, self.typed if group == "experiment" else frozenset())

    def _choice(self, key: str, choice: Any, path: Path) -> dict[str, Any]:
        group = key.removeprefix("override ").strip().removeprefix("/")
        if not group.isidentifier():  # Such as `optional db` or `db@backup`.
            return {key: choice}
        if group not in self.groups:
            raise UserError(f"defaults: `{group}` is not a group. {suggest(group, self.groups)}")
        if group == "launcher" or (group == "experiment" and path != self._main):
            check_key(group)
        (name,) = [None] if choice is None else self.override(group, choice, path.parent).values()
        return {f"/{group}" if path == self._main and "override " not in key else f"override /{group}": name}

    def _base(self, name: str, group: str, child: Included) -> list[str]:
        """The entry for a file that `child` extends: one beside it, or else an option of its group."""
        path = Path(child.option)
        if name.lstrip("/") == "config" and file_at(path.with_name("config")) in (None, path):
            return []  # The bundled one, which everything extends.
        in_hydras_words = re.search(r"^_self_$|^/|@|\$\{", name) or ("/" in name and name.split("/")[0] in self.groups)
        if in_hydras_words and not name.lower().endswith(SUFFIXES):
            return [name]
        candidates = file_at(path.parent / name), options(group, self._dir).get(name), options(group).get(name)
        others = (found for found in candidates if found and Path(found).resolve() != path.resolve())
        with located("defaults"):
            return [self.alias(replace(child, option=next(others, None) or find(group, name, self._dir, path.parent)))]


def choices_in(defaults: Any) -> dict[str, Any]:
    """The entries of a defaults list that choose an option."""
    entries = defaults if isinstance(defaults, list) else [defaults]
    return {key: choice for entry in entries if isinstance(entry, dict) for key, choice in entry.items()}
