"""What batch norm and dropout need to know when a step's batch is split between devices or into pieces."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import flax.linen as nn
import jax

from lenet_jax import noise


class Training(NamedTuple):
    """The part of a training batch that one call of a model gets."""

    keys: jax.Array  # uint32 [batch]: one for each image
    images: int  # How many the whole batch has, on all devices.
    present: jax.Array | None = None  # bool [batch]: false for rows that only fill up a device's share
    axis: str | None = None  # The mesh axis over which the batch is sharded.


class _Step(NamedTuple):
    training: Training
    numbers: dict[str, int]  # Of the layers, by name.
    draws: Counter[str]


STREAM = "lenet_jax"
"""A stream of random keys that only marks where the step's own keys serve. `nn.scan` and `nn.vmap` drop it."""

_step: ContextVar[_Step | None] = ContextVar("step", default=None)


@contextmanager
def in_step(training: Training, layers: Sequence[str]) -> Iterator[None]:
    """Tell the layers that are traced meanwhile about their batch."""
    token = _step.set(_Step(training, {name: number for number, name in enumerate(layers)}, Counter()))
    try:
        yield
    finally:
        _step.reset(token)


def current_batch() -> Training | None:
    """None outside our training step, as in a user's own script."""
    step = _step.get()
    return step.training if step else None


def image_keys(module: nn.Module, x: jax.Array) -> jax.Array | None:
    """A new random key for each image of `x`, which is the same however the batch is split. None if there is none."""
    step = _step.get()
    if step is None or not module.has_rng(STREAM) or x.shape[:1] != step.training.keys.shape:
        return None
    name = ".".join(module.path)
    keys = noise.fold(step.training.keys, step.numbers.get(name, zlib.crc32(name.encode())))
    step.draws[name] += 1
    return keys if step.draws[name] == 1 else noise.fold(keys, step.draws[name])
