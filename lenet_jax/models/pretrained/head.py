"""The linear layer on a backbone's features."""

from typing import Annotated, Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from lenet_jax.config import registry
from lenet_jax.config.backbones import logit_gap
from lenet_jax.config.spec import TRACED
from lenet_jax.models.initializers import constant
from lenet_jax.models.weights import CONSTANTS, weight

HEAD = "head"


class Head(nn.Module):
    """Centres and scales the features, by numbers from the training images, then gives a logit for each class."""

    classes: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        weight(self, "mean", (width,), constant(0), CONSTANTS)
        weight(self, "scale", (width,), constant(width**-0.5), CONSTANTS)
        kernel = weight(self, "kernel", (width, self.classes), constant(0))
        bias = weight(self, "bias", (self.classes,), constant(0))
        return (jnp.dot(self.standardised(x), kernel) + bias) * logit_gap(self.classes)

    @nn.nowrap
    def standardised(self, x: jax.Array) -> jax.Array:
        return (x - self.get_variable(CONSTANTS, "mean")) * self.get_variable(CONSTANTS, "scale")


class HeadAlone(nn.Module):
    """What trains when the backbones are frozen. Its images are cached features, as [batch, 1, 1, features]."""

    classes: int
    penalty: Annotated[float, TRACED] = 0.0

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return Head(self.classes, name=HEAD)(x.reshape(len(x), -1))


HeadSpec: Any = registry.Entry(registry.model, HEAD, HeadAlone).spec
"""The settings of `HeadAlone`. It is not registered, since no config should name it."""
