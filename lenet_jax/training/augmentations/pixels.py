"""Augmentations that change the values of float images [batch, height, width, channels], from 0 to 255."""

from typing import Annotated

import jax
import jax.numpy as jnp

from lenet_jax.config.registry import augmentation
from lenet_jax.config.spec import TRACED, Fraction
from lenet_jax.training.augmentations.stages import Draws, Probability, centred, stage

MID_GREY = 127.5


@augmentation("brightness")
@stage("pixels")
def brightness(draws: Draws, images: jax.Array, amount: Probability) -> jax.Array:
    """Scales the pixels by a factor within 1 +- `amount`."""
    return jnp.clip(images * (1 + amount * draws.first[..., None]), 0, 255)


@augmentation("contrast")
@stage("pixels")
def contrast(draws: Draws, images: jax.Array, amount: Probability) -> jax.Array:
    """Scales the pixels' distance from the image's mean by a factor within 1 +- `amount`."""
    mean = images.mean((1, 2, 3), keepdims=True)
    return jnp.clip(mean + (images - mean) * (1 + amount * draws.first[..., None]), 0, 255)


@augmentation("cutout")
@stage("pixels")
def cutout(draws: Draws, images: jax.Array, size: Annotated[Fraction, TRACED]) -> jax.Array:
    """Paints a square mid-grey. Its side is the share `size` of the image's shorter side."""
    _, height, width, _ = images.shape
    half = size * min(height, width) / 2
    rows = abs(centred(height)[:, None, None] - draws.first[..., None] * height / 2) < half
    columns = abs(centred(width)[:, None] - draws.second[..., None] * width / 2) < half
    return jnp.where(rows & columns, MID_GREY, images)
