"""Sliding windows as plain copies: the part that all lowerings to matrix products share."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

barrier = lax.optimization_barrier  # Keeps XLA from fusing a copy into a slow, strided loop.


def taps(x: jax.Array, axis: int, size: int, stride: int) -> list[jax.Array]:
    """For each place in a window that slides along `axis`, the values that it passes over."""
    reach = (x.shape[axis] - size) // stride * stride + 1
    return [lax.slice_in_dim(x, start, start + reach, stride, axis) for start in range(size)]


@partial(jax.custom_vjp, nondiff_argnums=(1, 2, 3, 4))
def _unfold(x: jax.Array, length: int, axis: int, size: int, stride: int) -> jax.Array:
    return barrier(jnp.stack(taps(x, axis, size, stride)))


def unfold(x: jax.Array, axis: int, size: int, stride: int) -> jax.Array:
    """The `taps`, stacked on a new first axis."""
    return _unfold(x, x.shape[axis], axis, size, stride)


def fold(grads: jax.Array, length: int, axis: int, size: int, stride: int) -> jax.Array:
    """The transpose of `unfold`: each tap is added back where it came from."""

    def placed(start: int) -> jax.Array:
        config = [(0, 0, 0)] * (grads.ndim - 1)
        config[axis] = (start, length - start - (grads.shape[axis + 1] - 1) * stride - 1, stride - 1)
        return lax.pad(grads[start], grads.dtype.type(0), config)

    grads = barrier(grads)
    return barrier(sum(map(placed, range(1, size)), placed(0)))


_unfold.defvjp(lambda *a: (_unfold(*a), None), lambda *a: (fold(a[-1], *a[:4]),))
