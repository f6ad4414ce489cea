"""Dropout."""

import math
from typing import Annotated

import flax.linen as nn
import jax
import jax.numpy as jnp

from lenet_jax import noise
from lenet_jax.config.registry import layer
from lenet_jax.config.spec import TRACED, Fraction
from lenet_jax.kernels.graph import marked
from lenet_jax.models.batch import image_keys


@layer("dropout")
class Dropout(nn.Module):
    """`{type: dropout, rate: 0.5}`: in training, zeroes that share of values and scales up the rest."""

    rate: Annotated[Fraction, TRACED] = 0.5

    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        if not train or self.is_initializing():
            return x
        if (keys := image_keys(self, x)) is None:
            keys = jax.random.bits(self.make_rng("dropout"), x.shape[:1], jnp.uint32)
        return dropped(x, self.rate, keys)


@marked("dropout")
def dropped(x: jax.Array, rate: jax.Array, keys: jax.Array) -> jax.Array:
    """Whether a value is kept depends on its image's key and on its place in the image."""
    kept = noise.uniform(keys[:, None], jnp.arange(math.prod(x.shape[1:]))) >= rate
    return jnp.where(kept.reshape(x.shape), x * (1 / (1 - rate)), 0).astype(x.dtype)
