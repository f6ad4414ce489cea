"""The fully connected layer."""

import flax.linen as nn
import jax

from lenet_jax.config.registry import layer
from lenet_jax.models.initializers import InitializerName, constant, named
from lenet_jax.models.sequential import Features
from lenet_jax.models.weights import weight


@layer("dense")
class Dense(nn.Module):
    """`{type: dense, features: 120}`. Flattens its input by row, column, then channel. The kernel is [in, out]."""

    features: Features
    init: InitializerName = "lecun_normal"  # type: ignore[assignment]
    bias: bool = True

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        rows = x.reshape(len(x), -1)
        shape = rows.shape[1], int(self.features)
        y = rows @ weight(self, "kernel", shape, named(self.init, *shape))
        return y + weight(self, "bias", shape[1:], constant(0)) if self.bias else y
