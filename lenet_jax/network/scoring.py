"""Logits for stored images: the one forward pass of validation, testing and prediction."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lenet_jax.config.architecture import Architecture
from lenet_jax.config.data import Preprocessing
from lenet_jax.network import runtime
from lenet_jax.network.lowering import Target
from lenet_jax.network.module import Network, as_variables

Normalisation = tuple[Any, Any]
"""The scale and the offset of each channel."""


def normalisation(preprocessing: Preprocessing) -> Normalisation:
    return np.array(preprocessing.scale, np.float32), np.array(preprocessing.offset, np.float32)


def normalised(pixels: jax.Array, by: Normalisation) -> jax.Array:
    return pixels.astype(jnp.float32) * by[0] + by[1]


def logits(network: Network, views: int, variables: Any, by: Normalisation, pixels: jax.Array) -> jax.Array:
    """The mean logits over the first `views` of: the images and their mirrors, in place and moved by a pixel."""
    images = normalised(pixels, by)
    _, height, width, _ = images.shape
    versions = [images, images[:, :, ::-1]]
    framed = [jnp.pad(version, ((0, 0), (1, 1), (1, 1), (0, 0)), "edge") for version in versions * (views > 2)]
    versions += [frame[:, start : start + height, start : start + width] for start in (0, 2) for frame in framed]
    # True float32 on every backend, so that a stored model gives the same answers everywhere.
    with jax.default_matmul_precision("highest"):
        if views == 1:
            return network.apply(variables, images)  # type: ignore[return-value]
        return jax.lax.map(functools.partial(network.apply, variables), jnp.stack(versions[:views])).mean(0)


def scoring_batch(architecture: Architecture, target: Target) -> int:
    """How many images to score at once: what fits a CPU's cache, or what keeps an accelerator busy."""
    values, most = (2**19, 256) if target.platform == "cpu" else (2**28 // target.population, 1024)
    return int(np.clip(values // architecture.largest_map // 16 * 16, 16, most))


def in_batches(
    score: Callable[[np.ndarray], Any], images: Callable[[slice], np.ndarray], count: int, size: int
) -> list:
    """The results of `score` on consecutive batches of one size. The last is filled up with blank images."""
    batches = (images(slice(start, start + size)) for start in range(0, count, size))
    return [score(np.pad(b, ((0, size - len(b)), (0, 0), (0, 0), (0, 0))) if len(b) < size else b) for b in batches]


@functools.lru_cache(maxsize=8)
def _jitted(architecture: Architecture, target: Target, views: int) -> Callable[..., jax.Array]:
    function = functools.partial(logits, Network(architecture, target), views)
    return jax.jit(function, compiler_options=runtime.compiler_options(target.platform))


class Scorer:
    """A trained network on the default device. Call it with uint8 [n, height, width, channels] for [n, classes]."""

    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        preprocessing: Preprocessing,
        views: int = 1,
    ) -> None:
        runtime.configure()
        target = Target(jax.default_backend())
        self._classes = architecture.classes
        self._batch = scoring_batch(architecture, target)
        constants = jax.device_put((as_variables(architecture, weights), normalisation(preprocessing)))
        self._score = functools.partial(_jitted(architecture, target, views), *constants)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        parts = in_batches(self._score, images.__getitem__, len(images), self._batch)
        return np.concatenate([np.empty((0, self._classes), np.float32), *parts])[: len(images)]
