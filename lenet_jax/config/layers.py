"""The layers of a network. Each knows its output shape and its weights; `network/` knows how to run it."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from lenet_jax.config.shapes import Initializer, Shape, Weight, Window
from lenet_jax.config.spec import TRACED, Fraction, Spec
from lenet_jax.errors import UserError

ActivationName = Literal["none", "relu", "leaky_relu", "elu", "gelu", "silu", "sigmoid", "tanh", "scaled_tanh"]
Sizes = PositiveInt | tuple[PositiveInt, PositiveInt]
Padding = Literal["same", "valid"] | NonNegativeInt | tuple[NonNegativeInt, NonNegativeInt]


class BaseLayer(Spec):
    """What all layers share. By default a layer keeps its input's shape and stores nothing."""

    activation: ActivationName = "none"

    def output_shape(self, shape: Shape) -> Shape:
        return shape

    def weights(self, shape: Shape) -> dict[str, Weight]:
        return {}


class Wide(BaseLayer):
    """A layer with a number of output features. `classes` stands for the data's number of classes."""

    features: PositiveInt | Literal["classes"]

    @property
    def width(self) -> int:
        assert isinstance(self.features, int), "`Architecture` replaces `classes` before it asks for shapes"
        return self.features

    def _bias(self, wanted: bool) -> dict[str, Weight]:
        return {"bias": Weight((self.width,), "offset", "zeros")} if wanted else {}


class Dense(Wide):
    """`{type: dense, features: 120}`. Flattens its input by row, column, then channel. The kernel is [in, out]."""

    type: Literal["dense"] = "dense"
    init: Initializer = "lecun_normal"
    bias: bool = True

    def output_shape(self, shape: Shape) -> Shape:
        return Shape(1, 1, self.width)

    def weights(self, shape: Shape) -> dict[str, Weight]:
        sizes = shape.size, self.width
        return {"kernel": Weight(sizes, "kernel", self.init, sizes), **self._bias(self.bias)}


class Conv(Wide):
    """`{type: conv, features: 6, kernel: 5}`. The kernel is [row, column, in, out].

    With `connections`, which lists the input maps that each output map reads, it is [row, column, connection].
    With `init: whitening` it is computed from the training images, and never trained.
    """

    type: Literal["conv"] = "conv"
    kernel: Sizes = 3
    stride: Sizes = 1
    padding: Padding = "same"
    init: Initializer | Literal["identity", "whitening"] = "lecun_normal"
    bias: bool = True
    connections: tuple[Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)], ...] | None = None

    def window(self, shape: Shape) -> Window:
        return Window.over(shape, self.kernel, self.stride, self.padding)

    def output_shape(self, shape: Shape) -> Shape:
        if self.connections is not None and self.init in ("identity", "whitening"):
            raise UserError(
                f"`init: {self.init}` needs every connection. Remove `connections`, or choose another `init`."
            )
        if self.connections is not None and (
            len(self.connections) != self.width
            or any(max(maps) >= shape.channels or len(set(maps)) < len(maps) for maps in self.connections)
        ):
            raise UserError(
                f"`connections` needs one list for each of the {self.width} features, "
                f"of distinct input maps from 0 to {shape.channels - 1}."
            )
        return Shape(*self.window(shape).positions(shape.height, shape.width), self.width)

    def weights(self, shape: Shape) -> dict[str, Weight]:
        rows, columns = self.window(shape).size
        links = shape.channels * self.width if self.connections is None else sum(map(len, self.connections))
        maps = (shape.channels, self.width) if self.connections is None else (links,)
        reach = rows * columns * links
        role: Any = "buffer" if self.init == "whitening" else "kernel"
        kernel = Weight((rows, columns, *maps), role, self.init, (reach / self.width, reach / shape.channels))
        return {"kernel": kernel, **self._bias(self.bias)}

    def full_kernel(self, kernel: Any, shape: Shape) -> Any:
        """The stored kernel (a NumPy or jax array) as [row, column, in, out], with zeros for missing connections."""
        if self.connections is None:
            return kernel
        import numpy as np

        inputs, outputs = np.array([(i, o) for o, maps in enumerate(self.connections) for i in maps]).T
        link = np.full((shape.channels, self.width), -1)
        link[inputs, outputs] = range(len(inputs))
        return kernel[:, :, link] * (link >= 0)


