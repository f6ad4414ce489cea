"""Every config that an experiment and its overrides can stand for."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lenet_jax.config.compose.draft import Draft, NoSuchKeyError
from lenet_jax.config.compose.experiment import Experiment
from lenet_jax.config.compose.groups import LISTS, starting_draft
from lenet_jax.config.compose.options import GROUPS, find, options
from lenet_jax.config.compose.overrides import REMOVE, Override
from lenet_jax.config.run import Config
from lenet_jax.config.search import MAX_JOBS, Choices
from lenet_jax.errors import UserError

Point = dict[str, Any]
"""One value for each swept key."""


@dataclass(frozen=True)
class Grid:
    """`overrides` in order, some of them swept, and the draft to start from for each choice of the swept groups.

    It is plain data that refers to no file, so a search can store it and go on from it later.
    """

    overrides: tuple[Override, ...]
    starts: tuple[tuple[Point, Draft], ...]

    @classmethod
    def of(cls, experiment: Experiment, given: Sequence[Override]) -> "Grid":
        """Lay the command line's overrides over an experiment. Of two for one key, the later wins."""
        given = [_as_choice(override) for override in given]
        dropped = {override.key for override in given if _chooses(override)}
        own = [override for override in experiment.overrides if override.section not in dropped]
        overrides = _latest([*map(_as_choice, (*own, *experiment.sweep)), *given])
        # The experiment's values for a group that it sweeps itself go to those options that have them.
        for group in {override.key for override in overrides if _chooses(override)} - dropped:
            if isinstance(section := experiment.values.get(group), dict):
                dropped.add(group)
                kept = [Override(f"{group}.{key}", section[key], origin=str(experiment.path)) for key in section]
                overrides = _latest([*(override for override in kept if override.key != f"{group}.name"), *overrides])
        choosers = [override for override in overrides if _chooses(override)]
        starts = []
        for point in points(choosers):
            chosen = {}
            for override in choosers:
                beside = experiment.path.parent if override.origin else Path()
                chosen[override.key] = find(override.key, point.get(override.key, override.value), beside)
            starts.append((point, starting_draft(experiment, chosen, dropped)))
        return cls(tuple(overrides), tuple(starts))

    @property
    def swept(self) -> list[Override]:
        return [override for override in self.overrides if override.sweep]

    def config(self, point: Point) -> Config:
        """The config at one point, without any override whose key it lacks."""
        return self.draft(point)[0].config()

    def draft(self, point: Point) -> tuple[Draft, dict[str, UserError]]:
        """The draft at one point, and why each override that did not apply there did not."""
        draft = next(draft for choice, draft in self.starts if choice.items() <= point.items()).copy()
        misses: dict[str, UserError] = {}
        for override in self.overrides:
            if not _chooses(override):
                try:
                    draft.apply(replace(override, value=point[override.key]) if override.sweep else override)
                except NoSuchKeyError as error:
                    misses[override.key] = error
        return draft, misses


def distinct_configs(places: Iterable[tuple[Grid, Point]]) -> list[Config]:
    """The config at each point, once. An override applies to the jobs that have its key, and one of them must."""
    configs: dict[Config, None] = {}
    unused: dict[str, UserError] = {}
    used: set[str] = set()
    for grid, point in places:
        draft, misses = grid.draft(point)
        configs[draft.config()] = None
        unused = misses | unused
        used |= {override.key for override in grid.overrides} - misses.keys()
    for key, error in unused.items():
        if key not in used:
            raise error
    return list(configs)


def points(overrides: Iterable[Override]) -> Iterator[Point]:
    """Every combination of the swept values. As in Hydra, the last key changes fastest."""
    axes = {override.key: override.sweep.values for override in overrides if isinstance(override.sweep, Choices)}
    check_size(math.prod(map(len, axes.values())))
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def check_size(jobs: int) -> None:
    """Refuse a sweep that is too large to check and to hold."""
    if jobs > MAX_JOBS:
        raise UserError(
            f"the sweep has {jobs:,} jobs, past the limit of {MAX_JOBS:,}. "
            "Sweep fewer values, or draw some at random with `search.trials=100`."
        )


def _chooses(override: Override) -> bool:
    return override.key in GROUPS and not any(isinstance(value, dict) for value in override.values)


def _as_choice(override: Override) -> Override:
    """Read `optim.name=adam` as `optim=adam`: on its own it would give Adam another optimizer's values."""
    group = override.key.removesuffix(".name")
    if group == override.key or group not in GROUPS:
        return override
    is_label = group in LISTS and not all(str(value) in options(group) for value in override.values)
    return override if is_label else replace(override, key=group)


def _latest(overrides: Sequence[Override]) -> list[Override]:
    latest: dict[object, Override] = {}
    for place, override in enumerate(overrides):
        adds_up = override.value == REMOVE or isinstance(override.value, dict)
        if not adds_up:
            latest.pop(override.key, None)
        if override.value == REMOVE and override.key in latest and latest[override.key].sweep:
            del latest[override.key]  # `~key` takes a key out of an experiment's sweep.
        else:
            latest[place if adds_up else override.key] = override
    return list(latest.values())
