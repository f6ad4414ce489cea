"""Padding to a fixed size."""

import flax.linen as nn
import jax
from jax import lax
from pydantic import PositiveInt

from lenet_jax.config.registry import layer


@layer("pad")
class Pad(nn.Module):
    """`{type: pad, to: 32}`: centres a smaller input on a background of `value`. An odd pixel goes after."""

    to: PositiveInt
    value: float = 0.0

    def __call__(self, x: jax.Array) -> jax.Array:
        gaps = 0, *(max(self.to - length, 0) for length in x.shape[1:3]), 0
        return lax.pad(x, x.dtype.type(self.value), [(gap // 2, gap - gap // 2, 0) for gap in gaps])
