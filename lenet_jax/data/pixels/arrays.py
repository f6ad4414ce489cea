"""Pixels in arrays: flat or square, bytes or floats, with channels first, last or absent."""

import math
from collections.abc import Iterator

import numpy as np

from lenet_jax.config.shapes import Pair
from lenet_jax.data.limits import MAX_PIXELS
from lenet_jax.data.scratch import pieces
from lenet_jax.errors import UserError

_ROUNDING = 1e-3
_FAINTEST_WHITE = 4  # Fractions that peak between 1 and this are neither 0-1 nor bytes.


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
    if array.shape[3] in (1, 3, 4):
        return array
    if array.shape[1] in (1, 3, 4):
        return array.transpose(0, 2, 3, 1)
    raise UserError(f"an array of shape {array.shape} has no axis of 1, 3 or 4 channels. Give grey, RGB or RGBA.")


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


def white_level(images: np.ndarray) -> int:
    """The value that stands for white: 1, 255 or 65,535."""
    if images.dtype == np.uint8:
        return 255
    extremes = np.array([(piece.min(), piece.max()) for piece in pieces(images)], np.float64)
    low, high = extremes.min(), extremes.max()
    if not np.isfinite(extremes).all():
        raise UserError("some pixels are missing, infinite or not numbers. Fill them in, or remove those images.")
    if high > 255 and images.dtype.kind == "u" and images.dtype.itemsize == 2:
        return 65535
    if low >= -_ROUNDING and high <= 1 + _ROUNDING:
        return 1
    if low < -_ROUNDING or high >= 255.5 or (high < _FAINTEST_WHITE and high % 1):
        raise UserError(
            f"the pixels run from {low:g} to {high:g}. Scale them to 0-1 or 0-255; normalising is done for you."
        )
    return 255


def as_bytes(images: np.ndarray, white: int, most: int) -> Iterator[np.ndarray]:
    """Images as uint8, at most `most` at a time."""
    for piece in pieces(images, most):
        yield piece if piece.dtype == np.uint8 else (piece * np.float32(255 / white)).round().astype(np.uint8)
