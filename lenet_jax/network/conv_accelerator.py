"""Convolution on a GPU or TPU, on [batch, height, width, channels]."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from lenet_jax.config.shapes import Window
from lenet_jax.network.maps import BATCH_FIRST, Maps, taps


def native(maps: Maps, kernel: jax.Array, window: Window) -> jax.Array:
    """The backend's own convolution."""
    x = maps.to(BATCH_FIRST).astype(kernel.dtype)
    return lax.conv_general_dilated(
        x, kernel, window.stride, window.padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def patches(maps: Maps, kernel: jax.Array, window: Window) -> jax.Array:
    """Unfold columns, then rows, and multiply by the kernel."""
    x = _padded(maps, kernel, window)
    x = jnp.concatenate(taps(x, 2, window.size[1], window.stride[1]), 3)
    x = jnp.concatenate(taps(x, 1, window.size[0], window.stride[0]), 3)
    return x @ kernel.reshape(-1, kernel.shape[3])


def banded(maps: Maps, kernel: jax.Array, window: Window) -> jax.Array:
    """Unfold rows only, and multiply by a banded matrix that slides the kernel along them: more sums, fewer copies."""
    x = _padded(maps, kernel, window)
    width, size = x.shape[2], window.size[1]
    starts = np.arange(0, width - size + 1, window.stride[1])
    band = np.arange(width)[:, None, None] == starts[:, None] + np.arange(size)  # [input, output, kernel column]
    matrix = (band[None, :, None, :, :, None] * kernel.transpose(0, 2, 1, 3)[:, None, :, None]).sum(4)
    rows = jnp.concatenate(taps(x.reshape(*x.shape[:2], -1), 1, window.size[0], window.stride[0]), 2)
    return (rows @ matrix.reshape(rows.shape[2], -1)).reshape(*rows.shape[:2], len(starts), -1)


def _padded(maps: Maps, kernel: jax.Array, window: Window) -> jax.Array:
    return maps.padded(window.padding).to(BATCH_FIRST).astype(kernel.dtype)
