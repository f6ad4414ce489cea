"""The size, the channels and the fit that images get when the config leaves them open."""

import math

import numpy as np

from lenet_jax.config.data import Fit
from lenet_jax.config.shapes import Pair, Shape

LARGEST_KEPT = 96
PHOTO_SIDE = 64
SHORTEST_SIDE = 28
SMALLEST_PHOTO = 32
LEAST_KEPT_BY_CROP = 0.9


def choose_shape(
    originals: np.ndarray, size: Pair | None, channels: int | None, fit: Fit | None, photo_side: int | None = None
) -> Shape:
    """The shape for images whose own shapes are the rows of `originals`."""
    sizes, channels = originals[:, :2], channels or _channels(originals[:, 2])
    if photo_side and not size and is_photo(shape := Shape(*_photo_size(sizes, photo_side), channels)):
        return shape
    return Shape(*(size or _size(sizes, fit)), channels)


def is_photo(shape: Shape) -> bool:
    """Whether images of this shape suit a pretrained backbone: all but small grey ones, icons and stacks of bands."""
    area = shape.height * shape.width
    return area >= SMALLEST_PHOTO**2 if shape.channels == 3 else shape.channels == 1 and area > LARGEST_KEPT**2


def choose_fit(originals: np.ndarray, shape: Shape, photo_side: int | None = None) -> Fit:
    """Crop if that cuts little from every picture, or else pad. A pretrained backbone does better with a stretch."""
    whole: Fit = "stretch" if photo_side and is_photo(shape) else "pad"
    ratios = originals[:, 1] / originals[:, 0] * (shape.height / shape.width)
    return "crop" if np.minimum(ratios, 1 / ratios).min() >= LEAST_KEPT_BY_CROP else whole


def _channels(bands: np.ndarray) -> int:
    commonest = int(np.bincount(bands).argmax())
    return 3 if commonest == 1 and (bands == 3).any() else commonest


def _size(sizes: np.ndarray, fit: Fit | None) -> Pair:
    height: float
    width: float
    height, width = (int(side) for side in np.median(sizes, axis=0))
    if (sizes == (height, width)).all(1).mean() > 0.5:
        if height * width <= LARGEST_KEPT**2:
            return int(height), int(width)
    else:
        stretch = 1 if fit else math.sqrt(_usual_proportions(sizes))  # A fit that was named gets a square.
        side = math.sqrt(height * width)
        height, width = side / stretch, side * stretch
    ratio = PHOTO_SIDE / math.sqrt(height * width)
    ratio = min(1, ratio if fit else max(ratio, SHORTEST_SIDE / min(height, width)))
    return max(1, round(height * ratio)), max(1, round(width * ratio))


def _photo_size(sizes: np.ndarray, most: int) -> Pair:
    """Never larger than the pictures, and coarse, since features are cached for pictures as they were fitted."""
    height, width = np.median(sizes, axis=0)
    side = math.sqrt(height * width)
    if (sizes == (height, width)).all(1).mean() > 0.5:
        stretch = math.sqrt(width / height)
    else:
        side, stretch = side // 16 * 16 or side, 2 ** (round(4 * math.log2(_usual_proportions(sizes))) / 8)
    side = min(side, most)
    return max(1, round(side / stretch)), max(1, round(side * stretch))


def _usual_proportions(sizes: np.ndarray) -> float:
    """Width over height. If that varies, a round value between the quartiles, which a few more pictures do not move."""
    low, median, high = np.quantile(sizes[:, 1] / sizes[:, 0], [0.25, 0.5, 0.75])
    return median if low > LEAST_KEPT_BY_CROP * high else math.sqrt(2 ** round(math.log2(low * high)))
