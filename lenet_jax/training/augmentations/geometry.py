"""Augmentations that move pixels. Each changes where an output pixel is read from, so that all make one resampling."""

from typing import Annotated, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field, NonNegativeFloat

from lenet_jax import noise
from lenet_jax.config.registry import augmentation
from lenet_jax.config.spec import TRACED, Fraction
from lenet_jax.training.augmentations.stages import Draws, Probability, stage

Pixels = Annotated[NonNegativeFloat, TRACED]
Share = Annotated[Fraction, TRACED]
ONE = np.eye(3, dtype=np.float32)[2][:, None, None, None]


class Source(NamedTuple):
    """Where the output's pixels are read from, measured from the centre."""

    height: int
    width: int
    y: jax.Array  # [3, batch, 1, 1]: the factors of the output's row, of its column, and of 1
    x: jax.Array
    bend: jax.Array | None = None  # [2, batch, height, width], added to both
    between_pixels: bool = False


@augmentation("shift")
@stage("geometry")
def shift(draws: Draws, source: Source, pixels: Pixels) -> Source:
    """Moves by up to `pixels` whole pixels along each axis."""
    down, across = (jnp.floor(draw * (jnp.floor(pixels) + 0.5) + 0.5) for draw in (draws.first, draws.second))
    return source._replace(y=source.y + ONE * down, x=source.x + ONE * across)


@augmentation("flip")
@stage("geometry")
def flip(
    draws: Draws, source: Source, axis: Literal["horizontal", "vertical"] = "horizontal", probability: Probability = 0.5
) -> Source:
    """Mirrors left and right, or top and bottom."""
    sign = jnp.where(draws.first + 1 < 2 * probability, -1, 1)
    return source._replace(x=source.x * sign) if axis == "horizontal" else source._replace(y=source.y * sign)


@augmentation("rotate")
@stage("geometry")
def rotate(draws: Draws, source: Source, degrees: Annotated[float, Field(ge=0, le=180), TRACED]) -> Source:
    """Turns about the centre by up to `degrees` either way."""
    angle = jnp.radians(degrees) * draws.first
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    return source._replace(y=cos * source.y - sin * source.x, x=sin * source.y + cos * source.x, between_pixels=True)


@augmentation("zoom")
@stage("geometry")
def zoom(draws: Draws, source: Source, amount: Share, squeeze: Share = 0.0) -> Source:
    """Scales by a factor within 1 +- `amount`, then widens and flattens by one within 1 +- `squeeze`."""
    scale, flatten = 1 + amount * draws.first, 1 + squeeze * draws.second
    return source._replace(y=source.y * flatten / scale, x=source.x / (flatten * scale), between_pixels=True)


@augmentation("shear")
@stage("geometry")
def shear(draws: Draws, source: Source, degrees: Annotated[float, Field(ge=0, lt=90), TRACED]) -> Source:
    """Slants sideways by up to `degrees` either way."""
    return source._replace(x=source.x + source.y * jnp.tan(jnp.radians(degrees) * draws.first), between_pixels=True)


@augmentation("elastic")
@stage("geometry")
def elastic(draws: Draws, source: Source, pixels: Pixels, grid: Annotated[int, Field(ge=2, le=64)] = 4) -> Source:
    """Bends the image: the points of a `grid` x `grid` mesh each move by up to `pixels`, and the rest follows."""
    mesh = 2 * noise.uniform(draws.keys[:, None, None], jnp.arange(2 * grid * grid).reshape(2, 1, grid, grid)) - 1
    rows, columns = (
        np.cos(np.pi / 2 * np.minimum(abs(np.linspace(0, grid - 1, size)[:, None] - np.arange(grid)), 1)) ** 2
        for size in (source.height, source.width)
    )
    bend = jnp.einsum("dnij,yi,xj->dnyx", mesh * pixels, rows, columns)
    return source._replace(bend=bend if source.bend is None else source.bend + bend, between_pixels=True)
