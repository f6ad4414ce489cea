"""The Flax module that runs a list of layers."""

from collections.abc import Mapping
from typing import Any, assert_never

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax

from lenet_jax.config import layers
from lenet_jax.config.architecture import Architecture, Placed
from lenet_jax.network import conv, lowering, noise
from lenet_jax.network.activations import ACTIVATIONS, in_one_pass
from lenet_jax.network.fusion import barrier, recast
from lenet_jax.network.maps import BATCH_FIRST, BATCH_LAST, TILED, Maps
from lenet_jax.network.pooling import max_of_tiles, pool
from lenet_jax.network.regularisers import Training, batch_statistics, dropout


def as_variables(architecture: Architecture, weights: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Weights as Flax's collections: `params`, which training adjusts, and `buffers`."""
    variables: dict[str, dict[str, Any]] = {"params": {}, "buffers": {}}
    for name, weight in architecture.weights.items():
        variables[weight.collection][name] = weights[name]
    return variables


class Network(nn.Module):
    """From normalised images [batch, height, width, channels] to float32 logits [batch, classes]."""

    architecture: Architecture
    target: lowering.Target
    training: Training | None = None

    def __call__(self, images: jax.Array) -> jax.Array:
        return self._run(self.architecture.placed, Maps(images, BATCH_FIRST)).rows().astype(jnp.float32)

    def _run(self, sequence: tuple[Placed, ...], maps: Maps) -> Maps:
        for placed, following in zip(sequence, (*sequence[1:], None), strict=False):
            maps = self._layer(placed, maps, following)
            if maps.order != TILED:
                maps = self._activated(placed, maps)
            elif following and following.layer.type == "max_pool" and ACTIVATIONS[placed.layer.activation].monotonic:
                # The bias and the activation cannot change the winner, so they wait until there are fewer values.
                largest = self._finished(placed, Maps(max_of_tiles(maps.array), BATCH_LAST))
                maps = Maps(largest.array[None], TILED)
            else:
                maps = self._finished(placed, maps)
        return maps

    def _layer(self, placed: Placed, maps: Maps, following: Placed | None) -> Maps:
        """One layer, without its activation."""
        match layer := placed.layer:
            case layers.Conv():
                return self._conv(placed, layer, maps, following)
            case layers.Dense():
                kernel = self._weight(placed, "kernel").astype(self.target.precision)
                rows = jnp.matmul(
                    maps.rows().astype(kernel.dtype), kernel, preferred_element_type=self.target.maps_type
                )
                return self._biased(placed, Maps.of_rows(rows))
            case layers.Pool():
                return pool(maps, layer.window(placed.input), largest=layer.type == "max_pool")
            case layers.Subsample():
                means = pool(maps, layer.window(placed.input), largest=False)
                return self._biased(
                    placed, means.holding(means.array * means.along("C", 4 * self._weight(placed, "gain")))
                )
            case layers.GlobalPool():
                reduce = jnp.max if layer.type == "global_max_pool" else jnp.mean
                return maps.holding(reduce(maps.array, maps.axes("HW"), keepdims=True))
            case layers.BatchNorm():
                return self._batch_norm(placed, layer, maps)
            case layers.Dropout() if self.training is not None:
                number = [other.name for other in self.architecture.walk()].index(placed.name)
                return dropout(maps, layer.rate, noise.fold(self.training.keys, number))
            case layers.Pad():
                return maps.padded(layer.padding(placed.input), layer.value)
            case layers.Rbf():
                # Fused with the activation before it, the gradient fails to compile for a GPU on jax 0.11.
                rows, codes = barrier(maps.rows()).astype(jnp.float32), self._weight(placed, "codes")
                distances = (rows**2).sum(1, keepdims=True) - 2 * rows @ codes + (codes**2).sum(0)
                return Maps.of_rows(-layer.scale * distances)
            case layers.Residual():
                body = self._run(placed.body, maps)
                return body.holding(body.array + self._run(placed.shortcut, maps).to(body.order))
            case layers.Activation() | layers.Dropout():
                return maps
            case _:
                assert_never(layer)

    def _conv(self, placed: Placed, layer: layers.Conv, maps: Maps, following: Placed | None) -> Maps:
        """`TILED` output is meant for the pool that follows, and still lacks its bias."""
        kernel = layer.full_kernel(self._weight(placed, "kernel"), placed.input).astype(self.target.precision)
        window = layer.window(placed.input)
        kind, tile = lowering.conv_way(self.target, self.architecture, placed, following, maps.size("N"))
        if kind == "native":
            return self._biased(placed, Maps(conv.native(maps.to(BATCH_FIRST), kernel, window), BATCH_FIRST))
        if kind == "winograd":
            return self._biased(placed, Maps(conv.winograd(maps.to(BATCH_LAST), kernel, window, tile), BATCH_LAST))
        tiles = conv.direct(maps.to(BATCH_LAST), kernel, window, tile, self.target.maps_type)
        if len(tiles) > 1:
            return Maps(tiles, TILED)
        return self._biased(placed, Maps(recast(tiles, *tiles.shape[1:]), BATCH_LAST))

    def _batch_norm(self, placed: Placed, layer: layers.BatchNorm, maps: Maps) -> Maps:
        if maps.order == BATCH_LAST:
            maps = maps.holding(barrier(maps.array))
        mean, variance = running = self._weight(placed, "mean"), self._weight(placed, "variance")
        if self.training is not None:
            mean, variance = batch_statistics(maps, self.training)
            for name, old, new in zip(("mean", "variance"), running, (mean, variance), strict=True):
                self.put_variable("buffers", f"{placed.name}.{name}", new + layer.momentum * (old - new))
        gain = self._weight(placed, "scale") * lax.rsqrt(variance + layer.epsilon)
        gain, offset = barrier((gain, self._weight(placed, "bias") - mean * gain))
        return maps.holding((maps.array * maps.along("C", gain) + maps.along("C", offset)).astype(maps.array.dtype))

    def _finished(self, placed: Placed, maps: Maps) -> Maps:
        return self._activated(placed, self._biased(placed, maps))

    def _activated(self, placed: Placed, maps: Maps) -> Maps:
        name = placed.layer.activation
        return maps.holding(
            ACTIVATIONS[name].function(maps.array) if maps.order == BATCH_FIRST else in_one_pass(name, maps.array)
        )

    def _biased(self, placed: Placed, maps: Maps) -> Maps:
        if f"{placed.name}.bias" not in placed.weights:
            return maps
        return maps.holding(maps.array + maps.along("C", self._weight(placed, "bias").astype(maps.array.dtype)))

    def _weight(self, placed: Placed, name: str) -> jax.Array:
        name = f"{placed.name}.{name}"
        return self.get_variable(placed.weights[name].collection, name)
