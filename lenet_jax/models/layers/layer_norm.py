"""Layer normalisation."""

import flax.linen as nn
import jax
from jax import lax
from pydantic import PositiveFloat

from lenet_jax.config.registry import layer
from lenet_jax.models.initializers import constant
from lenet_jax.models.weights import weight


@layer("layer_norm")
class LayerNorm(nn.Module):
    """`{type: layer_norm}`: normalises the channels at each place of each image, then scales and shifts each map."""

    epsilon: PositiveFloat = 1e-6

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        centred, maps = x - x.mean(-1, keepdims=True), x.shape[-1:]
        normalised = centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + self.epsilon)
        return normalised * weight(self, "scale", maps, constant(1)) + weight(self, "bias", maps, constant(0))
