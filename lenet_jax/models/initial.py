"""The weights that a run starts from."""

import functools
import zlib
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict

from lenet_jax.data.dataset import Dataset
from lenet_jax.models.architecture import Architecture
from lenet_jax.models.flax_layers import without_dropout
from lenet_jax.models.sequential import mode_arguments
from lenet_jax.models.weights import declaring
from lenet_jax.runtime import programs
from lenet_jax.runtime.devices import default_device


def initial_weights(
    architecture: Architecture, dataset: Dataset, seed: int, given: Mapping[str, np.ndarray] | None = None
) -> dict[str, np.ndarray]:
    """Every weight of the model, of which some may be `given`. Each depends on the seed and on its own name."""
    weights = dict(given or {})
    for name, weight in architecture.weights.items():
        if weight.initializer and name not in weights:
            random = np.random.default_rng([seed, zlib.crc32(name.encode())])
            weights[name] = weight.initializer(random, weight.shape, dataset).astype(np.float32)
    if others := tuple(name for name in architecture.weights if name not in weights):
        weights |= jax.device_get(_init_program(architecture, others)(np.uint32(seed)))
    return {name: weights[name] for name in architecture.weights}


@functools.lru_cache(maxsize=8)
def _init_program(architecture: Architecture, names: tuple[str, ...]) -> Any:
    """From a seed to these weights, by the module's own `init`."""

    def init(seed: jax.Array) -> dict[str, jax.Array]:
        module, images = architecture.module, jnp.zeros((1, *architecture.image))
        with declaring(), nn.intercept_methods(without_dropout):
            variables = module.init(jax.random.key(seed), images, **mode_arguments(module, True))
        arrays = flatten_dict(nn.unbox(variables))
        return {name: arrays[architecture.weights[name].path] for name in names}

    device = default_device()
    with jax.default_device(device):
        return programs.compiled((architecture, names), jax.jit(init), (np.uint32(0),), {}, [device])
