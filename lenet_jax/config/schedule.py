"""The `schedule` group. Its default values are in `conf/`."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, field_validator

from lenet_jax.config.spec import TRACED, Fraction, Spec


class Constant(Spec):
    """The full rate throughout."""

    name: Literal["constant"]


class Decay(Spec):
    """A rise over the share `warmup` of the run, then a fall to the factor `final`."""

    name: Literal["cosine", "linear", "one_cycle"]
    warmup: Annotated[Fraction, TRACED]
    final: Annotated[NonNegativeFloat, TRACED]


class Steps(Spec):
    """Pairs of [from, factor]. `from` is a 0-based step, or a share of the run. Factors do not compound."""

    name: Literal["steps"]
    factors: Annotated[tuple[tuple[NonNegativeInt | Fraction, NonNegativeFloat], ...], Field(min_length=1)]

    @field_validator("factors")
    @classmethod
    def _in_order(cls, factors: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
        # A step and a share cannot be compared until the run's length is known, except that both start at 0.
        latest: dict[type, float] = {}
        for start, _ in factors:
            if start <= latest.get(type(start), -1) or (latest and start == 0):
                raise ValueError(f"the pair from {start} would undo the one before it. List them in rising order.")
            latest[type(start)] = start
        return factors


Schedule = Annotated[Constant | Decay | Steps, Field(discriminator="name")]
