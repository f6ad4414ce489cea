"""The preprocessing that a model stores, from the training split alone."""

import numpy as np

from lenet_jax.config.data import DataSpec, Preprocessing
from lenet_jax.data.collection import Collection
from lenet_jax.errors import UserError

_SAMPLE = 64
_PALEST_BLACK = 64


def preprocessing_for(collection: Collection, train: np.ndarray, spec: DataSpec) -> Preprocessing:
    """What a model that trains on these rows must do to every later picture."""
    _, height, width, channels = collection.images.shape
    if spec.cleanup == "digits":
        _check_on_black(collection.images, train[:_SAMPLE])
    if spec.normalize == "standard":
        mean, square = collection.moments[train].mean(axis=0)
        # A channel that never changes would otherwise be divided by zero.
        scale = 1 / np.sqrt(np.maximum(square - mean**2, 0.01))
        offset = -mean * scale
    else:
        black, white = (0.0, 1.0) if spec.normalize == "unit" else spec.normalize
        scale, offset = np.full(channels, (white - black) / 255), np.full(channels, float(black))
    return Preprocessing(
        height=height,
        width=width,
        channels=1 if channels == 1 else 3,
        fit=spec.fit,
        scale=tuple(scale.tolist()),
        offset=tuple(offset.tolist()),
        cleanup=spec.cleanup,
    )


def _check_on_black(images: np.ndarray, rows: np.ndarray) -> None:
    """Clean-up gives light writing on black, which a network that has only seen paper would label at random."""
    sample = images[rows]
    # The top and bottom, or else the sides, may be only the black of `fit: pad`.
    if max(np.median(sample[:, [0, -1]]), np.median(sample[:, :, [0, -1]])) > _PALEST_BLACK:
        raise UserError(
            "`data.cleanup=digits` turns what is to be labelled into light writing on black, but the training images "
            "are not on black, so predictions would be wrong. Set `data.cleanup=none`."
        )
