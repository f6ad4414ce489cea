"""The Flax module that runs a list of layers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax

from lenet_jax.config import layers
from lenet_jax.config.architecture import Architecture, Placed
from lenet_jax.network import conv_cpu, noise
from lenet_jax.network.activations import ACTIVATIONS, NOT_MONOTONIC
from lenet_jax.network.fusion import barrier, recast
from lenet_jax.network.lowering import Target, accelerator_conv, CpuConv, cpu_conv
from lenet_jax.network.maps import BATCH_FIRST, BATCH_LAST, Maps
from lenet_jax.network.pooling import max_of_tiles, mean_of_tiles, pool


class Training(NamedTuple):
    """What dropout and batch norm need in a training step."""

    keys: jax.Array  # uint32 [batch]: one for each image
    present: jax.Array | None = None  # bool [batch]: false for rows that only even out the devices' shares
    axis: str | None = None  # The mesh axis over which the batch is sharded.


def as_variables(architecture: Architecture, weights: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Weights as Flax's collections: `params`, which training adjusts, and `buffers`."""
    variables: dict[str, dict[str, Any]] = {"params": {}, "buffers": {}}
    for name, weight in architecture.weights.items():
        variables["buffers" if weight.role == "buffer" else "params"][name] = weights[name]
    return variables


