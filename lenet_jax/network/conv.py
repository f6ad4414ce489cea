"""Three lowerings of convolution. Kernels are [row, column, in, out] in all of them.

`direct` and `winograd` are matrix products on [channels, height, width, batch]. With the batch last, every copy is of
long contiguous runs, and the product's long side is last, where it is fastest.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from lenet_jax.config.shapes import Pair, Window
from lenet_jax.network.fusion import barrier, recast
from lenet_jax.network.rows import mix, mix_image, sliding
from lenet_jax.network.winograd import transforms


def native(x: jax.Array, kernel: jax.Array, window: Window) -> jax.Array:
    """The backend's own convolution, on [batch, height, width, channels]."""
    numbers = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(x.astype(kernel.dtype), kernel, *window[1:], dimension_numbers=numbers)


def direct(x: jax.Array, kernel: jax.Array, window: Window, tile: Pair, result: Any = jnp.float32) -> jax.Array:
    """The convolution in whole tiles of outputs, as [place in the tile, features, tile rows, tile columns, batch].

    A tile's outputs share one larger patch, so there is less to copy, and a pool over each tile is elementwise.
    """
    outputs = window.positions(*x.shape[1:3])
    spare = [(places - 1) * stride for places, stride in zip(tile, window.stride, strict=True)]
    rows, columns = (
        sliding(np.eye(size + spare[i]), stride * tile[i], outputs[i] // tile[i], padding[0], x.shape[1 + i])
        for i, (size, stride, padding) in enumerate(zip(*window, strict=True))
    )
    # A patch is [column, channel, row], so that each map is unfolded by rows while it is still in the cache.
    patches = mix_image(x.astype(kernel.dtype), rows.reshape(1, -1, *rows.shape[2:]), columns)
    kernel = barrier(kernel.transpose(3, 1, 2, 0))
    shifted = [
        jnp.pad(kernel, ((0, 0), (j, spare[1] - j), (0, 0), (i, spare[0] - i)))
        for i in range(0, spare[0] + 1, window.stride[0])
        for j in range(0, spare[1] + 1, window.stride[1])
    ]
    matrix = barrier(jnp.stack(shifted).reshape(len(shifted) * len(kernel), -1))
    y = _product(result, matrix, patches.reshape(matrix.shape[1], -1))
    return recast(y, len(shifted), len(kernel), rows.shape[1], *patches.shape[4:])


def winograd(x: jax.Array, kernel: jax.Array, window: Window, tile: Pair) -> jax.Array:
    """A convolution of stride 1 with several times fewer products. Always float32: bfloat16 would lose too much."""
    outputs, batch = window.positions(*x.shape[1:3]), x.shape[3]
    down, across = axes = [transforms(*sizes) for sizes in zip(tile, window.size, strict=True)]
    counts = [-(-length // places) for length, places in zip(outputs, tile, strict=True)]
    inward = (sliding(axes[i].input, tile[i], counts[i], window.padding[i][0], x.shape[1 + i]) for i in (0, 1))
    spectra = mix_image(x, *inward)
    channels, features = kernel.shape[2:]
    spread = np.kron(down.kernel, across.kernel).astype(np.float32)
    matrices = spread @ barrier(kernel.astype(jnp.float32).mT).reshape(spread.shape[1], -1)
    y = _product(jnp.float32, matrices.reshape(-1, features, channels), spectra.reshape(len(spread), channels, -1))
    rows, columns = (sliding(axes[i].output.T, tile[i], counts[i], 0, outputs[i]).transpose(2, 3, 0, 1) for i in (0, 1))
    y = mix(y.reshape(len(down.input), -1, counts[0], counts[1] * batch), rows)
    return recast(mix(y.reshape(len(across.input), -1, counts[1], batch), columns), features, *outputs, batch)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _product(result: Any, matrix: jax.Array, patches: jax.Array) -> jax.Array:
    """`matrix @ patches`, with the gradient's products in their fastest forms."""
    return jnp.matmul(matrix, patches, preferred_element_type=result)


def _product_backward(result: Any, saved: tuple[jax.Array, jax.Array], grad: jax.Array) -> tuple[jax.Array, jax.Array]:
    matrix, patches = saved
    dot, grad = partial(jnp.matmul, preferred_element_type=result), barrier(grad.astype(matrix.dtype))
    # XLA packs a product's right operand, so that should be the smaller one.
    d_matrix = barrier(dot(patches, grad.mT)).mT if patches.size > grad.size else dot(grad, patches.mT)
    return d_matrix.astype(matrix.dtype), dot(barrier(matrix.mT), grad).astype(patches.dtype)


_product.defvjp(lambda result, *operands: (_product(result, *operands), operands), _product_backward)
