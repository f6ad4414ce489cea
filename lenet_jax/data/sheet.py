"""A contact sheet: a few images of each class, side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from lenet_jax.data.dataset import Split
from lenet_jax.data.pixels.decode import as_picture

MOST_CLASSES = 100
COLUMNS = 12
_SIDE = 64
_GAP = 6


def sample(split: Split) -> np.ndarray:
    """The positions of the first few images of each class."""
    return np.concatenate([np.flatnonzero(split.labels == label)[:COLUMNS] for label in range(MOST_CLASSES)])


def contact_sheet(images: np.ndarray, labels: np.ndarray, captions: Sequence[tuple[str, Any]]) -> Image.Image:
    """A row for each caption, which is a text and its font. Small images are enlarged by whole pixels."""
    images = np.stack([np.atleast_3d(np.asarray(as_picture(image))) for image in images])
    zoom = max(1, round(_SIDE / max(images.shape[1:3])))
    height, width = (side * zoom for side in images.shape[1:3])
    left = max(int(font.getlength(text)) for text, font in captions) + 4 * _GAP
    pitch = max(height, 20) + _GAP
    # Mid grey shows the edges of black and of white images alike.
    sheet = Image.new(
        "RGB", (left + np.bincount(labels).max() * (width + _GAP), len(captions) * pitch + _GAP), "#c9d0d9"
    )
    draw = ImageDraw.Draw(sheet)
    for row, (text, font) in enumerate(captions):
        top = _GAP + row * pitch
        draw.text((left - 2 * _GAP, top + height / 2), text, "black", font, "rm")
        for column, image in enumerate(images[labels == row]):
            picture = as_picture(image).resize((width, height), Image.Resampling.NEAREST)
            sheet.paste(picture, (left + column * (width + _GAP), top))
    return sheet
