"""Which implementation runs where. The rules see only shapes and the backend, so a run repeats exactly."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from lenet_jax.config.architecture import Architecture, Placed
from lenet_jax.config.layers import BatchNorm, Conv, Pool, Subsample
from lenet_jax.config.shapes import Pair, Window
from lenet_jax.network.winograd import MOST_PRODUCTS

WRITE_COST = 12  # A CPU writes one value to its cache in the time of this many multiplications.
MOST_TILE = 4
CACHED_VALUES = 2**22  # About what fits the cache that a CPU's cores share.

# cuDNN pays off past these sizes. Below them it is slow, and `vmap` makes it a slower grouped convolution.
NARROW_LINKS, NARROW_SIDE = 1024, 64


@dataclass(frozen=True)
class Target:
    """What a network is compiled for."""

    platform: str  # cpu, gpu or tpu
    precision: str = "float32"
    population: int = 1  # How many networks run side by side on one device.

    @property
    def maps_type(self) -> Any:
        """The type of a product's result. A CPU has no other arithmetic in bfloat16, so it returns to float32."""
        return "float32" if self.platform == "cpu" else self.precision


class Way(NamedTuple):
    """How to run one convolution. A `direct` one with a tile above 1x1 is fused with the pool after it."""

    kind: Literal["native", "direct", "winograd"]
    tile: Pair = (1, 1)


def conv_way(target: Target, architecture: Architecture, placed: Placed, following: Placed | None, batch: int) -> Way:
    """The lowering of the convolution `placed`."""
    assert isinstance(placed.layer, Conv)
    window, pool = placed.layer.window(placed.input), None
    ways = [Way("direct")]
    if following and isinstance(following.layer, Pool | Subsample):
        pool = following.layer.window(following.input)
        if pool.size == pool.stride and max(pool.size) <= MOST_TILE and pool.padding == ((0, 0), (0, 0)):
            ways.append(Way("direct", pool.size))
    if target.platform != "cpu":
        # One choice serves the whole network, because the two kinds want their axes in different orders.
        return ways[-1] if target.platform == "gpu" and _narrow(architecture) else Way("native")
    if window.stride == (1, 1) and min(window.size) > 1:
        largest = min(MOST_TILE, MOST_PRODUCTS + 1 - max(window.size))
        ways += [Way("winograd", (tile, tile)) for tile in range(2, largest + 1)]
    return min(ways, key=lambda way: _cpu_cost(way, placed, window, pool is not None, batch))


def _narrow(architecture: Architecture) -> bool:
    convs = [placed for placed in architecture.walk() if isinstance(placed.layer, Conv)]
    return all(p.input.channels * p.output.channels <= NARROW_LINKS and max(p.input[:2]) <= NARROW_SIDE for p in convs)


def _cpu_cost(way: Way, placed: Placed, window: Window, pooled: bool, batch: int) -> float:
    """For one image, forward and back, in units of one multiplication of a matrix product."""
    (height, _, channels), (rows, columns, features) = placed.input, placed.output
    down, across = (size + (tile - 1) * s for size, s, tile in zip(window.size, window.stride, way.tile, strict=True))
    tile_columns = -(-columns // way.tile[1])
    patch_values = down * across * -(-rows // way.tile[0]) * tile_columns
    passes = 2 if placed.name == "0" else 3  # The images need no gradient.
    written = channels * ((passes - 1) * across * height * tile_columns + passes * patch_values)
    if way.kind == "winograd":
        copies = 1
        written += features * (3 * patch_values + 2 * across * rows * tile_columns)
    else:
        copies = math.prod(way.tile)
    if pooled and copies == 1:
        written += 2 * placed.output.size
    matrix = down * across * channels * features * copies
    return passes * patch_values * copies * channels * features + WRITE_COST * (written + 4 * matrix / batch)


def batch_pieces(target: Target, architecture: Architecture, batch: int) -> int:
    """Into how many pieces to cut a batch, so that each one's values stay in a CPU's cache."""
    if target.platform != "cpu" or any(isinstance(placed.layer, BatchNorm) for placed in architecture.walk()):
        return 1
    # Pieces shorten the rows that are copied, and each adds a pass over the parameters, so they must not be too small.
    fitting = max(CACHED_VALUES, 4 * architecture.parameters) // architecture.values
    size = 64 * max(1, fitting // 256) if fitting >= 32 else 16
    return -(-batch // size) if batch >= 2 * size else 1
