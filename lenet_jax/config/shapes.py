"""The shapes of images and feature maps, and the windows that slide over them. No pydantic: decoders import this."""

from typing import NamedTuple

from lenet_jax.errors import UserError

MAX_SIDE = 1_000_000

Pair = tuple[int, int]


class Shape(NamedTuple):
    """The shape of one image or feature map. A dense layer's output is 1 x 1 x features."""

    height: int
    width: int
    channels: int

    @property
    def size(self) -> int:
        return self.height * self.width * self.channels

    def __str__(self) -> str:
        return shape_text(self)


def shape_text(shape: tuple[int, ...]) -> str:
    """Such as `28x28x1`. A single row of features is just their number."""
    return "x".join(map(str, shape[-1:] if set(shape[:-1]) <= {1} else shape))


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
        if max(*size, *stride, *rows, *columns) > MAX_SIDE:
            raise UserError(f"a window's size, stride or padding is past the limit of {MAX_SIDE:,}.")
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
