"""Depthwise convolution at stride 1, as a sum of shifted copies. Its matrices would be too thin for fast products."""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from lenet_jax.config.shapes import Window
from lenet_jax.kernels.fusion import barrier, recast


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def depthwise(x: jax.Array, kernel: jax.Array, window: Window) -> jax.Array:
    """`x` is [channels, height, width, batch], and the kernel is [row, column, 1, channels]."""
    taps = kernel.reshape(-1, len(x), 1, 1)
    y = reduce(jnp.add, (shifted * tap for shifted, tap in zip(_shifted(x, window), taps, strict=True)))
    return recast(y, *y.shape[:2], -1, x.shape[3])


def _backward(window: Window, saved: tuple[jax.Array, jax.Array], grad: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = saved
    rows = recast(grad, *grad.shape[:2], -1)
    d_kernel = jnp.stack([(shifted * rows).sum((1, 2)) for shifted in _shifted(x, window)]).reshape(kernel.shape)
    down, across = ((size - 1 - pads[0], size - 1 - pads[1]) for size, pads in zip(*window[::2], strict=True))
    return depthwise(grad, kernel[::-1, ::-1], window._replace(padding=(down, across))), d_kernel


depthwise.defvjp(lambda x, kernel, window: (depthwise(x, kernel, window), (x, kernel)), _backward)


def _shifted(x: jax.Array, window: Window) -> list[jax.Array]:
    """What each tap reads, as [channels, rows, columns and batch]."""
    channels, height, width, batch = x.shape
    (rows, columns), (down, (left, right)) = window.positions(height, width), window.padding
    widths = (0, 0, 0), (*down, 0), (left * batch, right * batch, 0)
    padded = barrier(lax.pad(recast(x, channels, height, -1), x.dtype.type(0), widths))
    return [
        padded[:, row : row + rows, column * batch : (column + columns) * batch]
        for row, column in np.ndindex(window.size)
    ]
