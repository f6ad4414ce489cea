"""What any model holds and computes on the way: its first filters, and its feature maps."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict

from lenet_jax.config.registry import LayerList
from lenet_jax.models.architecture import Architecture, ShapedLayer
from lenet_jax.models.pretrained.sources import has_backbones
from lenet_jax.models.sequential import mode_arguments
from lenet_jax.runtime import programs
from lenet_jax.runtime.devices import default_device

MOST_LAYERS, MOST_LAYERS_OF_A_BACKBONE = 10, 4


def first_filters(architecture: Architecture, weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The first kernel of the model, or of each backbone, as [filters, height, width, channels] under its name."""
    found, shapes = {}, [tuple(architecture.image), *(layer.output for layer in architecture.layers)]
    for layers in _branches(architecture):
        kernels = (name for layer in layers for name in layer.weights if weights[name].ndim in (2, 4))
        if (name := next(kernels, None)) is None:
            continue
        kernel = weights[name]
        if kernel.ndim == 2:  # A dense layer has a weight for each pixel of its input.
            pictures = (shape for shape in shapes if len(shape) == 3 and math.prod(shape) == len(kernel))
            kernel = kernel.reshape(*next(pictures, (1, len(kernel), 1)), -1)
        found[name] = np.moveaxis(kernel, 3, 0)
    return found


def feature_maps(
    architecture: Architecture, weights: Mapping[str, np.ndarray], images: np.ndarray
) -> list[dict[str, np.ndarray]]:
    """For each normalised image, the outputs of some layers as [height, width, maps], under the layers' titles."""
    most = MOST_LAYERS_OF_A_BACKBONE if has_backbones(architecture.model) else MOST_LAYERS
    shown = [layer for layers in _branches(architecture) for layer in _spread(_with_maps(architecture, layers), most)]
    device = default_device()
    held = jax.device_put(dict(weights), device)
    jitted = jax.jit(functools.partial(_outputs_of, architecture, [layer.name for layer in shown]))
    with jax.default_device(device):
        run = programs.compiled(architecture, jitted, (held, images[:1]), {}, [device])
    aspect = architecture.image.height / architecture.image.width
    return [
        {
            f"{each.name}: {each.kind}": _as_maps(np.asarray(found[each.name]), aspect)
            for each in shown
            if each.name in found
        }
        for found in (run(held, image[None]) for image in images)
    ]


def _outputs_of(architecture: Architecture, names: list[str], weights: Any, image: jax.Array) -> dict[str, jax.Array]:
    module, variables = architecture.module, architecture.flax_variables(weights)
    _, state = module.apply(variables, image, capture_intermediates=True, **mode_arguments(module, False))
    captured = flatten_dict(state["intermediates"], sep=".")
    if isinstance(architecture.model, LayerList):  # It sows each layer's output after the activation.
        return {name: captured["outputs"][int(name)][0] for name in names}
    calls = {name: jax.tree.leaves(captured.get(f"{name}.__call__")) for name in names}
    return {name: outputs[0][0] for name, outputs in calls.items() if outputs}


def _branches(architecture: Architecture) -> list[list[ShapedLayer]]:
    """The layers of each backbone, or else all layers as one branch."""
    if not has_backbones(architecture.model):
        return [list(architecture.layers)]
    names = (spec.name for spec in dict(architecture.model)["backbones"])
    return [[layer for layer in architecture.layers if layer.name.startswith(f"{name}.")] for name in names]


def _with_maps(architecture: Architecture, layers: list[ShapedLayer]) -> list[ShapedLayer]:
    if isinstance(architecture.model, LayerList):
        return [layer for layer in layers if "." not in layer.name and layer.kind != "dropout"]
    spatial = [layer for layer in layers if len(layer.output) in (2, 3) and layer.output[0] > 1]
    return spatial if spatial or has_backbones(architecture.model) else [layer for layer in layers if layer.output]


def _spread(layers: list[ShapedLayer], most: int) -> list[ShapedLayer]:
    return [layers[round(place)] for place in np.linspace(0, len(layers) - 1, min(most, len(layers)))]


def _as_maps(output: np.ndarray, aspect: float) -> np.ndarray:
    """A transformer's tokens go back to their places, without any class token. A list of numbers is one row."""
    if output.ndim == 2:
        counts = len(output), len(output) - 1
        grids = ((rows, count // rows) for count in counts for rows in range(1, count + 1) if count % rows == 0)
        rows, columns = min(grids, key=lambda grid: abs(math.log(grid[0] / grid[1] / aspect)))
        return output[-rows * columns :].reshape(rows, columns, -1)
    return output if output.ndim == 3 else output.reshape(1, 1, -1)
