"""Pooling as elementwise work on slices. `lax.reduce_window` has a slow gradient on every backend."""

from collections.abc import Sequence
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np

from lenet_jax.config.shapes import Window
from lenet_jax.network.maps import Maps
from lenet_jax.network.unfold import barrier, taps


def first_max(blocks: Sequence[jax.Array]) -> jax.Array:
    """The elementwise maximum. In a tie the first block gets the whole gradient, as in `lax`."""
    return reduce(lambda best, block: jnp.where(block > best, block, best), blocks)


def total(blocks: Sequence[jax.Array]) -> jax.Array:
    return reduce(jnp.add, blocks)


def pool(maps: Maps, window: Window, largest: bool) -> Maps:
    """The largest or the mean value in each window."""
    x = maps.padded(window.padding, -np.inf if largest else 0).array
    counts = []
    # Columns first, so that a tie goes to the first place in reading order.
    for name, size, stride, padding in reversed(list(zip("HW", *window, strict=True))):
        x = barrier((first_max if largest else total)(taps(x, maps.order.index(name), size, stride)))
        inside = np.convolve(np.pad(np.ones(maps.size(name)), padding), np.ones(size), "valid")[::stride]
        counts.append(maps.along(name, inside))
    return maps.holding(x if largest else x * jnp.asarray(1 / (counts[0] * counts[1]), x.dtype))
