"""Initial weights. NumPy draws them, because compiling an initializer takes longer than most runs."""

import math
import zlib

import numpy as np

from lenet_jax.config.architecture import Architecture
from lenet_jax.config.shapes import Weight
from lenet_jax.data.dataset import Dataset
from lenet_jax.network.glyphs import digit_codes

CONSTANTS = {"zeros": 0.0, "ones": 1.0, "quarters": 0.25}
TRUNCATED_DEVIATION = 0.87962566  # Of a unit normal cut off at two deviations.
WHITENING_VALUES = 2**22  # How many numbers of training patches the covariance is taken from.
WHITENING_EPSILON = 5e-4


def initial_weights(architecture: Architecture, dataset: Dataset, seed: int) -> dict[str, np.ndarray]:
    """Every weight of the network. Each depends on the seed and its own name, and on no other layer."""
    return {
        name: _draw(weight, dataset, np.random.default_rng([seed, zlib.crc32(name.encode())])).astype(np.float32)
        for name, weight in architecture.weights.items()
    }


def _draw(weight: Weight, dataset: Dataset, random: np.random.Generator) -> np.ndarray:
    if weight.init == "whitening":
        return _whitening(weight.shape, dataset)
    if weight.init == "identity":
        rows, columns, channels, features = weight.shape
        kernel = random.uniform(-1, 1, weight.shape) / math.sqrt(weight.fans[0])
        kernel[..., :channels] = 0
        kernel[(rows - 1) // 2, (columns - 1) // 2] += np.eye(channels, features)
        return kernel
    if weight.init in CONSTANTS:
        return np.full(weight.shape, CONSTANTS[weight.init])
    if weight.init == "codes":
        glyphs = digit_codes(dataset.classes)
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


def _whitening(shape: tuple[int, ...], dataset: Dataset) -> np.ndarray:
    """Filters that give uncorrelated outputs of unit variance: each principal direction of the patches, then minus it.

    The strongest directions come first. If there are more features than filters, the filters repeat.
    """
    rows, columns, channels, features = shape
    train, preprocessing = dataset.train, dataset.preprocessing
    count = min(len(train), max(16, WHITENING_VALUES // (preprocessing.shape.size * rows * columns)))
    images = train.images(np.arange(count) * len(train) // count) * np.array(preprocessing.scale) + preprocessing.offset
    spare = [max(0, size - length) for size, length in zip((rows, columns), images.shape[1:], strict=False)]
    images = np.pad(images, ((0, 0), (0, spare[0]), (0, spare[1]), (0, 0)))
    patches = np.lib.stride_tricks.sliding_window_view(images, shape[:3], (1, 2, 3)).reshape(
        -1, rows * columns * channels
    )
    variances, directions = np.linalg.eigh(patches.T @ patches / len(patches))
    filters = (directions / np.sqrt(variances + WHITENING_EPSILON))[:, ::-1]
    number = np.arange(features)
    return (filters[:, number // 2 % len(filters)] * (-1) ** number).reshape(shape)
