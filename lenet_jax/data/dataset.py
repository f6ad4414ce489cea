"""The one form that all data takes once it is read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lenet_jax.config.data import Preprocessing
from lenet_jax.data.audit import Audit


@dataclass(frozen=True, eq=False)
class Split:
    """Some of the images of a store, which may be memory-mapped and larger than memory."""

    store: np.ndarray  # uint8 [any, height, width, channels]
    rows: np.ndarray  # [count]: which of the store's images belong here
    labels: np.ndarray  # int32 [count]
    fingerprint: str  # Equal for splits of the same pictures and labels in the same order.
    names: Sequence[str] | None = None  # [count]: where each image came from, if it has a path

    def __len__(self) -> int:
        return len(self.rows)

    def images(self, positions: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A copy of the images at these positions."""
        return self.store[self.rows[positions]]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images, split three ways. Labels index `classes`."""

    classes: tuple[str, ...]
    train: Split
    validation: Split | None
    test: Split | None
    preprocessing: Preprocessing
    class_weights: np.ndarray  # float32 [classes], with a mean of 1 over the training images
    findings: tuple[str, ...] = ()  # The audit, in a line or two.
    audit: Audit | None = None  # The audit in full.

    @property
    def splits(self) -> dict[str, Split | None]:
        return {"train": self.train, "validation": self.validation, "test": self.test}
