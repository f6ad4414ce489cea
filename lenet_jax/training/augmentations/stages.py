"""What the bundled augmentations share: their random numbers, and the mark for the stage of each."""

from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

import jax
import numpy as np
from pydantic import Field

from lenet_jax.config.registry import Augmentation, Code, entry_of
from lenet_jax.config.spec import TRACED

Probability = Annotated[float, Field(ge=0, le=1), TRACED]
Stage = Literal["geometry", "pixels", "mixing", "one image"]


class Draws(NamedTuple):
    """One operation's random numbers, for each image of the batch."""

    first: jax.Array  # [batch, 1, 1], uniform from -1 to 1
    second: jax.Array
    keys: jax.Array  # uint32 [batch], for any more


def stage(name: Stage) -> Callable[[Code], Code]:
    """Marks a function as one that takes a whole batch, in this stage."""

    def mark(function: Code) -> Code:
        function.stage = name  # type: ignore[attr-defined]
        return function

    return mark


def stage_of(operation: Augmentation) -> Stage:
    return getattr(entry_of(operation).code, "stage", "one image")


def centred(size: int) -> np.ndarray:
    """Each pixel's distance from the centre, along an axis of this size."""
    return np.arange(size, dtype=np.float32) - (size - 1) / 2
