"""Finding the handwriting in a drawing, scan or photograph."""

import numpy as np
from scipy import ndimage

MIN_CONTRAST = 20  # In grey levels. Anything fainter is the grain of the paper.
MIN_NOISE_RATIO = 7
MIN_EXTENT = 1 / 40  # Of the picture's longer side. Anything smaller is a speck.
STROKE = 0.35  # The share of the strongest ink that counts as part of a stroke.


def with_margin(grey: np.ndarray) -> np.ndarray:
    """Put paper around a tall sliver. A `1` that is cut close fills its picture, and only the corners show paper."""
    height, width = grey.shape
    if height < 2.5 * width:
        return grey
    corners = grey[[0, 0, -1, -1], [0, -1, 0, -1]]
    return np.pad(grey, height // 2, constant_values=corners[np.abs(corners - np.median(grey[:, width // 2])).argmax()])


def is_dark_on_light(grey: np.ndarray) -> bool:
    """Whether the ink is darker than what it is written on."""
    light = grey >= (grey.min() + grey.max()) / 2
    if _rim(light).mean() > 0.5:
        return True
    # What is light may be chalk on a board, or a sheet on a dark table. A sheet is broad, and fills its box.
    (top, left), (bottom, right) = np.percentile(np.argwhere(light), [2, 98], axis=0).astype(int)
    sheet = light[top : bottom + 1, left : right + 1]
    return bool(sheet.mean() > 0.75 and min(sheet.shape) > 0.5 * max(sheet.shape))


def find_ink(grey: np.ndarray) -> np.ndarray | None:
    """The strength, from 0 to 1, of dark writing on light paper, cropped to the writing. None for a blank page."""
    darkness = _darkness(grey)
    palest, paper = np.percentile(darkness, [5, 25])
    if darkness.max() - paper < max(MIN_CONTRAST, MIN_NOISE_RATIO * (paper - palest)):
        return None
    if _rim(darkness - paper).max() > STROKE * (darkness.max() - paper):
        # The picture is cut close, so what is dark along its edge is more writing, and no shadow.
        darkness = _darkness(grey, surround=np.percentile(_rim(grey), 75))
    darkness -= paper
    contrast = darkness.max()
    writing = _without_specks(darkness > STROKE * contrast)
    box = _box(writing)
    if max(writing[box].shape) < max(MIN_EXTENT * max(grey.shape), 3):
        return None
    near = ndimage.maximum_filter(writing[box], 3 + max(writing[box].shape) // 16)
    return np.clip(darkness[box] / np.percentile(darkness[writing], 90), 0, 1) * near


def _darkness(grey: np.ndarray, surround: float | None = None) -> np.ndarray:
    """How much darker each pixel is than the paper around it. Shade and tables run off the edge, and so give 0."""
    reach = max(grey.shape) // 4 + 1
    padded = np.pad(grey, reach, "edge") if surround is None else np.pad(grey, reach, constant_values=surround)
    return ndimage.black_tophat(padded, size=2 * reach + 1)[reach:-reach, reach:-reach]


def _without_specks(strokes: np.ndarray) -> np.ndarray:
    """The largest mark, with those that are close to it or nearly as large."""
    marks, _ = ndimage.label(strokes, np.ones((3, 3)))
    areas = np.bincount(marks.ravel())
    areas[0] = 0
    main = _box(marks == areas.argmax())
    gap = max(marks[main].shape) // 3
    close = np.zeros(len(areas), bool)
    close[marks[tuple(slice(max(axis.start - gap, 0), axis.stop + gap) for axis in main)]] = True
    return (areas > np.where(close, 0.02, 0.4) * areas.max())[marks]


def _box(mask: np.ndarray) -> tuple[slice, ...]:
    return ndimage.find_objects(mask.astype(np.uint8))[0]


def _rim(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
