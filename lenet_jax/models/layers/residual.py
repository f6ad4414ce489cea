"""The residual block."""

from typing import Annotated

import flax.linen as nn
import jax
from pydantic import Field

from lenet_jax.config.registry import Layer, layer
from lenet_jax.config.shapes import Shape
from lenet_jax.errors import UserError
from lenet_jax.models.layers.conv import Conv
from lenet_jax.models.sequential import Sequential


@layer("residual")
class Residual(nn.Module):
    """`{type: residual, layers: [...]}`: adds its input to its layers' output.

    The input goes through the layers of `shortcut`. With none, it goes through a 1x1 conv if the shapes differ.
    """

    classes: int
    layers: Annotated[tuple[Layer, ...], Field(min_length=1)]
    shortcut: tuple[Layer, ...] = ()

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        y = Sequential(self.layers, self.classes, name="layers")(x, train)
        before, after = Shape(*x.shape[1:]), Shape(*y.shape[1:])
        if self.shortcut:
            x = Sequential(self.shortcut, self.classes, name="shortcut")(x, train)
            if x.shape != y.shape:
                raise UserError(
                    f"its layers give {after}, but its shortcut gives {Shape(*x.shape[1:])}. Make them equal."
                )
        elif before != after:
            stride = -(-before.height // after.height), -(-before.width // after.width)
            x = Conv(after.channels, kernel=1, stride=stride, bias=False, name="shortcut")(x)
            if x.shape != y.shape:
                raise UserError(
                    f"the block turns {before} into {after}, which no 1x1 convolution can match. "
                    "Use `padding: same` inside it, or give it a `shortcut`."
                )
        return y + x
