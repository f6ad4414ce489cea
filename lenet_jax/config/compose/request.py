"""From a command line to what it asks for, with every job checked."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from lenet_jax.config.compose.composition import Composition
from lenet_jax.config.compose.controls import Controls, steers
from lenet_jax.config.compose.experiment import Expected, Published, is_multirun
from lenet_jax.config.compose.flags import CommandLine, read_flags
from lenet_jax.config.compose.grid import (
    Grid,
    StartingPoint,
    check_size,
    distinct_configs,
    make_grid,
    mark_choice,
    points,
)
from lenet_jax.config.compose.interpolation import as_written, interpolated
from lenet_jax.config.compose.options import main_config
from lenet_jax.config.compose.overrides import FOLDER_KEYS, Override, parse_override
from lenet_jax.config.compose.search import Search
from lenet_jax.config.launcher import Launcher, Local
from lenet_jax.config.run import Config
from lenet_jax.config.search import Choices, Interval
from lenet_jax.errors import UserError, suggest
from lenet_jax.files import expanded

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


def compose(arguments: Sequence[str], starting_point: StartingPoint | None = None) -> Request:
    """Read `key=value` words and flags. Any mistake in any job raises a `UserError`."""
    line = read_flags(arguments)
    given = [parse_override(word, line.config_dir) for word in line.words]
    for_hydra, given = _split(given, lambda override: override.section.partition("/")[0] == "hydra")
    named, given = _split(given, lambda override: override.key == "experiment")
    steering, given = _split(given, steers)
    hydra = _hydra_settings(for_hydra)
    if len({repr(override) for override in named}) > 1:
        raise UserError(
            "experiment: is given twice. To build on another, start your file with `defaults: [OTHER, _self_]`. "
            "To train each, write `--multirun experiment=a,b`."
        )
    grids, firsts = [], []
    for chosen in [[Override("experiment", name)] for name in named[0].values] if named else [[]]:
        grid, first = _grid(line, chosen, given, starting_point)
        steering = list(filter(steers, first.overrides)) + steering
        grids.append(grid)
        firsts.append(first)
    controls = Controls().changed(steering, line.config_dir)

    search = None
    has_interval = any(isinstance(override.sweep, Interval) for grid in grids for override in grid.swept)
    if has_interval or any(override.section == "search" for override in steering):
        if len(grids) > 1:
            raise UserError("experiment: a search runs on one experiment. Name one.")
        search = Search.over(controls.search, grids[0])
    multirun = is_multirun(hydra.get("hydra.mode", "RUN")) or line.multirun or any(first.multirun for first in firsts)
    sweep = multirun or search is not None
    if not sweep:
        _refuse_sweeps(named + given)
    jobs = search.extremes() if search else _jobs(grids)
    figures = firsts[0].figures if len(firsts) == 1 else None
    return Request(
        jobs=tuple(jobs),
        sweep=sweep,
        folder=_folder(hydra, sweep, jobs),
        print_config=line.print_config,
        search=search,
        launcher=controls.launcher,
        published=figures.published if figures else None,
        expected=figures.expected if figures else None,
        arguments=tuple(arguments),
    )


def _grid(
    line: CommandLine, experiment: list[Override], given: list[Override], starting_point: StartingPoint | None
) -> tuple[Grid, Composition]:
    """The grid of one experiment or of none, and its first composition, which says what else is swept."""
    main = main_config(line.config_name, line.config_dir)
    made: dict[str, Composition] = {}

    def composed(choices: list[Override]) -> Composition:
        key = repr({choice.key: choice.value for choice in choices})
        if key not in made:
            made[key] = Composition([*choices, *experiment], line.config_dir, main)
        return made[key]

    given = [mark_choice(override, line.config_dir) for override in given]
    first = composed(list({o.key: replace(o, value=o.values[0]) for o in given if o.chooses}.values()))
    own = [mark_choice(override, line.config_dir) for override in first.overrides if not steers(override)]
    return make_grid([*own, *given], composed, starting_point), first


def _split(overrides: Sequence[Override], test: Callable[[Override], bool]) -> tuple[list[Override], list[Override]]:
    return list(filter(test, overrides)), list(itertools.filterfalse(test, overrides))


def _jobs(grids: Sequence[Grid]) -> list[Config]:
    places = [(grid, point) for grid in grids for point in points(grid.overrides)]
    check_size(len(places))
    return distinct_configs(places)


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
    contexts = ({**as_written(job.model_dump(mode="json")), key: text} for job in jobs)
    names = {str(interpolated(context)[key]) for context in contexts} if "${" in text else {text}
    if len(names) > 1:
        raise UserError(
            f"{key}: names a key that varies, but all jobs share this folder. Each gets a number inside it."
        )
    return expanded(names.pop())
