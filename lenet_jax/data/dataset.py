"""The one form that all data takes once it is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lenet_jax.config.data import DataSpec, Preprocessing
from lenet_jax.data.audit import Audit
from lenet_jax.data.trained_on import TrainedOn


@dataclass(frozen=True, eq=False)
class Split:
    """Some of the images of a store, which may be memory-mapped and larger than memory."""

    store: np.ndarray  # uint8 [any, height, width, channels]
    rows: np.ndarray  # [count]: which of the store's images belong here
    labels: np.ndarray  # int32 [count]
    fingerprint: str  # Equal for splits of the same pictures and labels in the same order.
    names: Sequence[str] | None = None  # [count]: where each image came from, if it has a path
    ids: np.ndarray | None = None  # uint64 [count]: a hash of each image's content
    leaked: np.ndarray | None = None  # bool [count]: whether a copy of it, or one of its group, is a training image

    def __len__(self) -> int:
        return len(self.rows)

    def images(self, positions: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A copy of the images at these positions."""
        return self.store[self.rows[positions]]

    def part(self, positions: np.ndarray, fingerprint: str = "") -> "Split":
        """The images at these positions, with only their labels."""
        return Split(self.store, self.rows[positions], self.labels[positions], fingerprint)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images, split three ways. Labels index `classes`."""

    classes: tuple[str, ...]
    train: Split
    validation: Split | None
    test: Split | None
    preprocessing: Preprocessing
    class_weights: np.ndarray  # float32 [classes], with a mean of 1 over the training images
    layout: str = ""  # How the files were understood, as in "image files, labelled by their folders".
    findings: tuple[str, ...] = ()  # The audit, in a line or two.
    audit: Audit | None = None  # The audit in full.
    spec: DataSpec | None = None  # What it was loaded by, with every `auto` choice about pixels and groups resolved.
    trained_on: TrainedOn = field(default_factory=TrainedOn)  # What a model has seen once it is trained on this.

    @property
    def splits(self) -> dict[str, Split | None]:
        return {"train": self.train, "validation": self.validation, "test": self.test}

    @property
    def fingerprints(self) -> dict[str, str | None]:
        return {name: split.fingerprint if split else None for name, split in self.splits.items()}


def pooled(dataset: Dataset, names: Sequence[str] = ("train", "validation", "test")) -> Split:
    """The images of some splits as one, with only their labels."""
    splits = [split for name in names if (split := dataset.splits[name])]
    rows, labels = np.concatenate([split.rows for split in splits]), np.concatenate([split.labels for split in splits])
    return Split(dataset.train.store, rows, labels, "")
