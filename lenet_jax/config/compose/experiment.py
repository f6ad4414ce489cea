"""What an experiment's file holds beside its config: short forms, a sweep, and figures to reach."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from lenet_jax.config.compose.options import GROUPS, LISTS, advice
from lenet_jax.config.compose.overrides import Override, parse_override
from lenet_jax.config.run import Config
from lenet_jax.config.search import MAX_JOBS, Choices
from lenet_jax.config.spec import Spec
from lenet_jax.config.validation import shown, validated
from lenet_jax.config.yaml_file import escaped
from lenet_jax.errors import UserError, suggest

Accuracy = Annotated[float, Field(ge=0, le=1)]

_EXTRAS = ("defaults", "hydra", "search", "published", "expected")
_SECTIONS = (*GROUPS, "train", "run", *_EXTRAS)


class Published(Spec):
    """The test accuracy that the experiment's source gives, and whether its own settings can give it."""

    accuracy: Accuracy
    reproducible: bool = True
    note: str = ""


class Expected(Spec):
    """The least mean test accuracy that `reproduce` accepts, and over how many seeds it takes the mean."""

    accuracy: Accuracy
    seeds: Annotated[int, Field(ge=1, le=MAX_JOBS)] = 5
    unstable: bool = False  # Whether the recipe itself sometimes diverges.


class Figures(Spec):
    """The keys of an experiment that describe its result."""

    published: Published | None = None
    expected: Expected | None = None


@dataclass
class Experiment:
    """Hydra merges `values`. `edits` are dotted keys that reach into a list, and `overrides` a sweep or a search."""

    values: dict[str, Any]
    edits: list[Override]
    overrides: list[Override]
    multirun: bool
    figures: Figures


def split_experiment(data: dict[str, Any], origin: str, config_dir: Path | None) -> Experiment:
    """Take from a file's data what Hydra is not to see."""
    # A section whose lines are all commented out is null.
    values = {key: value for key, value in data.items() if value is not None or key not in _SECTIONS}
    multirun, sweep = _sweep(values.pop("hydra", {}), origin, config_dir)
    search = [Override(key, value, origin=origin) for key, value in _dotted("search", values.pop("search", {})).items()]
    stated = {key: values.pop(key) for key in Figures.model_fields if key in values}
    figures = {key: value if isinstance(value, dict) else {"accuracy": value} for key, value in stated.items()}
    for key in (*values, *(override.key for override in sweep)):
        check_key(key)
    edits = []
    for key in [key for key in values if "." in key]:
        override, (section, _, name) = Override(key, values.pop(key), origin=origin), key.partition(".")
        if section == "search":
            search.append(override)
        elif "." not in name and section in _SECTIONS and isinstance(values.get(section, {}), dict):
            values[section] = {**values.get(section, {}), name: override.value}
        else:
            edits.append(override)
    return Experiment(values, edits, search + sweep, multirun, validated(Figures, figures))


def check_key(key: str) -> None:
    """Refuse a key that is not for an experiment to set."""
    section = re.split("[./]", key)[0]
    if section in ("hydra", "launcher", "experiment"):
        raise UserError(
            f"{key}: an experiment cannot set this. It says what to train; the command line says where, and which."
        )
    for group in (group for group, items in LISTS.items() if items == section):
        raise UserError(f"{key}: belongs under `{group}:`. To use this file as it is, write `{group}=FILE`.")
    if section not in (*Config.model_fields, "search") and (hint := suggest(section, _EXTRAS)).startswith("Did"):
        raise UserError(f"{key}: unknown key. {hint}")


def named_option(group: str, section: dict[str, Any], path: Path, known: Collection[str], has_base: bool) -> str | None:
    """The option that a section's `name` says it starts from. A list without a name gets its file's."""
    name = section.get("name")
    if isinstance(name, str) and name in known:
        return name
    if LISTS.get(group) in section:
        section["name"] = escaped(path.stem) if name is None else name
    elif name is not None and not (group in LISTS and has_base):
        raise UserError(f"{group}.name: unknown option {shown(name)}. {advice(group, name, known)}")
    return None


def _dotted(name: str, section: Any) -> dict[str, Any]:
    if not isinstance(section, dict):
        raise UserError(f"{name}: found {shown(section)}. Expected a section of `key: value` lines.")
    return {f"{name}.{key}": value for key, value in section.items()}


def _sweep(hydra: Any, origin: str, config_dir: Path | None) -> tuple[bool, list[Override]]:
    """Read the only `hydra` keys that a file may hold. Others could run code or overwrite files."""
    settings = _dotted("hydra", hydra)
    settings |= _dotted("hydra.sweeper", settings.pop("hydra.sweeper", {}))
    mode, params = "hydra.mode", "hydra.sweeper.params"
    for key in settings.keys() - {mode, params}:
        raise UserError(f"{key}: an experiment may set only `{mode}` and `{params}`. Remove this key.")
    sweep = []
    for name, value in _dotted(params, settings.get(params, {})).items():
        key = name.removeprefix(f"{params}.")
        if isinstance(value, dict) or value == []:
            raise UserError(f"{name}: found {shown(value)}. Expected a line like `optim.lr: 0.01,0.1`.")
        if isinstance(value, str):
            sweep.append(parse_override(f"{key}={value}", config_dir, origin))
        else:
            choices = Choices(values=tuple(value)) if isinstance(value, list) else None
            sweep.append(Override(key.lstrip("+"), None if choices else value, choices, origin))
    return is_multirun(settings.get(mode, "RUN")) or bool(sweep), sweep


def is_multirun(mode: Any) -> bool:
    """Read the value of `hydra.mode`."""
    if str(mode).upper() not in ("RUN", "MULTIRUN"):
        raise UserError(f"hydra.mode: found {shown(mode)}. Expected `RUN` or `MULTIRUN`.")
    return str(mode).upper() == "MULTIRUN"
