"""Which implementation of convolution runs where. The rules see only shapes and the backend, so a run repeats."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax

from lenet_jax.config.architecture import Architecture, Placed
from lenet_jax.config.layers import BatchNorm, Pool, Subsample
from lenet_jax.config.shapes import Pair, Window
from lenet_jax.network import conv_accelerator
from lenet_jax.network.winograd import MOST_PRODUCTS

PIECE_VALUES = 2**20
WRITE_COST = 12  # A CPU writes one value to its cache in the time of this many multiplications.


@dataclass(frozen=True)
class Target:
    """What a network is compiled for."""

    platform: str  # cpu, gpu or tpu
    precision: str = "float32"
    population: int = 1  # How many networks run side by side on one device.


def accelerator_conv(target: Target, placed: Placed, window: Window) -> Callable[..., jax.Array]:
    """The lowering for a GPU or a TPU."""
    if "gpu" in FORCE:
        return getattr(conv_accelerator, FORCE["gpu"](placed))
    # cuDNN pays off for wide layers. For narrow ones it is slow, and `vmap` makes it a slower grouped convolution.
    if target.platform != "gpu" or placed.input.channels * placed.output.channels > 1024 or placed.input.width > 64:
        return conv_accelerator.native
    return conv_accelerator.banded if target.population >= 8 else conv_accelerator.patches


class CpuConv(NamedTuple):
    """A way to run a convolution on a CPU. A direct one with a tile above 1x1 is fused with the pool after it."""

    winograd: bool = False
    tile: Pair = (1, 1)


FORCE = {}


def cpu_conv(target: Target, placed: Placed, window: Window, following: Placed | None, batch: int) -> CpuConv:
    """The cheapest way by a count of products and of values written."""
    ways = [CpuConv()]
    pool = (
        following.layer.window(following.input) if following and isinstance(following.layer, Pool | Subsample) else None
    )
    if pool and pool.size == pool.stride and max(pool.size) <= 4 and pool.padding == ((0, 0), (0, 0)):
        ways.append(CpuConv(tile=pool.size))
    if window.stride == (1, 1) and min(window.size) > 1:
        tiles = [tile for tile in range(2, 5) if tile + max(window.size) - 1 <= MOST_PRODUCTS]
        ways += [CpuConv(True, (tile, tile)) for tile in tiles]
    if placed.name in FORCE:
        return FORCE[placed.name]
    return min(ways, key=lambda way: _cpu_cost(way, target, placed, window, pool, batch))


def _cpu_cost(way: CpuConv, target: Target, placed: Placed, window: Window, pool: Window | None, batch: int) -> float:
    """For one image, forward and back, in units of one multiplication of a matrix product."""
    (height, _, channels), (rows, columns, features) = placed.input, placed.output
    down, across = (size + (tile - 1) * s for size, s, tile in zip(window.size, window.stride, way.tile, strict=True))
    rows, columns = -(-rows // way.tile[0]), -(-columns // way.tile[1])
    patch_values = down * across * rows * columns
    passes = 2 if placed.name == "0" else 3  # The images need no gradient.
    written = channels * ((passes - 1) * across * height * columns + passes * patch_values)
    if way.winograd:
        products = patch_values
        written += features * (3 * patch_values + 2 * across * placed.output.height * columns)
    else:
        products = patch_values * math.prod(way.tile) / (2 if target.precision == "bfloat16" else 1)
    if pool and (way.winograd or way.tile == (1, 1)):
        written += 2 * placed.output.size
    kernel_values = 4 * down * across * channels * features * (1 if way.winograd else math.prod(way.tile)) / batch
    return passes * products * channels * features + WRITE_COST * (written + kernel_values)


def batch_pieces(target: Target, architecture: Architecture, batch: int) -> int:
    """Into how many pieces to cut a batch, so that each one's values stay in a CPU's cache."""
    if target.platform != "cpu" or any(isinstance(placed.layer, BatchNorm) for placed in architecture.walk()):
        return 1
    # Each piece adds a pass over the parameters, and fewer than 64 images make the rows too short.
    size = 64 * max(1, max(PIECE_VALUES, architecture.parameters) // (64 * architecture.values))
    return -(-batch // size) if batch >= 2 * size else 1
