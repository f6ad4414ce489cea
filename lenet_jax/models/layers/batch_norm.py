"""Batch normalisation."""

import math
from collections.abc import Mapping
from typing import Annotated

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from pydantic import PositiveFloat

from lenet_jax.config.registry import layer
from lenet_jax.config.spec import TRACED, Fraction
from lenet_jax.kernels.graph import marked
from lenet_jax.models.batch import current_batch
from lenet_jax.models.initializers import constant
from lenet_jax.models.weights import BATCH_STATS, CONSTANTS, PARAMS, weight


@layer("batch_norm")
class BatchNorm(nn.Module):
    """`{type: batch_norm}`: (x - mean) / sqrt(variance + epsilon) * scale + bias, for each map.

    Each step keeps `momentum` of the running mean and variance, which are what evaluation uses.
    """

    momentum: Annotated[Fraction, TRACED] = 0.9
    epsilon: PositiveFloat = 1e-5
    scale: bool = True

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        maps = x.shape[-1:]
        scale = weight(self, "scale", maps, constant(1), PARAMS if self.scale else CONSTANTS)
        bias = weight(self, "bias", maps, constant(0))
        mean = weight(self, "mean", maps, constant(0), BATCH_STATS)
        variance = weight(self, "variance", maps, constant(1), BATCH_STATS)
        if self.is_initializing():
            return x
        if train:
            mean, variance = batch_statistics(x)
            update_running(self, {"mean": mean, "variance": variance}, self.momentum)
        gain = scale * lax.rsqrt(variance + self.epsilon)
        return x * gain + (bias - mean * gain)


def update_running(module: nn.Module, statistics: Mapping[str, jax.Array], momentum: float) -> None:
    for name, new in statistics.items():
        module.put_variable(BATCH_STATS, name, new + momentum * (module.get_variable(BATCH_STATS, name) - new))


def batch_statistics(x: jax.Array, mask: jax.Array | None = None) -> tuple[jax.Array, jax.Array]:
    """Each channel's mean and variance over the whole batch, on however many devices it lies, where `mask` is true."""
    batch = current_batch()
    present, axis = (batch.present, batch.axis) if batch else (None, None)
    if present is not None:  # A module may have merged other axes into the batch's.
        present = present if len(present) == len(x) else present.repeat(len(x) // len(present))
    sums = _channel_sums(x if mask is None else jnp.where(mask, x, 0), present)
    if mask is not None:
        sums = jnp.concatenate([sums, _channel_sums(mask, present)[:1]])
    if axis is not None:
        sums = lax.psum(sums, axis)
    count = math.prod(x.shape[:-1]) * (batch.images / len(batch.keys) if batch else 1)
    mean, square = sums / count if mask is None else sums[:2] / sums[2]
    return mean, jnp.maximum(square - mean**2, 0)


@marked("channel_sums")
def _channel_sums(x: jax.Array, present: jax.Array | None) -> jax.Array:
    x, places = x.astype(jnp.float32), tuple(range(x.ndim - 1))
    if present is not None:
        x = x * present.reshape(-1, *[1] * len(places))
    return jnp.stack([x.sum(places), (x * x).sum(places)])
