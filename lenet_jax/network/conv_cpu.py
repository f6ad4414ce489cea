"""Convolution on a CPU, as matrix products on [channels, height, width, batch].

With the batch last, every copy is of long contiguous runs, and the product's long side is last, where it is fastest.
"""

import jax
import jax.numpy as jnp

from lenet_jax.config.shapes import Pair, Window
from lenet_jax.network.maps import BATCH_LAST, Maps
from lenet_jax.network.unfold import barrier, unfold


def _dot(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.matmul(a, b, preferred_element_type=jnp.float32)


@jax.custom_vjp
def product(matrix: jax.Array, patches: jax.Array) -> jax.Array:
    """`matrix @ patches` in float32, with the gradient's products in their fastest forms."""
    return _dot(matrix, patches)


def _product_backward(saved: tuple[jax.Array, jax.Array], grad: jax.Array) -> tuple[jax.Array, jax.Array]:
    matrix, patches = saved
    grad = barrier(grad.astype(matrix.dtype))
    # The product is faster with the operand that has fewer rows on the left.
    d_matrix = barrier(_dot(patches, grad.T)).T if len(patches) < len(grad) else _dot(grad, patches.T)
    return d_matrix.astype(matrix.dtype), _dot(barrier(matrix.T), grad).astype(patches.dtype)


product.defvjp(lambda *operands: (_dot(*operands), operands), _product_backward)


def conv_tiles(maps: Maps, kernel: jax.Array, window: Window, tile: Pair = (1, 1)) -> jax.Array:
    """The convolution in whole tiles of outputs, as [place in the tile, features, tile rows, tile columns, batch].

    A tile's outputs share one larger patch, so there is less to copy, and a pool over each tile is elementwise.
    """
    (rows, columns), (down, across) = window.size, window.stride
    spare_rows, spare_columns = (tile[0] - 1) * down, (tile[1] - 1) * across
    x = Maps(maps.to(BATCH_LAST).astype(kernel.dtype), BATCH_LAST).padded(window.padding).array
    x = unfold(barrier(x), 2, columns + spare_columns, across * tile[1])
    x = unfold(x, 2, rows + spare_rows, down * tile[0])  # [row, column, channel, tile rows, tile columns, batch]
    kernel = barrier(kernel.transpose(3, 0, 1, 2))
    shifted = [
        jnp.pad(kernel, ((0, 0), (i, spare_rows - i), (j, spare_columns - j), (0, 0)))
        for i in range(0, spare_rows + 1, down)
        for j in range(0, spare_columns + 1, across)
    ]
    matrix = barrier(jnp.stack(shifted).reshape(len(shifted) * len(kernel), -1))
    return product(matrix, x.reshape(matrix.shape[1], -1)).reshape(len(shifted), len(kernel), *x.shape[3:])
