"""Pooling: over windows, over whole maps, and the trainable subsampling of 1998."""

import flax.linen as nn
import jax
import numpy as np

from lenet_jax.config.registry import layer
from lenet_jax.config.shapes import Shape, Window
from lenet_jax.config.spec import Padding, Sizes
from lenet_jax.errors import UserError
from lenet_jax.models.initializers import constant
from lenet_jax.models.weights import weight


class Pool(nn.Module):
    """The stride defaults to the size. Padding is never counted."""

    size: Sizes = 2
    stride: Sizes | None = None
    padding: Padding = "valid"

    @nn.nowrap
    def window(self, x: jax.Array) -> Window:
        window = Window.over(Shape(*x.shape[1:]), self.size, self.stride or self.size, self.padding)
        if any(max(padding) >= size for padding, size in zip(window.padding, window.size, strict=True)):
            raise UserError(f"`padding: {self.padding}` leaves some windows empty. Make it less than `size`.")
        return window


@layer("max_pool")
class MaxPool(Pool):
    """`{type: max_pool, size: 2}`: the largest value in each window."""

    def __call__(self, x: jax.Array) -> jax.Array:
        return nn.max_pool(x, *self.window(x))


@layer("avg_pool")
class AvgPool(Pool):
    """`{type: avg_pool, size: 2}`: the mean of each window."""

    def __call__(self, x: jax.Array) -> jax.Array:
        window = self.window(x)
        return nn.avg_pool(x, *window, count_include_pad=not np.any(window.padding))


@layer("global_max_pool")
class GlobalMaxPool(nn.Module):
    """`{type: global_max_pool}`: the largest value of each map."""

    def __call__(self, x: jax.Array) -> jax.Array:
        return x.max((1, 2), keepdims=True)


@layer("global_avg_pool")
class GlobalAvgPool(nn.Module):
    """`{type: global_avg_pool}`: the mean of each map."""

    def __call__(self, x: jax.Array) -> jax.Array:
        return x.mean((1, 2), keepdims=True)


@layer("subsample")
class Subsample(nn.Module):
    """`{type: subsample}`: the sum of each 2x2 block, times a gain and plus a bias for each map."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        sums = 4 * nn.avg_pool(x, *Window.over(Shape(*x.shape[1:]), 2, 2, "valid"))
        return sums * weight(self, "gain", x.shape[3:], constant(0.25)) + weight(self, "bias", x.shape[3:], constant(0))
