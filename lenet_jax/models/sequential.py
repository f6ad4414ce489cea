"""From a config to a Flax module, and the module that runs a list of layers."""

import inspect
from typing import Any, Literal

import flax.linen as nn
import jax
from pydantic import PositiveInt

from lenet_jax.config.registry import Choice, Layer, LayerList, Model, call, entry_of
from lenet_jax.errors import UserError
from lenet_jax.models.activations import ACTIVATIONS

Features = PositiveInt | Literal["classes"]
"""A number of outputs. `classes` is replaced by the data's number of classes before the module is made."""

# What Flax modules call the argument that tells training from evaluation, and its value in training.
MODE_ARGUMENTS = {"train": True, "training": True, "is_training": True, "is_train": True, "deterministic": False}


class Sequential(nn.Module):
    """Layers in turn, from [batch, height, width, channels] to the same four axes. Each is named by its number.

    Their outputs, after the activation, are sown as the intermediate `outputs`.
    """

    layers: tuple[Layer, ...]
    classes: int

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        for number, spec in enumerate(self.layers):
            layer = _made(spec, self.classes, name=str(number))
            x = layer(x, **mode_arguments(layer, train))
            x = x.reshape(len(x), 1, 1, -1) if x.ndim == 2 else x
            if "activation" not in entry_of(spec).keys:  # A layer with that key of its own applies it too.
                x = ACTIVATIONS[spec.activation](x)
            self.sow("intermediates", "outputs", x)
        return x


class Network(Sequential):
    """A list of layers as a model: from normalised images to logits [batch, classes]."""

    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        return super().__call__(x, train).reshape(len(x), -1)


def module_for(model: Model, classes: int) -> nn.Module:
    """The Flax module that the `model` section of a config describes."""
    if isinstance(model, LayerList):
        return Network(model.layers, classes, parent=None)
    return _made(model, classes, parent=None)


def mode_arguments(module: nn.Module, train: bool) -> dict[str, Any]:
    """The keyword arguments that tell a module whether it is training."""
    kind = type(module)
    if not any("__call__" in vars(base) for base in kind.__mro__):
        raise UserError(f"`{kind.__name__}` has no `__call__`. Give it one: `def __call__(self, x, train):`.")
    taken = inspect.signature(kind.__call__).parameters
    others = [item for item in list(taken.values())[2:] if item.kind not in (item.VAR_POSITIONAL, item.VAR_KEYWORD)]
    if needed := [item.name for item in others if item.default is item.empty and item.name not in MODE_ARGUMENTS]:
        raise UserError(
            f"`{kind.__name__}.__call__` needs `{needed[0]}`, but is given only the input and `train`. "
            "Rename it to `train`, give it a default, or make it a field."
        )
    return {name: train == value for name, value in MODE_ARGUMENTS.items() if name in taken}


def _made(spec: Choice, classes: int, **filled: Any) -> nn.Module:
    code = entry_of(spec).code
    if not (inspect.isclass(code) and issubclass(code, nn.Module)):
        raise UserError(f"`{code.__name__}` is no Flax module. Derive it from `flax.linen.Module`.")
    fields = code.__dataclass_fields__
    if modes := fields.keys() & MODE_ARGUMENTS.keys():
        name = modes.pop()
        raise UserError(
            f"`{code.__name__}` has `{name}` as a field, so it would be the same in training and in evaluation. "
            f"Take it as an argument: `def __call__(self, x, {name}):`."
        )
    if getattr(spec, "features", None) == "classes":
        filled["features"] = classes
    return call(spec, classes=classes, **filled)
