"""Winograd's minimal filtering: `tile` outputs of a kernel of `size` from `tile + size - 1` products."""

import functools
from typing import NamedTuple

import numpy as np

POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # With the point at infinity. More points would cost float32 too many digits.
MOST_PRODUCTS = len(POINTS) + 1


class Transforms(NamedTuple):
    """outputs = `output` @ ((`kernel` @ taps) * (`input` @ inputs))"""

    input: np.ndarray
    kernel: np.ndarray
    output: np.ndarray


@functools.cache
def transforms(tile: int, size: int) -> Transforms:
    """The Toom-Cook construction: a correlation is the transpose of a product of polynomials."""
    products = tile + size - 1

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS[: products - 1], terms, increasing=True), np.eye(terms)[-1]])

    # Rounded, so that what should be zero costs no term.
    interpolation = np.linalg.inv(evaluation(products)).round(12)
    return Transforms(interpolation.T, evaluation(size), evaluation(tile).T)