class Network(nn.Module):
    """From normalised images [batch, height, width, channels] to float32 logits [batch, classes]."""

    architecture: Architecture
    target: Target
    training: Training | None = None

    def __call__(self, images: jax.Array) -> jax.Array:
        maps = self._run(self.architecture.placed, Maps(images, BATCH_FIRST))
        return maps.to(BATCH_FIRST).reshape(len(images), -1).astype(jnp.float32)

    @nn.nowrap
    def _run(self, sequence: tuple[Placed, ...], maps: Maps) -> Maps:
        waiting = list(sequence)
        while waiting:
            placed = waiting.pop(0)
            way = self._cpu_way(placed, waiting[0] if waiting else None, maps.size("N"))
            if way is None:
                maps = self._layer(placed, maps)
            elif way.winograd or way.tile == (1, 1):
                maps = self._biased(
                    placed,
                    Maps(
                        recast(self._cpu_conv(placed, way, maps), placed.output.channels, *placed.output[:2], -1),
                        BATCH_LAST,
                    ),
                )
            else:
                maps = self._pooled(placed, waiting[0], self._cpu_conv(placed, way, maps))
                placed = waiting.pop(0)
            maps = maps.holding(ACTIVATIONS[placed.layer.activation](maps.fanned_out().array))
            if placed.layer.activation != "none":
                maps = maps.written()
        return maps

    @nn.nowrap
    def _layer(self, placed: Placed, maps: Maps) -> Maps:
        """One layer, without its activation."""
        match layer := placed.layer:
            case layers.Conv():
                return self._biased(placed, self._conv(placed, layer, maps))
            case layers.Dense():
                kernel = self._weight(placed, "kernel").astype(self.target.precision)
                rows = _flat(maps).astype(kernel.dtype)
                result = jnp.float32 if self.target.platform == "cpu" else None
                return self._biased(placed, _unflat(jnp.matmul(rows, kernel, preferred_element_type=result)))
            case layers.Pool():
                return pool(maps, layer.window(placed.input), largest=layer.type == "max_pool")
            case layers.Subsample():
                return self._gained(placed, pool(maps, layer.window(placed.input), largest=False))
            case layers.GlobalPool():
                reduce = jnp.max if layer.type == "global_max_pool" else jnp.mean
                return maps.holding(reduce(maps.array, maps.axes("HW"), keepdims=True))
            case layers.BatchNorm():
                return self._batch_norm(placed, layer, maps)
            case layers.Dropout():
                return self._dropout(placed, layer, maps)
            case layers.Pad():
                return maps.padded(layer.padding(placed.input), layer.value)
            case layers.Rbf():
                rows, codes = _flat(maps).astype(jnp.float32), self._weight(placed, "codes")
                distances = (rows**2).sum(1, keepdims=True) - 2 * rows @ codes + (codes**2).sum(0)
                return _unflat(-layer.scale * distances)
            case layers.Residual():
                body = self._run(placed.body, maps)
                return body.holding(body.array + self._run(placed.shortcut, maps).to(body.order))
            case layers.Activation():
                return maps

    @nn.nowrap
    def _weight(self, placed: Placed, name: str) -> jax.Array:
        name = f"{placed.name}.{name}"
        return self.get_variable("buffers" if placed.weights[name].role == "buffer" else "params", name)

    @nn.nowrap
    def _biased(self, placed: Placed, maps: Maps) -> Maps:
        if f"{placed.name}.bias" not in placed.weights:
            return maps
        return maps.holding(maps.array + maps.along("C", self._weight(placed, "bias").astype(maps.array.dtype)))

    @nn.nowrap
    def _gained(self, placed: Placed, means: Maps) -> Maps:
        gain = 4 * self._weight(placed, "gain").astype(means.array.dtype)
        return self._biased(placed, means.holding(means.array * means.along("C", gain)))

    @nn.nowrap
    def _kernel(self, placed: Placed, conv: layers.Conv) -> jax.Array:
        return conv.full_kernel(self._weight(placed, "kernel"), placed.input).astype(self.target.precision)

    @nn.nowrap
    def _conv(self, placed: Placed, conv: layers.Conv, maps: Maps) -> Maps:
        kernel, window = self._kernel(placed, conv), conv.window(placed.input)
        return Maps(accelerator_conv(self.target, placed.input, window, conv.width)(maps, kernel, window), BATCH_FIRST)

    @nn.nowrap
    def _cpu_way(self, placed: Placed, following: Placed | None, batch: int) -> CpuConv | None:
        if self.target.platform != "cpu" or not isinstance(placed.layer, layers.Conv):
            return None
        pooling = None
        if following and isinstance(following.layer, layers.Pool | layers.Subsample):
            pooling = following.layer.window(following.input)
        return cpu_conv(self.target, placed, placed.layer.window(placed.input), pooling, batch)

    @nn.nowrap
    def _cpu_conv(self, placed: Placed, way: CpuConv, maps: Maps) -> jax.Array:
        conv = placed.layer
        lowering = conv_cpu.winograd if way.winograd else conv_cpu.direct
        return lowering(maps.to(BATCH_LAST), self._kernel(placed, conv), conv.window(placed.input), way.tile)

    @nn.nowrap
    def _pooled(self, first: Placed, second: Placed, tiles: jax.Array) -> Maps:
        conv, pooling = first.layer, second.layer

        def finished(array: jax.Array) -> jax.Array:
            return ACTIVATIONS[conv.activation](
                self._biased(first, Maps(array, "T"[: array.ndim - 4] + BATCH_LAST)).fanned_out().array
            )

        if pooling.type != "max_pool":
            means = Maps(mean_of_tiles(finished(tiles)), BATCH_LAST)
            return self._gained(second, means) if pooling.type == "subsample" else means
        if conv.activation in NOT_MONOTONIC:
            return Maps(max_of_tiles(finished(tiles)), BATCH_LAST)
        return Maps(finished(max_of_tiles(tiles)), BATCH_LAST)

    @nn.nowrap
    def _batch_norm(self, placed: Placed, layer: layers.BatchNorm, maps: Maps) -> Maps:
        x = maps.written().array.astype(jnp.float32)
        mean, variance = self._weight(placed, "mean"), self._weight(placed, "variance")
        if self.training is not None:
            running = {"mean": mean, "variance": variance}
            mean = self._batch_mean(maps.holding(x))
            variance = jnp.maximum(self._batch_mean(maps.holding(x * x)) - mean**2, 0)
            for name, value in (("mean", mean), ("variance", variance)):
                updated = layer.momentum * running[name] + (1 - layer.momentum) * value
                self.put_variable("buffers", f"{placed.name}.{name}", updated)
        gain = self._weight(placed, "scale") * lax.rsqrt(variance + layer.epsilon)
        gain, offset = barrier((gain, self._weight(placed, "bias") - mean * gain))
        x = x * maps.along("C", gain) + maps.along("C", offset)
        return maps.holding(x.astype(maps.array.dtype))

    @nn.nowrap
    def _batch_mean(self, maps: Maps) -> jax.Array:
        """The mean of each channel over the whole batch, on however many devices it lies."""
        assert self.training is not None
        if self.training.present is None:
            return maps.array.mean(maps.axes("NHW"))
        sums = (maps.array * maps.along("N", self.training.present)).sum(maps.axes("NHW"))
        sums, count = lax.psum((sums, self.training.present.sum()), self.training.axis)
        return sums / (count * maps.size("H") * maps.size("W"))

    @nn.nowrap
    def _dropout(self, placed: Placed, layer: layers.Dropout, maps: Maps) -> Maps:
        if self.training is None:
            return maps
        number = [other.name for other in self.architecture.walk()].index(placed.name)
        row, column, channel = (maps.along(name, jnp.arange(maps.size(name))) for name in "HWC")
        place = (row * maps.size("W") + column) * maps.size("C") + channel
        keys = barrier(noise.fold(self.training.keys, number))
        kept = barrier(noise.uniform(maps.along("N", keys), place) >= layer.rate)
        return maps.holding(jnp.where(kept, maps.array / (1 - layer.rate), 0).astype(maps.array.dtype))


def _flat(maps: Maps) -> jax.Array:
    return maps.to(BATCH_FIRST).reshape(maps.size("N"), -1)


def _unflat(rows: jax.Array) -> Maps:
    return Maps(rows[:, None, None], BATCH_FIRST)
