"""The preprocessing that a model stores, from the training split alone."""

import numpy as np

from lenet_jax.config.data import DataSpec, Preprocessing
from lenet_jax.data.collection import Collection
from lenet_jax.errors import UserError
from lenet_jax.text import counted

SAMPLE = 64
_PALEST_BLACK = 64


def preprocessing_for(collection: Collection, train: np.ndarray, spec: DataSpec) -> Preprocessing:
    """What a model that trains on these rows must do to every later picture."""
    _, height, width, channels = collection.images.shape
    if spec.cleanup == "digits" and not (channels in (1, 3) and is_on_black(collection.images[train[:SAMPLE]])):
        raise UserError(
            "`data.cleanup=digits` turns what is to be labelled into light writing on black, but the training images "
            "are not on black, so predictions would be wrong. Set `data.cleanup=none`."
        )
    if spec.normalize == "standard":
        mean, square = collection.moments[train].mean(axis=0)
        # A channel that never changes would otherwise be divided by zero.
        scale = 1 / np.sqrt(np.maximum(square - mean**2, 0.01))
        offset = -mean * scale
    else:
        if len(ends := spec.normalized_ends) not in (1, channels):
            raise UserError(
                f"`data.normalize` has {len(ends)} pairs, but the images have {counted(channels, 'channel')}."
            )
        black, white = np.broadcast_to(np.array(ends, float), (channels, 2)).T
        scale, offset = (white - black) / 255, black
    return Preprocessing(
        height=height,
        width=width,
        channels=channels,
        fit=collection.fit,
        scale=tuple(scale.tolist()),
        offset=tuple(offset.tolist()),
        cleanup="none" if spec.cleanup == "auto" else spec.cleanup,
        range=(collection.range[0], collection.range[1]),
        depth=collection.depth,
    )


def is_on_black(images: np.ndarray) -> bool:
    """Clean-up gives light writing on black, which a network that has only seen paper would label at random."""
    # The top and bottom, or else the sides, may be only the black of `fit: pad`.
    return bool(max(np.median(images[:, [0, -1]]), np.median(images[:, :, [0, -1]])) <= _PALEST_BLACK)
