"""From a command line to what it asks for, with every job checked."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from lenet_jax.config.compose.controls import Controls, steers
from lenet_jax.config.compose.experiment import Expected, Experiment, Published, is_multirun, read_experiment
from lenet_jax.config.compose.grid import Grid, check_size, distinct_configs, points
from lenet_jax.config.compose.options import expanded
from lenet_jax.config.compose.overrides import FOLDER_KEYS, Override, parse_override
from lenet_jax.config.compose.references import interpolated
from lenet_jax.config.compose.search import Search
from lenet_jax.config.launcher import Launcher, Local
from lenet_jax.config.run import Config
from lenet_jax.config.search import Choices, Interval
from lenet_jax.errors import UserError, located, suggest

_HYDRA_KEYS = (*FOLDER_KEYS, "hydra.mode")


@dataclass(frozen=True)
class Request:
    """What to train, and where. The `jobs` of a search are not its trials, but the extremes of its ranges."""

    jobs: tuple[Config, ...]
    sweep: bool = False
    folder: Path | None = None
    print_config: bool = False
    search: Search | None = None
    launcher: Launcher = field(default_factory=Local)
    published: Published | None = None
    expected: Expected | None = None
    arguments: tuple[str, ...] = ()


def compose(arguments: Sequence[str]) -> Request:
    """Read `key=value` words and flags. Any mistake in any job raises a `UserError`."""
    words, multirun, print_config = _without_flags(arguments)
    given = [parse_override(word) for word in words]
    for_hydra, given = _split(given, lambda override: override.section.partition("/")[0] == "hydra")
    named, given = _split(given, lambda override: override.key == "experiment")
    hydra = _hydra_settings(for_hydra)
    multirun = multirun or is_multirun(hydra.get("hydra.mode", "RUN"))
    experiments = [read_experiment(choice) for choice in named[-1].values] if named else [Experiment()]

    steering, given = _split(given, steers)
    grids = []
    for experiment in experiments:
        own_steering, own = _split(experiment.overrides, steers)
        steering = own_steering + steering
        grids.append(Grid.of(replace(experiment, overrides=tuple(own)), given))
    controls = Controls().changed(steering)

    search = None
    has_interval = any(isinstance(override.sweep, Interval) for grid in grids for override in grid.swept)
    if has_interval or any(override.section == "search" for override in steering):
        if len(grids) > 1:
            raise UserError("experiment: a search runs on one experiment. Name one.")
        search = Search.over(controls.search, grids[0])
    sweep = multirun or search is not None or any(experiment.multirun for experiment in experiments)
    if not sweep:
        _refuse_sweeps(named + given)
    jobs = search.extremes() if search else _jobs(grids)
    figures = experiments[0].figures if len(experiments) == 1 else None
    return Request(
        jobs=tuple(jobs),
        sweep=sweep,
        folder=_folder(hydra, sweep, jobs),
        print_config=print_config,
        search=search,
        launcher=controls.launcher,
        published=figures.published if figures else None,
        expected=figures.expected if figures else None,
        arguments=tuple(arguments),
    )


def _split(overrides: Sequence[Override], test: Callable[[Override], bool]) -> tuple[list[Override], list[Override]]:
    return list(filter(test, overrides)), list(itertools.filterfalse(test, overrides))


def _jobs(grids: Sequence[Grid]) -> list[Config]:
    places = [(grid, point) for grid in grids for point in points(grid.overrides)]
    check_size(len(places))
    return distinct_configs(places)


def _without_flags(arguments: Sequence[str]) -> tuple[list[str], bool, bool]:
    words, multirun, print_config = [], False, False
    remaining = iter(arguments)
    for word in remaining:
        flag, _, value = word.partition("=")
        if word in ("--multirun", "-m"):
            multirun = True
        elif flag in ("--cfg", "-c"):
            if (value or next(remaining, "")) != "job":
                raise UserError(f"{flag}: write `--cfg job` to print the config. It is all that there is to print.")
            print_config = True
        elif flag in ("--config-name", "--config-dir", "--config-path", "--config", "-cn", "-cd", "-cp"):
            raise UserError(f"{flag}: to run a file of your own, write `experiment=path/to/file.yaml`.")
        elif word.startswith("-") and word != "--resolve":  # A printed config is always resolved.
            advice = suggest(flag, ["--multirun", "--cfg", "--help"])
            raise UserError(f"{flag}: unknown flag. {advice} Settings take no dashes: `train.epochs=5`.")
        elif word != "--resolve":
            words.append(word)
    return words, multirun, print_config


def _hydra_settings(overrides: Sequence[Override]) -> dict[str, Any]:
    for override in overrides:
        if override.key.startswith(("hydra/launcher", "hydra.launcher")):
            raise UserError(f"{override.key}: to train on a cluster, write `launcher=slurm`.")
        if override.key.startswith(("hydra/sweeper", "hydra.sweeper")):
            raise UserError(f"{override.key}: to search, write `search.method=bayesian search.trials=32`.")
        if override.key not in _HYDRA_KEYS:
            raise UserError(f"{override.key}: has no effect here. {suggest(override.key, _HYDRA_KEYS)}")
        if not isinstance(override.value, str):
            raise UserError(f"{override.key}: takes one value, as text.")
    return {override.key: override.value for override in overrides}


def _refuse_sweeps(overrides: Sequence[Override]) -> None:
    for override in overrides:
        if isinstance(override.sweep, Choices):
            raise UserError(
                f"{override.key}: found several values. To train each, add `--multirun`. "
                "Otherwise, write a list as `[1,2]`, a decimal with a point, and text with a comma in inner quotes."
            )


def _folder(hydra: dict[str, Any], sweep: bool, jobs: Sequence[Config]) -> Path | None:
    key, other = FOLDER_KEYS[::-1] if sweep else FOLDER_KEYS
    if key not in hydra:
        if other in hydra:
            raise UserError(f"{other}: has no effect on {'a sweep' if sweep else 'a single run'}. Write `{key}`.")
        return None
    now = datetime.now()
    text = re.sub(r"\$\{now:([^{}]*)\}", lambda match: now.strftime(match[1]), hydra[key])
    with located(key):
        names = {str(interpolated(text, job.model_dump(mode="json"), {})) for job in jobs} if "${" in text else {text}
        if len(names) > 1:
            raise UserError("names a key that varies, but all jobs share this folder. Each gets a number inside it.")
    return expanded(names.pop())
