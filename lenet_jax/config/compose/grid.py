"""Every config that an experiment and its overrides can stand for."""

import copy
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lenet_jax.config.compose.composition import Composition
from lenet_jax.config.compose.interpolation import as_written
from lenet_jax.config.compose.options import GROUPS, LISTS, groups, options
from lenet_jax.config.compose.overrides import PATH_KEYS, REMOVE, Override
from lenet_jax.config.compose.raw import NoSuchKeyError, RawConfig
from lenet_jax.config.run import Config
from lenet_jax.config.search import MAX_JOBS, Choices
from lenet_jax.errors import UserError

_INDEX = r"(?<=\.)-?\d{1,9}\b"
_START_KEYS = (*PATH_KEYS, "model.finetune", "model.weights")  # Those that the starting point depends on.

Point = dict[str, Any]
"""One value for each swept key."""

StartingPoint = Callable[[dict[str, Any], set[str]], dict[str, dict[str, Any]]]
"""From an unchecked config, and the keys and groups that the user set, to sections that replace the defaults."""


@dataclass(frozen=True)
class Grid:
    """`overrides` in order, some of them swept, and the config to start from for each choice of groups and paths.

    It is plain data that refers to no file, so a search can store it and go on from it later.
    """

    overrides: tuple[Override, ...]
    starts: tuple[tuple[Point, RawConfig], ...]

    @property
    def swept(self) -> list[Override]:
        return [override for override in self.overrides if override.sweep]

    def config(self, point: Point) -> Config:
        """The config at one point, without any override whose key it lacks."""
        return self.raw(point)[0].checked()

    def raw(self, point: Point) -> tuple[RawConfig, dict[str, UserError]]:
        """The raw config at one point, and why each override that did not apply there did not."""
        choice, start = next(start for start in self.starts if start[0].items() <= point.items())
        values = [o for o in _at(point, self.overrides) if o.key in _START_KEYS or o.key not in choice]
        return _under(start, values)


def make_grid(
    overrides: Sequence[Override],
    compose: Callable[[list[Override]], Composition],
    starting_point: StartingPoint | None,
) -> Grid:
    """Compose once for each choice of groups. Of two overrides for one key, the later wins."""
    overrides = _renumbered(_latest(overrides))
    values = [override for override in overrides if not override.chooses]
    choosers = [override for override in overrides if override.chooses]
    starts, misses = [], []
    for point in points([*choosers, *(override for override in values if override.key in _START_KEYS)]):
        composition = compose(_at(point, choosers))
        start = copy.deepcopy(composition.raw)
        for _ in range(2 if starting_point else 0):  # A key such as `model.finetune` may exist only the second time.
            unchecked, unknown = _under(start, [*composition.edits, *_at(point, values)])
            explicit = {*unchecked.origins, *(override.key for override in (*composition.edits, *values))}
            start.start_from(as_written(starting_point(unchecked.resolved(), explicit)))  # type: ignore[misc]
            if not unknown:
                break
        start, missed = _under(start, composition.edits)
        starts.append((point, start))
        misses.append((composition.edits, missed))
    _refuse_unused(misses)
    return Grid(tuple(override for override in overrides if override.sweep or not override.chooses), tuple(starts))


def distinct_configs(places: Iterable[tuple[Grid, Point]]) -> list[Config]:
    """The config at each point, once."""
    configs: dict[Config, None] = {}
    misses = []
    for grid, point in places:
        raw, missed = grid.raw(point)
        configs[raw.checked()] = None
        misses.append((grid.overrides, missed))
    _refuse_unused(misses)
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


def mark_choice(override: Override, config_dir: Path | None) -> Override:
    """Mark an override that chooses an option. `optim.name=adam` does: alone, it would keep another's values."""
    group = override.key.removesuffix(".name")
    if group == override.key:
        chooses = group in groups(config_dir) and not any(isinstance(value, dict) for value in override.values)
    elif group in LISTS:
        chooses = all(str(value) in options(group, config_dir) for value in override.values)
    else:
        chooses = group in GROUPS and override.value != REMOVE
    return replace(override, key=group, chooses=True) if chooses else override


def _at(point: Point, overrides: Iterable[Override]) -> list[Override]:
    """The overrides that have one value at this point."""
    return [replace(o, value=point[o.key]) if o.sweep else o for o in overrides if not o.sweep or o.key in point]


def _under(start: RawConfig, overrides: Iterable[Override]) -> tuple[RawConfig, dict[str, UserError]]:
    raw = copy.deepcopy(start)
    misses: dict[str, UserError] = {}
    for override in overrides:
        try:
            raw.apply(override)
        except NoSuchKeyError as error:
            misses[override.key] = error
    return raw, misses


def _refuse_unused(jobs: Sequence[tuple[Sequence[Override], dict[str, UserError]]]) -> None:
    """An override applies to the jobs that have its key, and one of them must."""
    used = {override.key for overrides, misses in jobs for override in overrides if override.key not in misses}
    for error in (error for _, misses in jobs for key, error in misses.items() if key not in used):
        raise error


def _latest(overrides: Sequence[Override]) -> list[Override]:
    latest: dict[object, Override] = {}
    for place, override in enumerate(overrides):
        adds_up = isinstance(override.value, dict)  # A mapping to merge, or a removal.
        if not adds_up:
            latest.pop(override.key, None)
        if override.value == REMOVE and override.key in latest and latest[override.key].sweep:
            del latest[override.key]  # `~key` takes a key out of an experiment's sweep.
        else:
            latest[place if adds_up else override.key] = override
    return list(latest.values())


def _renumbered(overrides: Sequence[Override]) -> list[Override]:
    """Let removals count a list's items as they were before any was removed."""
    removed: list[str] = []

    def shifted(index: re.Match[str]) -> str:
        items, place = index.string[: index.start() - 1], int(index[0])
        gone = [int(last) for key in removed for parent, _, last in [key.rpartition(".")] if parent == items]
        return str(place - sum(0 <= other < place for other in gone) + sum(place < other < 0 for other in gone))

    result = []
    for override in overrides:
        if override.value != REMOVE or not re.search(rf"{_INDEX}$", override.key):
            removed = [key for key in removed if not key.startswith(f"{override.key}.")]
            result.append(override)
        elif override.key not in removed:
            result.append(replace(override, key=re.sub(_INDEX, shifted, override.key)))
            removed.append(override.key)
    return result
