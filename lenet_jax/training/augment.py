"""Augmentation, inside the compiled step. All geometry becomes one resampling; tone and cutout follow it."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from lenet_jax.config import augment
from lenet_jax.network import noise
from lenet_jax.runtime import settings

MID_GREY = 127.5


def augmented(operations: tuple[augment.Operation, ...], pixels: jax.Array, keys: jax.Array) -> jax.Array:
    """Change uint8 images [batch, height, width, channels], each by its own key. Values stay within 0 to 255."""
    if not operations:
        return pixels
    # [operation, draw, batch, 1, 1], each from -1 to 1.
    draws = 2 * noise.uniform(keys, jnp.arange(len(operations) * 2)[:, None]) - 1
    draws = lax.optimization_barrier(draws.reshape(len(operations), 2, -1, 1, 1))
    images = _moved(operations, pixels, draws, keys).astype(jnp.float32)
    _, height, width, _ = images.shape
    for operation, (first, second) in zip(operations, draws[..., None], strict=True):
        match operation:
            case augment.Tone():
                pivot = images.mean((1, 2, 3), keepdims=True) if operation.type == "contrast" else 0
                images = jnp.clip(pivot + (images - pivot) * (1 + operation.amount * first), 0, 255)
            case augment.Cutout():
                half = operation.size * min(height, width) / 2
                rows = abs(_centred(height)[:, None, None] - first * height / 2) < half
                columns = abs(_centred(width)[:, None] - second * width / 2) < half
                images = jnp.where(rows & columns, MID_GREY, images)
    return images


def _moved(
    operations: tuple[augment.Operation, ...], pixels: jax.Array, draws: jax.Array, keys: jax.Array
) -> jax.Array:
    """Work back from each output pixel to the place that it shows, and read the image there."""
    count, height, width, _ = pixels.shape
    # Each coordinate is a combination of (row, column, 1) from the centre, plus any elastic displacement.
    y, x = (jnp.broadcast_to(row[:, None, None, None], (3, count, 1, 1)) for row in jnp.eye(3)[:2])
    one = jnp.eye(3)[2][:, None, None, None]
    bend = None
    for number, operation in reversed(list(enumerate(operations))):
        first, second = draws[number]
        match operation:
            case augment.Shift():
                reach = jnp.floor(operation.pixels) + 0.5
                y, x = y + one * jnp.floor(first * reach + 0.5), x + one * jnp.floor(second * reach + 0.5)
            case augment.Flip():
                sign = jnp.where(first + 1 < 2 * operation.probability, -1, 1)
                y, x = (y, x * sign) if operation.axis == "horizontal" else (y * sign, x)
            case augment.Rotate():
                angle = jnp.radians(operation.degrees) * first
                y, x = jnp.cos(angle) * y - jnp.sin(angle) * x, jnp.sin(angle) * y + jnp.cos(angle) * x
            case augment.Zoom():
                scale, squeeze = 1 + operation.amount * first, 1 + operation.squeeze * second
                y, x = y * squeeze / scale, x / (squeeze * scale)
            case augment.Shear():
                x = x + y * jnp.tan(jnp.radians(operation.degrees) * first)
            case augment.Elastic():
                field = _elastic_field(operation, noise.fold(keys, 2 * len(operations) + number), height, width)
                bend = field if bend is None else bend + field
    if all(isinstance(operation, augment.Tone | augment.Cutout) for operation in operations):
        return pixels
    y, x = (
        by[0] * _centred(height)[:, None] + by[1] * _centred(width) + by[2] + (size - 1) / 2
        for by, size in zip(lax.optimization_barrier((y, x)), (height, width), strict=True)
    )
    if bend is not None:
        y, x = y + bend[0], x + bend[1]
    between = (augment.Rotate, augment.Zoom, augment.Shear, augment.Elastic)
    return _sampled(pixels, y, x, any(isinstance(operation, between) for operation in operations))


def _centred(size: int) -> np.ndarray:
    return np.arange(size, dtype=np.float32) - (size - 1) / 2


def _elastic_field(operation: augment.Elastic, keys: jax.Array, height: int, width: int) -> jax.Array:
    """Smooth displacements [2, batch, height, width], eased between the points of a coarse mesh."""
    grid = operation.grid
    mesh = 2 * noise.uniform(keys[:, None, None], jnp.arange(2 * grid * grid).reshape(2, 1, grid, grid)) - 1
    rows, columns = (
        np.cos(np.pi / 2 * np.minimum(abs(np.linspace(0, grid - 1, size)[:, None] - np.arange(grid)), 1)) ** 2
        for size in (height, width)
    )
    return jnp.einsum("dnij,yi,xj->dnyx", mesh * operation.pixels, rows, columns)


def _sampled(pixels: jax.Array, y: jax.Array, x: jax.Array, bilinear: bool) -> jax.Array:
    """The images at coordinates [batch, height, width]. Beyond the border, edge pixels repeat."""
    count, height, width, channels = pixels.shape
    # One 32-bit word holds all that a lookup needs: a grey pixel's 2x2 neighbourhood, or a colour pixel's channels.
    corners = [(0, 0), (0, 1), (1, 0), (1, 1)] if bilinear else [(0, 0)]
    framed = jnp.pad(lax.optimization_barrier(pixels), ((0, 0), (0, 1), (0, 1), (0, 0))).astype(jnp.uint32)
    planes = [framed[:, i : i + height, j : j + width, c] for c in range(channels) for i, j in corners]
    words = [sum(plane << 8 * n for n, plane in enumerate(planes[i : i + 4])) for i in range(0, len(planes), 4)]

    y, x = jnp.clip(y, 0, height - 1), jnp.clip(x, 0, width - 1)
    top, left = (y.astype(jnp.int32), x.astype(jnp.int32)) if bilinear else (jnp.rint(y), jnp.rint(x))
    index = (jnp.arange(count)[:, None, None] * height + top.astype(jnp.int32)) * width + left.astype(jnp.int32)
    words, index = lax.optimization_barrier((words, index))
    found = lax.optimization_barrier([jnp.ravel(word).at[index].get(mode="promise_in_bounds") for word in words])
    values = [(found[n // 4] >> 8 * (n % 4) & 255).astype(jnp.int32).astype(jnp.float32) for n in range(len(planes))]
    if bilinear:
        for share in (x - left, y - top):
            values = [a + (b - a) * share for a, b in zip(values[::2], values[1::2], strict=True)]
    return jnp.stack(values, 3)


def preview(spec: augment.AugmentSpec, images: np.ndarray, seed: int) -> np.ndarray:
    """One augmented version of each uint8 image."""
    settings.configure()
    keys = noise.fold(np.uint32(seed), noise.AUGMENT, np.arange(len(images)))
    return np.rint(jax.jit(augmented, static_argnums=0)(spec.operations, images, keys)).astype(np.uint8)
