"""The printed box that a form puts around each character."""

import numpy as np
from scipy import ndimage

MIN_SIDE = 12  # Pixels. In anything smaller, a box cannot be told from a `0`.
MIN_FILL = 0.94  # Of the smallest rectangle around it. An oval fills 0.79.
MAX_LINE = 0.12  # The line's width, as a share of the shorter side. A bolder outline is a character.
_TURNS = np.radians(np.arange(-15, 15.5, 0.5))


def inside_of_box(marks: np.ndarray) -> np.ndarray | None:
    """The pixels within the line of a closed box, if that is the largest shape among the marks."""
    shapes, count = ndimage.label(ndimage.binary_fill_holes(marks))
    if not count:
        return None
    shape = shapes == 1 + np.bincount(shapes.ravel())[1:].argmax()
    side = min(shape.any(axis=0).sum(), shape.any(axis=1).sum())
    if side < MIN_SIDE or marks[shape].mean() > 0.7:
        return None
    shape = ndimage.grey_opening(shape, size=side // 9 * 2 + 1, mode="constant")  # Drops strokes that stick out.
    if not shape.any() or _fill(shape) < MIN_FILL:
        return None
    depth = np.ceil(ndimage.distance_transform_edt(np.pad(shape, 1))[1:-1, 1:-1]).astype(int)
    inked = np.bincount(depth[shape], marks[shape])[1:] / np.bincount(depth[shape])[1:]
    line = int(np.argmax(inked < 0.4))
    return depth > line + 1 if 0 < line <= max(2, MAX_LINE * side) else None


def _fill(shape: np.ndarray) -> float:
    """The share that a shape covers of the smallest rectangle around it, which may be turned a little."""
    rows, columns = np.nonzero(shape & ~ndimage.binary_erosion(shape))
    cosines, sines = np.cos(_TURNS)[:, None], np.sin(_TURNS)[:, None]
    heights, widths = np.ptp(rows * cosines - columns * sines, axis=1), np.ptp(rows * sines + columns * cosines, axis=1)
    return float(shape.sum() / ((heights + 1) * (widths + 1)).min())
