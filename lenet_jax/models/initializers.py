"""The initializers of the bundled layers. They use NumPy, because compiling one in jax takes longer than most runs."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

import numpy as np

if TYPE_CHECKING:
    from lenet_jax.data.dataset import Dataset

Initializer = Callable[[np.random.Generator, tuple[int, ...], "Dataset | None"], np.ndarray]
"""Draws an array of a shape. It has the data set in a run, and not in Flax's `init`."""
InitializerName = Literal[
    "lecun_normal", "he_normal", "he_uniform", "glorot_normal", "glorot_uniform", "xavier", "zeros", "ones"
]

TRUNCATED_DEVIATION = 0.87962566  # Of a unit normal cut off at two deviations.
WHITENING_VALUES = 2**22  # How many numbers of training patches the covariance is taken from.
WHITENING_EPSILON = 5e-4


def constant(value: float) -> Initializer:
    return lambda _, shape, __: np.full(shape, value)


def named(name: InitializerName, fan_in: float, fan_out: float) -> Initializer:
    """The initializer of a kernel in which each output reads `fan_in` values, and each input reaches `fan_out`."""
    if name in ("zeros", "ones"):
        return constant(name == "ones")
    family, _, distribution = name.partition("_")
    deviation = math.sqrt({"lecun": 1 / fan_in, "he": 2 / fan_in}.get(family, 2 / (fan_in + fan_out)))

    def draw(random: np.random.Generator, shape: tuple[int, ...], _: object) -> np.ndarray:
        if distribution == "uniform":
            return random.uniform(-1, 1, shape) * (math.sqrt(3) * deviation)
        values = random.standard_normal(shape, np.float32)
        if name == "xavier":
            return values * deviation
        while (outside := np.abs(values) > 2).any():
            values[outside] = random.standard_normal(outside.sum(), np.float32)
        return values * (deviation / TRUNCATED_DEVIATION)

    return draw


def identity(random: np.random.Generator, shape: tuple[int, ...], _: object) -> np.ndarray:
    """A convolution whose first maps copy its input. Any further ones are random."""
    rows, columns, channels, features = shape
    kernel = random.uniform(-1, 1, shape) / math.sqrt(rows * columns * channels)
    kernel[..., :channels] = 0
    kernel[(rows - 1) // 2, (columns - 1) // 2] += np.eye(channels, features)
    return kernel


def whitening(_: object, shape: tuple[int, ...], dataset: "Dataset | None") -> np.ndarray:
    """Filters that give uncorrelated outputs of unit variance: each principal direction of the patches, then minus it.

    The strongest directions come first. If there are more features than filters, the filters repeat. With no data,
    the pixels are taken to be uncorrelated already.
    """
    covariance = np.eye(math.prod(shape[:3])) if dataset is None else _patch_covariance(dataset, *shape[:3])
    variances, directions = np.linalg.eigh(covariance)
    filters = (directions / np.sqrt(variances + WHITENING_EPSILON))[:, ::-1]
    number = np.arange(shape[3])
    return (filters[:, number // 2 % len(filters)] * (-1) ** number).reshape(shape)


def _patch_covariance(dataset: "Dataset", rows: int, columns: int, channels: int) -> np.ndarray:
    train, preprocessing = dataset.train, dataset.preprocessing
    count = min(len(train), max(16, WHITENING_VALUES // (preprocessing.shape.size * rows * columns)))
    images = train.images(np.arange(count) * len(train) // count) * np.array(preprocessing.scale) + preprocessing.offset
    spare = [max(0, size - length) for size, length in zip((rows, columns), images.shape[1:], strict=False)]
    images = np.pad(images, ((0, 0), (0, spare[0]), (0, spare[1]), (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(images, (rows, columns, channels), (1, 2, 3))
    patches = windows.reshape(-1, rows * columns * channels)
    return patches.T @ patches / len(patches)
