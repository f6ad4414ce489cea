"""The Flax module that runs a list of layers."""

from typing import assert_never

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax

from lenet_jax.config import layers
from lenet_jax.config.architecture import Architecture, Placed
from lenet_jax.network import conv, lowering, noise
from lenet_jax.network.activations import ACTIVATIONS, activated
from lenet_jax.network.fusion import barrier, recast
from lenet_jax.network.maps import BATCH_FIRST, BATCH_LAST, TILED, Maps
from lenet_jax.network.pooling import max_of_tiles, pool
from lenet_jax.network.product import product
from lenet_jax.network.regularisers import Training, batch_statistics, dropout


class Network(nn.Module):
    """From normalised images [batch, height, width, channels] to float32 logits [batch, classes]."""

    architecture: Architecture
    target: lowering.Target
    training: Training | None = None

    def __call__(self, images: jax.Array) -> jax.Array:
        return self._run(self.architecture.placed, Maps(images, BATCH_FIRST)).rows().astype(jnp.float32)

    def _run(self, sequence: tuple[Placed, ...], maps: Maps) -> Maps:
        for index, placed in enumerate(sequence):
            later, name = sequence[index + 1 :], placed.layer.activation
            maps = self._layer(placed, maps, later)
            gain, offset = self._gain_and_offset(placed, maps)
            if maps.order == TILED and later[0].layer.type == "max_pool" and ACTIVATIONS[name].monotonic:
                maps, gain = _largest(maps, gain)
            maps = activated(name, maps, gain, offset)
        return maps

    def _layer(self, placed: Placed, maps: Maps, later: tuple[Placed, ...]) -> Maps:
        """One layer, up to its gain, offset and activation."""
        match layer := placed.layer:
            case layers.Conv():
                return self._conv(placed, layer, maps, later)
            case layers.Dense():
                return self._dense(placed, maps)
            case layers.Pool():
                return pool(maps, layer.window(placed.input), largest=layer.type == "max_pool")
            case layers.Subsample():
                return pool(maps, layer.window(placed.input), largest=False)
            case layers.GlobalPool():
                reduce = jnp.max if layer.type == "global_max_pool" else jnp.mean
                return maps.holding(reduce(maps.array, maps.axes("HW"), keepdims=True))
            case layers.BatchNorm():
                return maps if maps.order == BATCH_FIRST else maps.through(barrier)
            case layers.Dropout() if self.training is not None:
                number = [other.name for other in self.architecture.walk()].index(placed.name)
                return dropout(maps, layer.rate, noise.fold(self.training.keys, number))
            case layers.Pad():
                return maps.padded(layer.padding(placed.input), layer.value)
            case layers.Rbf():
                # Fused with the activation before it, the gradient fails to compile for a GPU on jax 0.11.
                rows, codes = lax.optimization_barrier(maps.rows()).astype(jnp.float32), self._weight(placed, "codes")
                distances = (rows**2).sum(1, keepdims=True) - 2 * rows @ codes + (codes**2).sum(0)
                return Maps.of_rows(-layer.scale * distances)
            case layers.Residual():
                body = self._run(placed.body, maps)
                return body.holding(body.array + self._run(placed.shortcut, maps).to(body.order))
            case layers.Activation() | layers.Dropout():
                return maps
            case _:
                assert_never(layer)

    def _dense(self, placed: Placed, maps: Maps) -> Maps:
        operands = self.target.dense_type(maps.size("N"))
        rows, kernel = maps.rows().astype(operands), self._weight(placed, "kernel").astype(operands)
        # Only a CPU's mixed products need help to stay fast.
        return Maps.of_rows(rows @ kernel if operands == self.target.maps_type else product("float32", rows.T, kernel))

    def _conv(self, placed: Placed, layer: layers.Conv, maps: Maps, later: tuple[Placed, ...]) -> Maps:
        """`TILED` output is meant for the pool that follows, perhaps after batch norm."""
        kernel = layer.full_kernel(self._weight(placed, "kernel"), placed.input)
        window = layer.window(placed.input)
        way = lowering.conv_way(self.target, self.architecture, placed, later, maps.size("N"))
        kernel = kernel.astype("float32" if way and way.winograd else self.target.precision)
        if way is None:
            return Maps(conv.native(maps.to(BATCH_FIRST), kernel, window), BATCH_FIRST)
        tiles = conv.by_products(maps.to(BATCH_LAST), kernel, window, *way, self.target.maps_type)
        return Maps(tiles, TILED) if len(tiles) > 1 else Maps(recast(tiles, *tiles.shape[1:]), BATCH_LAST)

    def _gain_and_offset(self, placed: Placed, maps: Maps) -> tuple[jax.Array | None, jax.Array | None]:
        """What each channel is multiplied by, and what is then added to it."""
        bias = self._weight(placed, "bias") if f"{placed.name}.bias" in placed.weights else None
        if isinstance(placed.layer, layers.Subsample):  # It sums the four values that were averaged.
            return 4 * self._weight(placed, "gain"), bias
        if not isinstance(placed.layer, layers.BatchNorm):
            return None, bias
        mean, variance = running = self._weight(placed, "mean"), self._weight(placed, "variance")
        if self.training is not None:
            mean, variance = batch_statistics(maps, self.training)
            for name, old, new in zip(("mean", "variance"), running, (mean, variance), strict=True):
                self.put_variable("buffers", f"{placed.name}.{name}", new + placed.layer.momentum * (old - new))
        gain = self._weight(placed, "scale") * lax.rsqrt(variance + placed.layer.epsilon)
        return barrier((gain, self._weight(placed, "bias") - mean * gain))

    def _weight(self, placed: Placed, name: str) -> jax.Array:
        name = f"{placed.name}.{name}"
        return self.get_variable(placed.weights[name].collection, name)


def _largest(tiles: Maps, gain: jax.Array | None) -> tuple[Maps, jax.Array | None]:
    """A max pool ahead of the gain, offset and activation, which then have fewer values. Also gives the gain to use."""
    if gain is None:
        return tiles.holding(max_of_tiles(tiles.array)[None]), None
    sign = jnp.where(gain < 0, -1, 1).astype(tiles.array.dtype)  # Nothing else can change the winner.
    return tiles.holding(barrier(max_of_tiles(tiles.array * tiles.along("C", sign)))[None]), gain * sign
