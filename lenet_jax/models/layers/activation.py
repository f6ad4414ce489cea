"""An activation that stands alone."""

import flax.linen as nn
import jax

from lenet_jax.config.registry import ActivationName, layer
from lenet_jax.models.activations import ACTIVATIONS


@layer("activation")
class Activation(nn.Module):
    """`{type: activation, activation: relu}`."""

    activation: ActivationName

    def __call__(self, x: jax.Array) -> jax.Array:
        return ACTIVATIONS[self.activation](x)
