"""Shape inference: a list of layers, placed on images of one shape."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lenet_jax.config.layers import Conv, Layer, Residual, Wide
from lenet_jax.config.shapes import Shape, Weight
from lenet_jax.errors import UserError, located

MAX_LAYERS = 1_000
MAX_PARAMETERS = 1_000_000_000
MAX_MAP_SIZE = 1_000_000_000


@dataclass(frozen=True)
class Placed:
    """A layer in its place. `name` is its path below `model.layers`, such as `2` or `4.layers.0`."""

    name: str
    layer: Layer
    input: Shape
    output: Shape
    body: tuple["Placed", ...] = ()  # Of a residual block.
    shortcut: tuple["Placed", ...] = ()  # Of a residual block: empty, or a projection.

    @property
    def weights(self) -> dict[str, Weight]:
        """The layer's own weights, by their full names, such as `2.kernel`."""
        return {f"{self.name}.{name}": weight for name, weight in self.layer.weights(self.input).items()}

    @property
    def parameters(self) -> int:
        return sum(weight.parameters for weight in self.weights.values())

    def walk(self) -> Iterator["Placed"]:
        """This layer, then those inside it."""
        yield self
        for inner in self.body + self.shortcut:
            yield from inner.walk()


@dataclass(frozen=True)
class Architecture:
    """A network for given images and a given number of classes."""

    layers: tuple[Layer, ...]
    image: Shape
    classes: int

    @cached_property
    def placed(self) -> tuple[Placed, ...]:
        return self._place_all("", self.layers, self.image)

    def walk(self) -> Iterator[Placed]:
        """Every layer, nested ones included."""
        for placed in self.placed:
            yield from placed.walk()

    def count(self, kind: type) -> int:
        """How many layers are of this class."""
        return sum(isinstance(placed.layer, kind) for placed in self.walk())

    @cached_property
    def weights(self) -> dict[str, Weight]:
        return {name: weight for placed in self.walk() for name, weight in placed.weights.items()}

    def variables(self, weights: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        """Values for the weights, as Flax's collections: `params`, which training adjusts, and `buffers`."""
        variables: dict[str, dict[str, Any]] = {"params": {}, "buffers": {}}
        for name, weight in self.weights.items():
            variables[weight.collection][name] = weights[name]
        return variables

    @property
    def parameters(self) -> int:
        """How many numbers training adjusts."""
        return sum(weight.parameters for weight in self.weights.values())

    @cached_property
    def products(self) -> int:
        """How many multiplications the kernels take for one image."""
        return sum(
            math.prod(weight.shape) * placed.output.height * placed.output.width
            for placed in self.walk()
            for weight in placed.weights.values()
            if len(weight.shape) > 1
        )

    @cached_property
    def values(self) -> int:
        """How many numbers pass through the network for one image."""
        return self.image.size + sum(placed.output.size for placed in self.walk())

    @cached_property
    def largest_map(self) -> int:
        """The most numbers that one image takes at any one layer."""
        return max(self.image.size, *(placed.output.size for placed in self.walk()))

    def checked(self) -> "Architecture":
        """Raise a `UserError` unless every layer fits and the last gives one score for each class."""
        last = self.placed[-1]
        if last.output != (1, 1, self.classes):
            raise UserError(
                f"model.layers.{last.name}: the network ends in {last.output} values, but the data has "
                f"{self.classes} classes. End the list with `{{type: dense, features: classes}}`."
            )
        for found, limit, what in (
            (sum(1 for _ in self.walk()), MAX_LAYERS, "layers"),
            (self.parameters, MAX_PARAMETERS, "parameters"),
            (self.largest_map, MAX_MAP_SIZE, "values in one layer's output"),
        ):
            if found > limit:
                raise UserError(
                    f"model.layers: {found:,} {what} is past the limit of {limit:,}. Use a smaller network."
                )
        return self

    def _place_all(self, prefix: str, layers: tuple[Layer, ...], shape: Shape) -> tuple[Placed, ...]:
        placed = []
        for index, layer in enumerate(layers):
            placed.append(self._place(f"{prefix}{index}", layer, shape))
            shape = placed[-1].output
        return tuple(placed)

    def _place(self, name: str, layer: Layer, shape: Shape) -> Placed:
        if isinstance(layer, Residual):
            body = self._place_all(f"{name}.layers.", layer.layers, shape)
            output = body[-1].output
            with located(f"model.layers.{name}"):
                shortcut = () if output == shape else (_projection(f"{name}.shortcut", shape, output),)
            return Placed(name, layer, shape, output, body, shortcut)
        if isinstance(layer, Wide) and layer.features == "classes":
            layer = layer.model_copy(update={"features": self.classes})
        with located(f"model.layers.{name}"):
            if isinstance(layer, Conv) and layer.init == "whitening" and name != "0":
                raise UserError("`init: whitening` is computed from the images, so it suits only the first layer.")
            return Placed(name, layer, shape, layer.output_shape(shape))


def _projection(name: str, shape: Shape, output: Shape) -> Placed:
    stride = -(-shape.height // output.height), -(-shape.width // output.width)
    conv = Conv(features=output.channels, kernel=1, stride=stride, bias=False)
    if conv.output_shape(shape) != output:
        raise UserError(
            f"the block turns {shape} into {output}, which no shortcut can match. Use `padding: same` inside it."
        )
    return Placed(name, conv, shape, output)
