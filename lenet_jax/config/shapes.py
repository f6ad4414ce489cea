"""The words in which layers describe themselves: shapes, sliding windows and weights."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from lenet_jax.errors import UserError

Pair = tuple[int, int]
Initializer = Literal[
    "lecun_normal", "he_normal", "he_uniform", "glorot_normal", "glorot_uniform", "xavier", "zeros", "ones"
]


class Shape(NamedTuple):
    """The shape of one image or feature map. A dense layer's output is 1 x 1 x features."""

    height: int
    width: int
    channels: int

    @property
    def size(self) -> int:
        return self.height * self.width * self.channels

    def __str__(self) -> str:
        return str(self.channels) if self.size == self.channels else f"{self.height}x{self.width}x{self.channels}"


def pair(value: int | Pair) -> Pair:
    """One number for both axes, or (rows, columns)."""
    return (value, value) if isinstance(value, int) else value


class Window(NamedTuple):
    """A kernel or a pool, sliding over rows and columns. `padding` is (before, after) for each of the two."""

    size: Pair
    stride: Pair
    padding: tuple[Pair, Pair]

    @classmethod
    def over(cls, shape: Shape, size: int | Pair, stride: int | Pair, padding: str | int | Pair) -> "Window":
        """Work out the padding that a layer asks for, and check that the window fits."""
        size, stride = pair(size), pair(stride)
        if padding == "same":
            totals = [max((-(-n // s) - 1) * s + k - n, 0) for n, k, s in zip(shape, size, stride, strict=False)]
            rows, columns = ((total // 2, total - total // 2) for total in totals)
        else:
            rows, columns = map(pair, pair(0 if isinstance(padding, str) else padding))
        window = cls(size, stride, (rows, columns))
        if min(window.positions(shape.height, shape.width)) < 1:
            raise UserError(
                f"a {size[0]}x{size[1]} window does not fit its {shape.height}x{shape.width} input. "
                "Use `padding: same`, a smaller window, or a larger `data.size`."
            )
        return window

    def positions(self, height: int, width: int) -> Pair:
        """The height and width of the output."""
        rows, columns = ((n + sum(p) - k) // s + 1 for n, k, s, p in zip((height, width), *self, strict=True))
        return rows, columns


@dataclass(frozen=True)
class Weight:
    """One array that a layer stores.

    Training adjusts a `kernel` (with decay) and an `offset` (without). A `buffer` is fixed, or a running statistic.
    """

    shape: tuple[int, ...]
    role: Literal["kernel", "offset", "buffer"]
    init: Initializer | Literal["identity", "whitening", "quarters", "codes"]
    fans: tuple[float, float] = (1, 1)

    @property
    def collection(self) -> str:
        return "buffers" if self.role == "buffer" else "params"

    @property
    def parameters(self) -> int:
        return 0 if self.role == "buffer" else math.prod(self.shape)
