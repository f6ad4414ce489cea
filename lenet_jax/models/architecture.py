"""A model for given images and classes, and all that training and storage need to know about it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from lenet_jax.config.registry import Choice, Layer, LayerList, Model
from lenet_jax.config.shapes import Shape
from lenet_jax.config.spec import blanked
from lenet_jax.errors import UserError, located

if TYPE_CHECKING:
    import flax.linen as nn

    from lenet_jax.models.initializers import Initializer

MAX_LAYERS = 1_000
MAX_NESTING = 25
MAX_PARAMETERS = 1_000_000_000
MAX_MAP_SIZE = 1_000_000_000

Variables = dict[str, dict[str, Any]]
"""Arrays by name, in two groups: `params`, which training adjusts, and `buffers`."""


@dataclass(frozen=True)
class Weight:
    """One float32 array that a model stores.

    Training adjusts a `kernel` (with decay) and an `offset` (without). A `buffer` is fixed, or a running statistic.
    """

    shape: tuple[int, ...]
    role: Literal["kernel", "offset", "buffer"]
    path: tuple[str, ...]  # In Flax's variables, from the collection down.
    initializer: "Initializer | None" = None  # None if the module's own `init` draws it.

    @property
    def collection(self) -> str:
        return "buffers" if self.role == "buffer" else "params"

    @property
    def parameters(self) -> int:
        return 0 if self.role == "buffer" else math.prod(self.shape)


class ShapedLayer(NamedTuple):
    """A module in its place. `name` is its Flax path, such as `2`, `4.layers.0` or `Conv_0`."""

    name: str
    kind: str  # Such as `conv 5x5, stride 2`.
    output: tuple[int, ...]  # For one image.
    weights: dict[str, Weight]  # Its own, by their full names, such as `2.kernel`.

    @property
    def parameters(self) -> int:
        return sum(weight.parameters for weight in self.weights.values())


class Survey(NamedTuple):
    """What a trace of a model shows. Counts are for one image."""

    layers: tuple[ShapedLayer, ...]
    weights: dict[str, Weight]
    products: int
    values: int
    largest_map: int
    convolutions: int
    batch_norms: int
    mixes_images: bool
    has_own_state: bool


@dataclass(frozen=True)
class Architecture:
    """The model of a config, for images of one shape and a number of classes. jax waits until it is needed."""

    model: Model
    image: Shape
    classes: int

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the survey, whose initializers cannot be pickled."""
        return Architecture, (self.model, self.image, self.classes)

    @property
    def module(self) -> "nn.Module":
        from lenet_jax.models.sequential import module_for

        return module_for(self.model, self.classes)

    @cached_property
    def _survey(self) -> Survey:
        from lenet_jax.models.survey import survey

        return survey(blanked(self.model), self.image, self.classes)

    def checked(self) -> "Architecture":
        """Raise a `UserError` unless every layer fits, within the limits, and each class gets a score."""
        with located("model.layers" if isinstance(self.model, LayerList) else f"model={self.model.name}"):
            check_limit(len(self.specs), MAX_LAYERS, "layers")
            check_limit(max((name.count(".") // 2 for name in self.specs), default=0), MAX_NESTING, "nested blocks")
        _ = self._survey
        return self

    @cached_property
    def specs(self) -> dict[str, Layer]:
        """The settings of each layer in a list, nested ones included, by its name."""
        prefix = "layers." * isinstance(self.model, LayerList)
        return {name.removeprefix(prefix): spec for name, spec in layer_specs(self.model)}

    @property
    def layers(self) -> tuple[ShapedLayer, ...]:
        """Every layer in the order of its call, nested ones included."""
        return self._survey.layers

    @property
    def weights(self) -> dict[str, Weight]:
        return self._survey.weights

    @property
    def parameters(self) -> int:
        """How many numbers training adjusts."""
        return sum(weight.parameters for weight in self.weights.values())

    @property
    def products(self) -> int:
        """How many multiplications the kernels take for one image."""
        return self._survey.products

    @property
    def values(self) -> int:
        """How many numbers pass through the model for one image."""
        return self._survey.values

    @property
    def largest_map(self) -> int:
        """The most numbers that one image takes at any one layer."""
        return self._survey.largest_map

    @property
    def convolutions(self) -> int:
        return self._survey.convolutions

    @property
    def batch_norms(self) -> int:
        """How many layers normalise by the batch in training."""
        return self._survey.batch_norms

    @property
    def mixes_images(self) -> bool:
        """Whether code other than batch norm sums over the batch, and so must see all of it and no more."""
        return self._survey.mixes_images

    @property
    def needs_whole_batch(self) -> bool:
        """Whether a device must take its share of a batch at once, and not piece by piece."""
        return bool(self.batch_norms) or self.mixes_images or self._survey.has_own_state

    def variables(self, weights: Mapping[str, Any]) -> Variables:
        """Values for the weights, in their two groups."""
        variables: Variables = {"params": {}, "buffers": {}}
        for name, weight in self.weights.items():
            variables[weight.collection][name] = weights[name]
        return variables

    def flax_variables(self, weights: Mapping[str, Any]) -> dict[str, Any]:
        """Values for the weights, nested as the module's `apply` takes them."""
        from flax.traverse_util import unflatten_dict

        return unflatten_dict({weight.path: weights[name] for name, weight in self.weights.items()})


def layer_specs(spec: Choice, prefix: str = "") -> Iterator[tuple[str, Layer]]:
    """The layers within a model's or a layer's settings, by their dotted keys."""
    for key, value in spec:
        for index, inner in enumerate(value if isinstance(value, tuple) else ()):
            if isinstance(inner, Layer):
                yield f"{prefix}{key}.{index}", inner
                yield from layer_specs(inner, f"{prefix}{key}.{index}.")


def check_limit(found: int, limit: int, what: str) -> None:
    if found > limit:
        raise UserError(f"{found:,} {what} is past the limit of {limit:,}. Use a smaller network.")