class Pool(BaseLayer):
    """`{type: max_pool, size: 2}` or `avg_pool`. The stride defaults to the size. Padding is never counted."""

    type: Literal["max_pool", "avg_pool"]
    size: Sizes = 2
    stride: Sizes | None = None
    padding: Padding = "valid"

    def window(self, shape: Shape) -> Window:
        return Window.over(shape, self.size, self.stride or self.size, self.padding)

    def output_shape(self, shape: Shape) -> Shape:
        window = self.window(shape)
        if any(max(padding) >= size for padding, size in zip(window.padding, window.size, strict=True)):
            raise UserError(f"`padding: {self.padding}` leaves some windows empty. Make it less than `size`.")
        return Shape(*window.positions(shape.height, shape.width), shape.channels)


class GlobalPool(BaseLayer):
    """`{type: global_avg_pool}` or `global_max_pool`: one number for each map."""

    type: Literal["global_max_pool", "global_avg_pool"]

    def output_shape(self, shape: Shape) -> Shape:
        return Shape(1, 1, shape.channels)


class Subsample(BaseLayer):
    """`{type: subsample}`, from 1998: the sum of each 2x2 block, times a gain and plus a bias for each map."""

    type: Literal["subsample"] = "subsample"

    def window(self, shape: Shape) -> Window:
        return Window.over(shape, 2, 2, "valid")

    def output_shape(self, shape: Shape) -> Shape:
        return Shape(*self.window(shape).positions(shape.height, shape.width), shape.channels)

    def weights(self, shape: Shape) -> dict[str, Weight]:
        maps = (shape.channels,)
        return {"gain": Weight(maps, "offset", "quarters"), "bias": Weight(maps, "offset", "zeros")}


class Activation(BaseLayer):
    """`{type: activation, activation: relu}`: an activation that stands alone."""

    type: Literal["activation"] = "activation"
    activation: ActivationName


class BatchNorm(BaseLayer):
    """`{type: batch_norm}`: (x - mean) / sqrt(variance + epsilon) * scale + bias, for each map.

    Each step keeps `momentum` of the running mean and variance, which are what evaluation uses.
    """

    type: Literal["batch_norm"] = "batch_norm"
    momentum: Annotated[Fraction, TRACED] = 0.9
    epsilon: PositiveFloat = 1e-5
    scale: bool = True

    def weights(self, shape: Shape) -> dict[str, Weight]:
        maps = (shape.channels,)
        return {
            "scale": Weight(maps, "offset" if self.scale else "buffer", "ones"),
            "bias": Weight(maps, "offset", "zeros"),
            "mean": Weight(maps, "buffer", "zeros"),
            "variance": Weight(maps, "buffer", "ones"),
        }


class Dropout(BaseLayer):
    """`{type: dropout, rate: 0.5}`: in training, zeroes that share of values and scales up the rest."""

    type: Literal["dropout"] = "dropout"
    rate: Annotated[Fraction, TRACED] = 0.5


class Pad(BaseLayer):
    """`{type: pad, to: 32}`: centres a smaller input on a background of `value`. An odd pixel goes after."""

    type: Literal["pad"] = "pad"
    to: PositiveInt
    value: float = 0.0

    def padding(self, shape: Shape) -> tuple[tuple[int, int], ...]:
        return tuple((gap // 2, gap - gap // 2) for gap in (max(self.to - n, 0) for n in shape[:2]))

    def output_shape(self, shape: Shape) -> Shape:
        return Shape(max(shape.height, self.to), max(shape.width, self.to), shape.channels)


class Rbf(Wide):
    """`{type: rbf, features: classes}`: -scale * the squared distance to a fixed code of +1 and -1 for each output."""

    type: Literal["rbf"] = "rbf"
    scale: PositiveFloat = 1.0

    def output_shape(self, shape: Shape) -> Shape:
        return Shape(1, 1, self.width)

    def weights(self, shape: Shape) -> dict[str, Weight]:
        return {"codes": Weight((shape.size, self.width), "buffer", "codes")}


class Residual(BaseLayer):
    """`{type: residual, layers: [...]}`: adds its input to its layers' output, through a 1x1 conv if shapes differ."""

    type: Literal["residual"] = "residual"
    layers: Annotated[tuple["Layer", ...], Field(min_length=1)]


Layer = Annotated[
    Conv | Pool | GlobalPool | Subsample | Dense | Activation | BatchNorm | Dropout | Pad | Rbf | Residual,
    Field(discriminator="type"),
]


class ModelSpec(Spec):
    """The `model` group."""

    name: str
    layers: Annotated[tuple[Layer, ...], Field(min_length=1)]
