"""The groups and their options: bundled files, those of a `--config-dir`, and registered code. No Hydra."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lenet_jax.config import registry
from lenet_jax.config.data import FORMATS
from lenet_jax.errors import UserError, suggest
from lenet_jax.files import expanded

GROUPS = ("model", "data", "optim", "schedule", "augment", "launcher")
LISTS = {"model": "layers", "augment": "operations"}
"""The groups whose options are lists that a user may write. Their `name` is then only a label."""
REGISTERED = {"model": registry.model, "optim": registry.optimizer}
SUFFIXES = (".yaml", ".yml")

# A wheel holds both folders inside the package; a checkout holds them beside it.
_PACKAGE = Path(__file__).parents[2]
_ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent
CONF = _ROOT / "conf"
BUNDLED_CONFIG = CONF / "config.yaml"

Option = Path | str
"""A YAML file, or the name of registered code that has none."""

exists = os.path.exists  # Unlike pathlib's, this is false for text that no path could hold.


def groups(config_dir: Path | None) -> list[str]:
    """Our groups, then the user's other folders of YAML files, then `experiment`."""
    own = {path.parent.name for path in config_dir.glob("[!.]*/*.yaml")} if config_dir else set()
    return [*GROUPS, *sorted(filter(str.isidentifier, own - {*GROUPS, "experiment", "hydra"})), "experiment"]


def options(group: str, config_dir: Path | None = None) -> dict[str, Option]:
    """A group's files and plug-ins by name. The user's file wins over a bundled one."""
    registered = REGISTERED[group].plugins if group in REGISTERED else FORMATS if group == "data" else ()
    found: dict[str, Option] = {name: name for name in registered}
    for folder in (_ROOT / "experiments" if group == "experiment" else CONF / group, config_dir and config_dir / group):
        if folder:
            found |= {path.stem: path for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() in SUFFIXES}
    return found


def registered_values(group: str, name: str) -> dict[str, Any]:
    """What the YAML file of registered code would hold."""
    return {"name": name, "path": None} if group == "data" else REGISTERED[group].defaults(name)


def find(group: str, choice: str, config_dir: Path | None = None, beside: Path = Path()) -> Option:
    """What `group=choice` stands for: an option by its name, or a file by its path."""
    named, path = options(group, config_dir), beside / expanded(choice)
    if found := named.get(choice) or file_at(path) or (config_dir and file_at(config_dir / group / choice)):
        return found
    if path.suffix.lower() in SUFFIXES and choice.rpartition(".")[0] not in named:
        raise UserError(f"{group}: there is no file {path.absolute()}. Check the path.")
    if group == "data" and exists(path):
        raise UserError(f"data: `{choice}` is a folder. To train on its images, write `data=folder data.path=...`.")
    raise UserError(f"{group}: `{choice}` is neither an option nor a YAML file. {advice(group, choice, named)}")


def main_config(name: str | None, config_dir: Path | None) -> Path | None:
    """The user's file that `--config-name` names, or else the `config.yaml` of their `--config-dir`."""
    found = file_at((config_dir or Path()) / (name or "config")) if name or config_dir else None
    if name and not found and name.removesuffix(".yaml") != "config":
        hint = suggest(name, options("", config_dir)) if config_dir else "Give its folder with `--config-dir`."
        raise UserError(f"--config-name: there is no file `{name}`. {hint}")
    return None if found and found.samefile(BUNDLED_CONFIG) else found


def advice(group: str, unknown: object, names: Iterable[str]) -> str:
    """What to do about a name that is no option."""
    return suggest(unknown, names) + " Your own code needs `--plugin FILE.py`." * (group in REGISTERED)


def file_at(path: Path) -> Path | None:
    """The file at a path that may lack its `.yaml`."""
    candidates = (path, *(Path(f"{path}{suffix}") for suffix in SUFFIXES))
    return next((candidate for candidate in candidates if exists(candidate) and not candidate.is_dir()), None)
