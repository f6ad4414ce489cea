"""The size and the channels that images get when the config leaves them open."""

import math

import numpy as np

from lenet_jax.config.shapes import Pair, Shape

LARGEST_KEPT = 96
PHOTO_SIDE = 64


def choose_shape(originals: np.ndarray, size: Pair | None, channels: int | None) -> Shape:
    """The shape for images whose own shapes are the rows of `originals`. Rows of zeros are unreadable files."""
    originals = originals[originals[:, 0] > 0]
    if not len(originals):
        originals = np.array([[PHOTO_SIDE, PHOTO_SIDE, 1]])
    channels = channels or (3 if originals[:, 2].max() > 1 else 1)
    return Shape(*(size or _size(originals[:, :2])), channels)


def _size(sizes: np.ndarray) -> Pair:
    height, width = (int(side) for side in np.median(sizes, axis=0))
    if (sizes == (height, width)).all(1).mean() <= 0.5:  # No size has a majority.
        side = min(PHOTO_SIDE, round(math.sqrt(height * width)))
        return side, side
    if height * width <= LARGEST_KEPT**2:
        return height, width
    ratio = PHOTO_SIDE / math.sqrt(height * width)
    return max(1, round(height * ratio)), max(1, round(width * ratio))
