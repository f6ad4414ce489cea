"""The output layer of 1998, and the 7x12 pictures of digits that it measures its distance to."""

from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import numpy as np
from jax import lax
from pydantic import PositiveFloat

from lenet_jax.config.registry import layer
from lenet_jax.models.sequential import Features
from lenet_jax.models.weights import CONSTANTS, weight

if TYPE_CHECKING:
    from lenet_jax.data.dataset import Dataset

DIGITS = tuple("0123456789")
GLYPHS = """
..###.. ...##.. .#####. ######. ....##. ####### ..####. ####### .#####. .#####.
.##.##. ..###.. ##...## .....## ...###. ##..... .##.... .....## ##...## ##...##
##...## .####.. .....## .....## ..####. ##..... ##..... .....## ##...## ##...##
##...## ...##.. .....## ....##. .##.##. ##..... ##..... ....##. ##...## ##...##
##...## ...##.. ....##. ..###.. ##..##. ######. ##..... ....##. .##.##. ##...##
##...## ...##.. ...##.. ....##. ##..##. .....## ######. ...##.. ..###.. .######
##...## ...##.. ..##... .....## ####### .....## ##...## ...##.. .##.##. .....##
##...## ...##.. .##.... .....## ####### .....## ##...## ..##... ##...## .....##
##...## ...##.. ##..... .....## ....##. .....## ##...## ..##... ##...## .....##
##...## ...##.. ##..... .....## ....##. ##...## ##...## .##.... ##...## ....##.
.##.##. ...##.. ####### ##...## ....##. .##.##. .##.##. .##.... ##...## ...##..
..###.. .###### ####### .#####. ....##. ..###.. ..###.. .##.... .#####. .###...
"""


@layer("rbf")
class Rbf(nn.Module):
    """`{type: rbf, features: classes}`: -scale * the squared distance to a fixed code of +1 and -1 for each output."""

    features: Features
    scale: PositiveFloat = 1.0

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        # Fused with the activation before it, the gradient fails to compile for a GPU on jax 0.11.
        rows = lax.optimization_barrier(x.reshape(len(x), -1))
        codes = weight(self, "codes", (rows.shape[1], int(self.features)), _codes, CONSTANTS)
        products = lax.dot(rows, codes, precision="highest")
        return -self.scale * ((rows**2).sum(1, keepdims=True) - 2 * products + (codes**2).sum(0))


def _codes(random: np.random.Generator, shape: tuple[int, ...], dataset: "Dataset | None") -> np.ndarray:
    """+1 for ink and -1 for paper, if there are 84 inputs and every class is named after a digit. Otherwise random."""
    if dataset is None or shape != (84, len(dataset.classes)) or not set(dataset.classes) <= set(DIGITS):
        return random.choice([-1, 1], shape)
    ink = np.array([list(row) for row in GLYPHS.split()]).reshape(12, 10, 7) == "#"
    return np.where(ink, 1, -1).transpose(0, 2, 1).reshape(84, 10)[:, [int(name) for name in dataset.classes]]
