"""Augmentation, inside the compiled step: geometry as one resampling, then changes to the pixels, then mixing."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from lenet_jax import noise
from lenet_jax.config import registry
from lenet_jax.config.augment import AugmentSpec
from lenet_jax.errors import UserError
from lenet_jax.runtime import settings
from lenet_jax.training.augmentations.geometry import Source
from lenet_jax.training.augmentations.stages import Draws, Stage, centred, stage_of

Operations = tuple[registry.Augmentation, ...]


def augmented(operations: Operations, pixels: jax.Array, keys: jax.Array) -> jax.Array:
    """Change uint8 images [batch, height, width, channels], each by its own key. Values keep the scale of 0 to 255."""
    if not operations:
        return pixels
    drawn = _drawn(operations, keys)
    images = _moved(_in_stage("geometry", drawn), pixels).astype(jnp.float32)
    for operation, draws in drawn:
        if stage_of(operation) == "pixels":
            images = registry.call(operation, draws, images)
        elif stage_of(operation) == "one image":
            images = jax.vmap(functools.partial(_one_image, operation))(draws.keys, images)
    return images


def mixes(operations: Operations) -> bool:
    """Whether each image needs a partner."""
    return any(stage_of(operation) == "mixing" for operation in operations)


def mixed(
    operations: Operations, images: jax.Array, partners: jax.Array, keys: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Images mixed with their partners, and the share [batch] that each keeps of itself."""
    mixing = _in_stage("mixing", _drawn(operations, keys))
    shares = (registry.call(operation, draws, images.shape[1:3]) for operation, draws in mixing)
    kept = functools.reduce(jnp.multiply, shares)
    return partners + kept[..., None] * (images - partners), kept.mean((1, 2))


def preview(spec: AugmentSpec, images: np.ndarray, seed: int) -> np.ndarray:
    """One augmented version of each uint8 image."""

    partners = np.random.default_rng(seed).permutation(len(images))  # The images may be sorted by class.

    def changed(pixels: jax.Array, keys: jax.Array) -> jax.Array:
        found = augmented(spec.operations, pixels, keys)
        return mixed(spec.operations, found, found[partners], keys)[0] if mixes(spec.operations) else found

    settings.configure()
    keys = noise.fold(np.uint32(seed), noise.AUGMENT, np.arange(len(images)))
    return np.rint(jax.jit(changed)(images, keys)).clip(0, 255).astype(np.uint8)


def _drawn(operations: Operations, keys: jax.Array) -> list[tuple[registry.Augmentation, Draws]]:
    """Each operation, with its random numbers."""
    count = len(operations)
    pairs = 2 * noise.uniform(keys, jnp.arange(2 * count)[:, None]) - 1
    pairs = lax.optimization_barrier(pairs.reshape(count, 2, -1, 1, 1))
    return [
        (operation, Draws(pairs[number, 0], pairs[number, 1], noise.fold(keys, 2 * count + number)))
        for number, operation in enumerate(operations)
    ]


def _in_stage(
    stage: Stage, drawn: list[tuple[registry.Augmentation, Draws]]
) -> list[tuple[registry.Augmentation, Draws]]:
    return [(operation, draws) for operation, draws in drawn if stage_of(operation) == stage]


def _one_image(operation: registry.Augmentation, bits: jax.Array, image: jax.Array) -> jax.Array:
    """A user's augmentation, which takes a key of jax's and values from 0 to 1."""
    key = jax.random.wrap_key_data(noise.fold(bits, jnp.arange(2)), impl="threefry2x32")
    changed = registry.call(operation, key, image / 255)
    if (found := getattr(changed, "shape", None)) != image.shape:
        raise UserError(
            f"the augmentation `{operation.type}` turns an image of the shape {image.shape} into {found}. "
            "Return one image of the same shape: [height, width, channels]."
        )
    return changed.astype(jnp.float32) * 255


def _moved(geometry: list[tuple[registry.Augmentation, Draws]], pixels: jax.Array) -> jax.Array:
    """Work back from each output pixel to the place that it shows, and read the image there."""
    if not geometry:
        return pixels
    count, height, width, _ = pixels.shape
    y, x = (jnp.broadcast_to(row[:, None, None, None], (3, count, 1, 1)) for row in jnp.eye(3)[:2])
    source = Source(height, width, y, x)
    for operation, draws in reversed(geometry):
        source = registry.call(operation, draws, source)
    y, x = (
        by[0] * centred(height)[:, None] + by[1] * centred(width) + by[2] + (size - 1) / 2
        for by, size in zip(lax.optimization_barrier((source.y, source.x)), (height, width), strict=True)
    )
    if source.bend is not None:
        y, x = y + source.bend[0], x + source.bend[1]
    return _sampled(pixels, y, x, source.between_pixels)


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
