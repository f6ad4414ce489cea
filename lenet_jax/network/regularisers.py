"""The two layers that behave differently in training: batch norm and dropout."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from lenet_jax.network import noise
from lenet_jax.network.fusion import barrier
from lenet_jax.network.maps import Maps


class Training(NamedTuple):
    """What they need in a training step."""

    keys: jax.Array  # uint32 [batch]: one for each image
    images: int  # How many the whole batch has, on all devices.
    present: jax.Array | None = None  # bool [batch]: false for rows that only fill up a device's share
    axis: str | None = None  # The mesh axis over which the batch is sharded.


def batch_statistics(maps: Maps, training: Training) -> tuple[jax.Array, jax.Array]:
    """Each channel's mean and variance over the whole batch, on however many devices it lies."""
    x = maps.array.astype(jnp.float32)
    if training.present is not None:
        x = x * maps.along("N", training.present)
    places = maps.order.replace("C", "")
    sums = jnp.stack([x.sum(maps.axes(places)), (x * x).sum(maps.axes(places))])
    if training.axis is not None:
        sums = lax.psum(sums, training.axis)
    mean, square = sums / (training.images * (x.size // maps.size("N") // maps.size("C")))
    return mean, jnp.maximum(square - mean**2, 0)


def dropout(maps: Maps, rate: float, keys: jax.Array) -> Maps:
    """The mask depends on each image's key and each value's place, and not on the order of the axes."""
    row, column, channel = (maps.along(name, jnp.arange(maps.size(name))) for name in "HWC")
    place = (row * maps.size("W") + column) * maps.size("C") + channel
    kept = barrier(noise.uniform(maps.along("N", barrier(keys)), place) >= rate)
    return maps.holding(jnp.where(kept, maps.array * (1 / (1 - rate)), 0).astype(maps.array.dtype))
