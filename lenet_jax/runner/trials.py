"""Choosing a search's next points: at random, or with Optuna's tree-structured Parzen estimator."""

import json
import math
import random
import warnings
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

from lenet_jax.config.compose.grid import Point
from lenet_jax.config.compose.search import Search
from lenet_jax.config.search import Choices, Interval
from lenet_jax.errors import import_extra

DRAWS_FOR_A_NEW_POINT = 2_000
FEWEST_RANDOM_TRIALS = 5


def random_points(search: Search, number: int) -> Iterator[Point]:
    """Candidates for one trial. They depend on the seed and the trial's number alone."""
    generator = random.Random(f"{search.settings.seed}/{number}")
    for _ in range(DRAWS_FOR_A_NEW_POINT):
        yield {key: _drawn(values, generator) for key, values in search.space.items()}


def _drawn(values: Choices | Interval, generator: random.Random) -> Any:
    if isinstance(values, Choices):
        return generator.choice(values.values)
    margin = 0.5 * values.whole  # So that rounding gives both ends their full share.
    low, high = values.low - margin, values.high + margin
    drawn = math.exp(generator.uniform(math.log(low), math.log(high))) if values.log else generator.uniform(low, high)
    return _rounded(values, drawn)


def _rounded(interval: Interval, number: float) -> float:
    """Keep only the digits that matter within the interval, so that tables and commands stay readable."""
    if interval.whole:
        return int(min(max(round(number), interval.low), interval.high))
    narrowness = max(abs(interval.low), abs(interval.high)) / (interval.high - interval.low)
    digits = 3 + max(0, round(math.log10(narrowness)))
    return min(max(float(f"{number:.{digits}g}"), interval.low), interval.high)


def import_optuna() -> ModuleType:
    return import_extra("optuna", "search", "`search.method=bayesian`")


def promising_points(search: Search, scores: Sequence[float | None], count: int) -> list[Point]:
    """Tell a fresh study the score of each point so far, where it has one, and ask it for `count` more."""
    optuna, space = import_optuna(), search.space
    distributions = {key: _distribution(optuna, values) for key, values in space.items()}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            sampler = optuna.samplers.TPESampler(
                seed=random.Random(f"{search.settings.seed}/{len(search.points)}").getrandbits(32),
                n_startup_trials=FEWEST_RANDOM_TRIALS,
                multivariate=True,
                constant_liar=True,  # Keeps the members of one population from all landing on the same spot.
            )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.add_trials(
            optuna.trial.create_trial(params=_coordinates(space, point), distributions=distributions, value=score)
            for point, score in zip(search.points, scores, strict=True)
            if score is not None
        )
        asked = [study.ask(distributions).params for _ in range(count)]
    finally:
        optuna.logging.set_verbosity(verbosity)
    return [{key: _value(values, params[key]) for key, values in space.items()} for params in asked]


def _distribution(optuna: ModuleType, values: Choices | Interval) -> Any:
    """Optuna takes only plain numbers and text, so it sees a choice as its place in the list."""
    kinds = optuna.distributions
    if isinstance(values, Choices):
        count = len(values.values)
        return kinds.IntDistribution(0, count - 1) if values.ordered else kinds.CategoricalDistribution(range(count))
    return (kinds.IntDistribution if values.whole else kinds.FloatDistribution)(values.low, values.high, log=values.log)


def _coordinates(space: Mapping[str, Choices | Interval], point: Point) -> dict[str, Any]:
    # Compared as JSON, in which a stored point has lost the difference between a list and a tuple.
    return {
        key: list(map(json.dumps, values.values)).index(json.dumps(point[key]))
        if isinstance(values, Choices)
        else point[key]
        for key, values in space.items()
    }


def _value(values: Choices | Interval, coordinate: Any) -> Any:
    return values.values[coordinate] if isinstance(values, Choices) else _rounded(values, coordinate)
