"""Which implementation of convolution runs where. The rules see only shapes and the backend, so a run repeats."""

from collections.abc import Callable
from dataclasses import dataclass

import jax

from lenet_jax.config.shapes import Shape, Window
from lenet_jax.network import conv_accelerator


@dataclass(frozen=True)
class Target:
    """What a network is compiled for."""

    platform: str  # cpu, gpu or tpu
    precision: str = "float32"
    population: int = 1  # How many networks run side by side on one device.


def accelerator_conv(target: Target, shape: Shape, window: Window, features: int) -> Callable[..., jax.Array]:
    """The lowering for a GPU or a TPU."""
    # cuDNN pays off for wide layers. For narrow ones it is slow, and `vmap` makes it a slower grouped convolution.
    if target.platform != "gpu" or shape.channels * features > 1024 or shape.width > 64:
        return conv_accelerator.native
    return conv_accelerator.banded if target.population >= 8 else conv_accelerator.patches


def worth_tiling(conv: Window, shape: Shape, pool: Window) -> bool:
    """Whether a CPU should compute a convolution in tiles that match the pool after it."""
    return pool.size == pool.stride and max(pool.size) <= 3 and pool.padding == ((0, 0), (0, 0))
