"""A batch of feature maps that knows the order of its axes."""

from typing import NamedTuple

import jax
from jax import lax

BATCH_FIRST = "NHWC"
BATCH_LAST = "CHWN"


class Maps(NamedTuple):
    """A 4-D array whose axes are named by `order`: N for the batch, H for rows, W for columns, C for channels."""

    array: jax.Array
    order: str

    def axes(self, names: str) -> tuple[int, ...]:
        return tuple(self.order.index(name) for name in names)

    def size(self, name: str) -> int:
        return self.array.shape[self.order.index(name)]

    def along(self, name: str, vector: jax.Array) -> jax.Array:
        """A vector, shaped to broadcast along one axis of the maps."""
        return vector.reshape([-1 if axis == name else 1 for axis in self.order])

    def holding(self, array: jax.Array) -> "Maps":
        return Maps(array, self.order)

    def to(self, order: str) -> jax.Array:
        """The array with its axes in another order."""
        if order == self.order:
            return self.array
        # The barriers keep XLA from fusing the transposition into its neighbours, which makes their loops strided.
        return lax.optimization_barrier(lax.optimization_barrier(self.array).transpose(self.axes(order)))

    def padded(self, padding: tuple[tuple[int, int], ...], value: float = 0.0) -> "Maps":
        """With (before, after) more rows and columns of `value`. A negative count cuts some off."""
        widths = dict(zip("HW", padding, strict=True))
        config = [(*widths.get(axis, (0, 0)), 0) for axis in self.order]
        return self.holding(lax.pad(self.array, self.array.dtype.type(value), config))
