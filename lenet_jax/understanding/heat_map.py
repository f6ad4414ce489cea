"""Which parts of an image decide an answer, found by hiding one patch after another (Zeiler and Fergus, 2014)."""

from collections.abc import Callable

import numpy as np

PATCH = 0.25  # Its width at half strength, as a share of the image's side.


def heat_map(logits: Callable[[np.ndarray], np.ndarray], image: np.ndarray, answer: int, steps: int) -> np.ndarray:
    """float32 [height, width], from 0 to 1: how far hiding each place lowers the log-odds of the answer.

    `steps` patches are tried along each side. They have soft edges, and the image's median colour.
    """
    rows, columns = (_patches(length, steps) for length in image.shape[:2])
    towards_ground = np.median(image, axis=(0, 1)).astype(np.float32) - image

    def odds(images: np.ndarray) -> np.ndarray:
        found = logits(images).astype(np.float64)
        return found[:, answer] - np.logaddexp.reduce(np.delete(found, answer, 1), 1)

    def hidden(row: np.ndarray) -> np.ndarray:
        return (image + np.einsum("h,pw->phw", row, columns)[..., None] * towards_ground).round().astype(np.uint8)

    drops = (odds(image[None]) - np.stack([odds(hidden(row)) for row in rows])).clip(0)
    # Each pixel gets the mean drop of the patches that cover it. The power favours those centred on it.
    down, across = (cover**4 / (cover**4).sum(0) for cover in (rows, columns))
    heat = down.T @ drops @ across
    return (heat / max(heat.max(), 1e-3)).astype(np.float32)


def _patches(length: int, steps: int) -> np.ndarray:
    """[patches, length]: how strongly each patch hides each pixel along one side."""
    pixels, centres = ((np.arange(count) + 0.5) / count for count in (length, min(steps, length)))
    return np.clip(1.5 - np.abs(pixels - centres[:, None]) / (PATCH / 2), 0, 1).astype(np.float32)
