"""The `search` section, and the ranges that a search draws from."""

from typing import Annotated, Any, Literal

from pydantic import Field

from lenet_jax.config.spec import Spec

MAX_JOBS = 10_000


class SearchSpec(Spec):
    """How trials are chosen, and how many. `population` of them are asked for at once, and train together."""

    method: Literal["random", "bayesian"] = "random"
    trials: Annotated[int, Field(ge=1, le=MAX_JOBS)] = 24
    population: Annotated[int, Field(ge=1, le=MAX_JOBS)] = 8
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    prune: bool = False


class Interval(Spec):
    """Every number from `low` to `high`, or every whole one. With `log`, each factor of ten is equally likely."""

    low: float
    high: float
    log: bool
    whole: bool


class Choices(Spec):
    """Listed values. Those of a `range` are `ordered`, so that a result says something about its neighbours."""

    values: Annotated[tuple[Any, ...], Field(min_length=1)]
    ordered: bool = False
