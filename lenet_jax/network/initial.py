"""Initial weights. NumPy draws them, because compiling an initializer takes longer than most runs."""

import math
import zlib

import numpy as np

from lenet_jax.config.architecture import Architecture
from lenet_jax.config.shapes import Weight
from lenet_jax.network.glyphs import digit_codes

CONSTANTS = {"zeros": 0.0, "ones": 1.0, "quarters": 0.25}
TRUNCATED_DEVIATION = 0.87962566  # Of a unit normal cut off at two deviations.


def initial_weights(architecture: Architecture, classes: tuple[str, ...], seed: int) -> dict[str, np.ndarray]:
    """Every weight of the network. Each depends on the seed and its own name, and on no other layer."""
    return {
        name: _draw(weight, classes, np.random.default_rng([seed, zlib.crc32(name.encode())])).astype(np.float32)
        for name, weight in architecture.weights.items()
    }


def _draw(weight: Weight, classes: tuple[str, ...], random: np.random.Generator) -> np.ndarray:
    if weight.init in CONSTANTS:
        return np.full(weight.shape, CONSTANTS[weight.init])
    if weight.init == "codes":
        glyphs = digit_codes(classes)
        return glyphs if glyphs is not None and glyphs.shape == weight.shape else random.choice([-1, 1], weight.shape)
    fan_in, fan_out = weight.fans
    family, _, distribution = weight.init.partition("_")
    deviation = math.sqrt({"lecun": 1 / fan_in, "he": 2 / fan_in}.get(family, 2 / (fan_in + fan_out)))
    if distribution == "uniform":
        return random.uniform(-1, 1, weight.shape) * (math.sqrt(3) * deviation)
    values = random.standard_normal(weight.shape, np.float32)
    if weight.init == "xavier":
        return values * deviation
    while (outside := np.abs(values) > 2).any():
        values[outside] = random.standard_normal(outside.sum(), np.float32)
    return values * (deviation / TRUNCATED_DEVIATION)
