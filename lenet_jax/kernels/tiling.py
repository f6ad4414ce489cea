"""Ways to tile one axis of a convolution into matrix products: directly, or by Winograd's minimal filtering."""

import functools
from typing import NamedTuple

import numpy as np

POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # With the point at infinity. More points would cost float32 too many digits.
MOST_PRODUCTS = len(POINTS) + 1


class Tiling(NamedTuple):
    """The outputs are made `tile` at a time, so that they share one patch of inputs."""

    tile: int = 1
    winograd: bool = False


class Factors(NamedTuple):
    """A tile's outputs are `output` applied to the products (`kernel` @ taps) @ (`input` @ patch)."""

    input: np.ndarray  # [product, term, place in the patch]
    kernel: np.ndarray  # [product, result, term, tap]
    output: np.ndarray  # [place in the tile, product and result]


@functools.cache
def factors(tiling: Tiling, size: int, stride: int) -> Factors:
    return (_winograd if tiling.winograd else _direct)(tiling.tile, size, stride)


def _direct(tile: int, size: int, stride: int) -> Factors:
    """One product, of the patch with a shifted kernel for each output."""
    reach = size + (tile - 1) * stride
    shifted = np.stack([np.eye(reach, size, -place * stride) for place in range(tile)])
    return Factors(np.eye(reach)[None], shifted[None], np.eye(tile))


def _winograd(tile: int, size: int, stride: int) -> Factors:
    """The Toom-Cook construction: a correlation is the transpose of a product of polynomials.

    With a stride, it is a sum of that many shorter correlations, each of every `stride`-th input and tap.
    """
    taps = -(-size // stride)
    products = tile + taps - 1

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS[: products - 1], terms, increasing=True), np.eye(terms)[-1]])

    def by_phase(matrix: np.ndarray) -> np.ndarray:
        return np.kron(matrix, np.eye(stride)).reshape(products, stride, -1)

    # Rounded, so that what should be zero costs no term.
    interpolation = np.linalg.inv(evaluation(products)).round(12)
    reach = size + (tile - 1) * stride
    kernel = by_phase(evaluation(taps))[:, None, :, :size]
    return Factors(by_phase(interpolation.T)[..., :reach], kernel, evaluation(tile).T)
