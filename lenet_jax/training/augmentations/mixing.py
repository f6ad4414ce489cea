"""Augmentations that mix an image with another of its batch, and their labels likewise.

Each gives the share that an image keeps of itself, at each pixel: [batch, height or 1, width or 1].
"""

from typing import Annotated

import jax
import jax.numpy as jnp
from pydantic import PositiveFloat

from lenet_jax import noise
from lenet_jax.config.registry import augmentation
from lenet_jax.config.spec import TRACED
from lenet_jax.training.augmentations.stages import Draws, Probability, centred, stage

Alpha = Annotated[PositiveFloat, TRACED]


@augmentation("mixup")
@stage("mixing")
def mixup(draws: Draws, size: tuple[int, int], alpha: Alpha = 0.2, probability: Probability = 1.0) -> jax.Array:
    """Blends the two images. The share that is kept comes from Beta(alpha, alpha)."""
    return _kept(draws, alpha, probability)


@augmentation("cutmix")
@stage("mixing")
def cutmix(draws: Draws, size: tuple[int, int], alpha: Alpha = 1.0, probability: Probability = 1.0) -> jax.Array:
    """Pastes a box from the other image. Its area comes from Beta(alpha, alpha), less what falls over the border."""
    side, (height, width) = jnp.sqrt(1 - _kept(draws, alpha, probability)), size
    rows = abs(centred(height)[:, None] - draws.first * height / 2) < side * height / 2
    columns = abs(centred(width) - draws.second * width / 2) < side * width / 2
    return 1.0 - (rows & columns)


def _kept(draws: Draws, alpha: float, probability: float) -> jax.Array:
    """A draw from Beta(alpha, alpha) with that probability, and otherwise 1."""
    radius, angle, coin = (noise.uniform(draws.keys[:, None, None], number) for number in range(3))
    # Student's t with 2 * alpha degrees of freedom, by the polar method, maps onto this distribution. Unlike
    # `jax.random.beta`, that needs no loop that rejects draws.
    t = jnp.sqrt((1 - radius) ** (-1 / alpha) - 1) * jnp.cos(2 * jnp.pi * angle)
    return jnp.where(coin < probability, (1 + jnp.sin(jnp.arctan(t))) / 2, 1)
