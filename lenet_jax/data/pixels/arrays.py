"""Pixels in arrays: flat or square, bytes or floats, with channels first, last or absent."""

import math

import numpy as np

from lenet_jax.config.data import MAX_CHANNELS
from lenet_jax.config.shapes import Pair
from lenet_jax.data.limits import MAX_PIXELS
from lenet_jax.data.scratch import pieces
from lenet_jax.errors import UserError


def row_shape(values: int, shape: Pair | None = None, square_too: bool = True) -> tuple[int, int, int] | None:
    """The image that a flat row of this many values holds, grey or colour: one of `shape`, or a square."""
    sizes = [shape] if shape else []
    if square_too or not shape:
        sizes += [(side, side) for side in (math.isqrt(values), math.isqrt(values // 3)) if side > 1]
    return next(((*size, depth) for size in sizes for depth in (1, 3) if math.prod(size) * depth == values), None)


def as_images(array: np.ndarray, shape: Pair | None = None, square_too: bool = False) -> np.ndarray:
    """A view of an array as [count, height, width, channels]. `shape` is the size of the image in a flat row."""
    if array.dtype.kind not in "buif":
        raise UserError(f"the images hold `{array.dtype}`, not numbers. Give arrays of one size, of bytes or floats.")
    if array.ndim not in (2, 3, 4) or not array.size:
        raise UserError(f"an array of shape {array.shape} holds no images. Give [count, height, width].")
    if array[0].size > MAX_PIXELS:
        raise UserError(f"each image has {array[0].size:,} values, past the limit of {MAX_PIXELS:,}. Shrink them.")
    if array.ndim == 2:
        return _from_rows(array, shape, square_too)
    if shape and not square_too:
        raise UserError("`data.shape` has no effect, because the images are not flat. To resize them, use `data.size`.")
    if array.ndim == 3:
        return array[..., None]
    return array if _channels_come_last(*array.shape[1:]) else array.transpose(0, 2, 3, 1)


def _channels_come_last(first: int, middle: int, last: int) -> bool:
    if min(first, last) > MAX_CHANNELS:
        raise UserError(f"images of shape {first, middle, last} have no axis of 1 to {MAX_CHANNELS} channels.")
    if last in (1, 3, 4) or first in (1, 3, 4):
        return last in (1, 3, 4)
    if max(first, last) <= MAX_CHANNELS and middle in (first, last):  # Two equal axes are the sides of a square.
        return middle == first
    return last < first


def _from_rows(rows: np.ndarray, shape: Pair | None, square_too: bool) -> np.ndarray:
    found = row_shape(rows.shape[1], shape, square_too)
    if found is None:
        wanted = f"a {shape[0]}x{shape[1]}" if shape else "a square"
        raise UserError(
            f"a row has {rows.shape[1]:,} pixel values, which is not {wanted} image in grey or RGB. "
            "Remove any other columns, or give the size as `data.shape=[HEIGHT,WIDTH]`."
        )
    height, width, channels = found
    by_pixel = rows.reshape(len(rows), height, width, channels)
    if channels == 1:
        return by_pixel
    # Both orders are common, and the wrong one turns a picture to noise.
    by_plane = rows.reshape(len(rows), channels, height, width).transpose(0, 2, 3, 1)
    return by_plane if _roughness(by_plane) < 0.9 * _roughness(by_pixel) else by_pixel


def _roughness(images: np.ndarray) -> float:
    sample = np.nan_to_num(next(pieces(images, 256)).astype(np.float32), posinf=0, neginf=0)
    return float(sum(np.abs(np.diff(sample, axis=axis)).sum() for axis in (1, 2)))


def has_alpha(images: np.ndarray) -> bool:
    """Whether the last of four channels is transparency, which an array does not say, and not a band like the rest."""
    if images.shape[3] != 4:
        return False
    sample = next(pieces(images[:: -(-len(images) // 64)]))
    alpha, colours = sample[..., 3], sample[..., :3]
    clear = alpha == 0
    either = np.mean(clear | (alpha == alpha.max()))
    # A cut-out is clear or opaque but for its edge. A drawing is all edge, but has no colour of its own where clear.
    return bool(either > 0.95 or (either > 0.5 and clear.any() and not np.ptp(colours[clear] * 1.0, axis=0).any()))
