"""A decoded image that is no plain 8-bit picture: it has deeper samples, or bands that are not colours."""

from dataclasses import dataclass

import numpy as np

from lenet_jax.data.limits import MAX_PIXELS

TOO_LARGE = f"it is past the limit of {MAX_PIXELS:,} pixels"


@dataclass(frozen=True, eq=False)
class Samples:
    """Values in the file's own units."""

    values: np.ndarray  # [height, width, bands]
    alpha: np.ndarray | None = None  # uint8 [height, width, 1]
    in_colour: bool = True  # Whether the first three bands, if it has as many, are red, green and blue.

    @classmethod
    def with_alpha(cls, values: np.ndarray) -> "Samples":
        """Grey or colour, of which a second or a fourth band is the transparency."""
        if values.shape[2] not in (2, 4):
            return cls(values)
        opaque = 1 if values.dtype.kind in "fb" else np.iinfo(values.dtype).max
        return cls(values[..., :-1], (values[..., -1:] * (255 / opaque)).round().clip(0, 255).astype(np.uint8))
