"""Convolution: full, grouped, depthwise, or with a table of connections."""

from typing import Annotated, Literal

import flax.linen as nn
import jax
import numpy as np
from jax import lax
from pydantic import Field, NonNegativeInt, PositiveInt

from lenet_jax.config.registry import layer
from lenet_jax.config.shapes import Shape, Window
from lenet_jax.config.spec import Padding, Sizes
from lenet_jax.errors import UserError
from lenet_jax.models.initializers import InitializerName, constant, identity, named, whitening
from lenet_jax.models.sequential import Features
from lenet_jax.models.weights import CONSTANTS, weight

Connections = tuple[Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)], ...]


@layer("conv")
class Conv(nn.Module):
    """`{type: conv, features: 6, kernel: 5}`. The kernel is [row, column, in / groups, out].

    With `connections`, which lists the input maps that each output map reads, it is [row, column, connection].
    With `init: whitening` it is computed from the training images, and never trained.
    """

    features: Features
    kernel: Sizes = 3
    stride: Sizes = 1
    padding: Padding = "same"
    init: InitializerName | Literal["identity", "whitening"] = "lecun_normal"  # type: ignore[assignment]
    bias: bool = True
    connections: Connections | None = None
    groups: PositiveInt = 1

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        window, channels, features = _window(self, x), x.shape[3], int(self.features)
        self._check(channels, features)
        shape = *window.size, channels // self.groups, features
        if self.connections is not None:
            kernel = self._sparse_kernel(self.connections, *shape)
        elif self.init == "whitening":
            kernel = weight(self, "kernel", shape, whitening, CONSTANTS)
        elif self.init == "identity":
            kernel = weight(self, "kernel", shape, identity)
        else:
            kernel = _kernel(self, shape, self.groups)
        return _convolve(self, x, kernel, window)

    @nn.nowrap
    def _check(self, channels: int, features: int) -> None:
        if channels % self.groups or features % self.groups:
            raise UserError(
                f"`groups: {self.groups}` must divide both its {channels} input maps and its {features} features."
            )
        if self.connections is not None and self.groups > 1:
            raise UserError("`connections` and `groups` both choose the maps that a feature reads. Remove one.")
        if self.init in ("identity", "whitening") and (self.connections is not None or self.groups > 1):
            key = "groups" if self.groups > 1 else "connections"
            raise UserError(f"`init: {self.init}` needs every connection. Remove `{key}`, or choose another `init`.")
        if self.init == "whitening" and self.path not in ((), ("0",)):
            raise UserError("`init: whitening` is computed from the images, so it suits only the first layer.")

    @nn.nowrap
    def _sparse_kernel(self, table: Connections, rows: int, columns: int, channels: int, features: int) -> jax.Array:
        """The whole kernel, with zeros for the missing connections."""
        if len(table) != features or any(max(maps) >= channels or len(set(maps)) < len(maps) for maps in table):
            raise UserError(
                f"`connections` needs one list for each of the {features} features, "
                f"of distinct input maps from 0 to {channels - 1}."
            )
        inputs, outputs = np.array([(source, feature) for feature, maps in enumerate(table) for source in maps]).T
        reach = rows * columns * len(inputs)
        initializer = named(self.init, reach / features, reach / channels)  # type: ignore[arg-type]
        link = np.full((channels, features), -1)
        link[inputs, outputs] = range(len(inputs))
        return weight(self, "kernel", (rows, columns, len(inputs)), initializer)[:, :, link] * (link >= 0)


@layer("depthwise_conv")
class DepthwiseConv(nn.Module):
    """`{type: depthwise_conv, kernel: 3}`: each input map has `multiplier` filters of its own."""

    multiplier: PositiveInt = 1
    kernel: Sizes = 3
    stride: Sizes = 1
    padding: Padding = "same"
    init: InitializerName = "lecun_normal"  # type: ignore[assignment]
    bias: bool = True

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        window, channels = _window(self, x), x.shape[3]
        return _convolve(self, x, _kernel(self, (*window.size, 1, channels * self.multiplier), channels), window)


def _window(conv: Conv | DepthwiseConv, x: jax.Array) -> Window:
    return Window.over(Shape(*x.shape[1:]), conv.kernel, conv.stride, conv.padding)


def _kernel(conv: Conv | DepthwiseConv, shape: tuple[int, int, int, int], groups: int) -> jax.Array:
    rows, columns, inputs, features = shape
    fans = rows * columns * inputs, rows * columns * features // groups
    return weight(conv, "kernel", shape, named(conv.init, *fans))  # type: ignore[arg-type]


def _convolve(conv: Conv | DepthwiseConv, x: jax.Array, kernel: jax.Array, window: Window) -> jax.Array:
    y = lax.conv_general_dilated(
        x,
        kernel,
        window.stride,
        window.padding,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[3] // kernel.shape[2],
    )
    return y + weight(conv, "bias", kernel.shape[3:], constant(0)) if conv.bias else y
