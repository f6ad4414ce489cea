"""An experiment's file: a choice of groups, values to lay over them, and perhaps a sweep and figures to reach."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from lenet_jax.config.compose.options import GROUPS, find
from lenet_jax.config.compose.overrides import Override, parse_override
from lenet_jax.config.run import Config
from lenet_jax.config.search import MAX_JOBS, Choices
from lenet_jax.config.spec import Spec
from lenet_jax.config.validation import shown, validated
from lenet_jax.config.yaml_file import read_yaml
from lenet_jax.errors import UserError, located, suggest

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


@dataclass(frozen=True)
class Experiment:
    """`values` are laid over the groups that `choices` names; `overrides` come from dotted keys, and then `sweep`."""

    path: Path = Path()
    choices: dict[str, Path] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    overrides: tuple[Override, ...] = ()
    sweep: tuple[Override, ...] = ()
    multirun: bool = False
    figures: Figures | None = None


def read_experiment(choice: Any) -> Experiment:
    """The experiment with this bundled name or path."""
    path = find("experiment", choice)
    # A section whose lines are all commented out is null.
    data = {key: value for key, value in read_yaml(path).items() if value is not None or key not in _SECTIONS}
    with located(path):
        choices = _choices(data.pop("defaults", []), path)
        multirun, sweep = _sweep(data.pop("hydra", {}))
        stated = {key: data.pop(key) for key in Figures.model_fields if key in data}
        figures = {key: value if isinstance(value, dict) else {"accuracy": value} for key, value in stated.items()}
        dotted = _as_overrides("search", data.pop("search", {}))
        dotted += [Override(key, data.pop(key)) for key in list(data) if "." in key]
        for group in GROUPS:
            if isinstance(data.get(group), str):
                choices[group] = find(group, data.pop(group), path.parent)
        for key in (*choices, *data, *(override.key for override in (*dotted, *sweep))):
            _check_key(key)
        return Experiment(
            path,
            choices,
            data,
            tuple(replace(override, origin=str(path)) for override in dotted),
            tuple(replace(override, origin=str(path)) for override in sweep),
            multirun,
            validated(Figures, figures) if figures else None,
        )


def _as_overrides(name: str, section: Any) -> list[Override]:
    if not isinstance(section, dict):
        raise UserError(f"{name}: found {shown(section)}. Expected a section of `key: value` lines.")
    return [Override(f"{name}.{key}", value) for key, value in section.items()]


def _check_key(key: str) -> None:
    section = re.split("[./]", key)[0]
    if section in ("hydra", "launcher", "experiment"):
        raise UserError(
            f"{key}: an experiment cannot set this. It says what to train; the command line says where, and which."
        )
    if section in ("layers", "operations"):
        group = "model" if section == "layers" else "augment"
        raise UserError(f"{key}: belongs under `{group}:`. To use this file as it is, write `{group}=FILE`.")
    if section not in (*Config.model_fields, "search") and (hint := suggest(section, _EXTRAS)).startswith("Did"):
        raise UserError(f"{key}: unknown key. {hint}")


def _choices(defaults: Any, path: Path) -> dict[str, Path]:
    choices = {}
    for entry in defaults if isinstance(defaults, list) else [defaults]:
        if entry == "_self_":
            continue
        if not isinstance(entry, dict):
            raise UserError(f"defaults: found {shown(entry)}. Expected entries like `- override /model: lenet5`.")
        for key, choice in entry.items():
            group = key.removeprefix("override ").strip().removeprefix("/")
            if group not in GROUPS:
                raise UserError(f"defaults: `{group}` is not a group. {suggest(group, GROUPS)}")
            choices[group] = find(group, choice, path.parent)
    return choices


def _sweep(hydra: Any) -> tuple[bool, list[Override]]:
    """Read the only `hydra` keys that a file may hold. Others could run code or overwrite files."""
    settings = {override.key: override.value for override in _as_overrides("hydra", hydra)}
    settings |= {o.key: o.value for o in _as_overrides("hydra.sweeper", settings.pop("hydra.sweeper", {}))}
    allowed = ("hydra.mode", "hydra.sweeper.params")
    for key in settings.keys() - allowed:
        raise UserError(f"{key}: an experiment may set only `{allowed[0]}` and `{allowed[1]}`. Remove this key.")
    sweep = []
    for override in _as_overrides(allowed[1], settings.get(allowed[1], {})):
        key, value = override.key.removeprefix(f"{allowed[1]}."), override.value
        if isinstance(value, dict) or value == []:
            raise UserError(f"{override.key}: found {shown(value)}. Expected a line like `optim.lr: 0.01,0.1`.")
        if isinstance(value, str):
            sweep.append(parse_override(f"{key}={value}"))
        else:
            choices = Choices(values=tuple(value)) if isinstance(value, list) else None
            sweep.append(Override(key.lstrip("+"), None if choices else value, choices))
    return is_multirun(settings.get(allowed[0], "RUN")) or bool(sweep), sweep


def is_multirun(mode: Any) -> bool:
    """Read the value of `hydra.mode`."""
    if str(mode).upper() not in ("RUN", "MULTIRUN"):
        raise UserError(f"hydra.mode: found {shown(mode)}. Expected `RUN` or `MULTIRUN`.")
    return str(mode).upper() == "MULTIRUN"
