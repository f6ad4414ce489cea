"""Runs whose held-out images are nearly the same, as before and after a few files were deleted."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lenet_jax.errors import UserError
from lenet_jax.results.comparing.runs import ComparedRun
from lenet_jax.results.predictions import Predictions

LEAST_SHARE = 0.5
"""Of each one's images. Below this they are another split, and not a small change of one."""


def image_keys(found: Predictions | None) -> np.ndarray:
    """A number for each image with its label, so that a relabelled image is another. Empty for an older run."""
    if found is None or not len(found.ids):
        return np.empty(0, np.uint64)
    return found.ids ^ found.labels.astype(np.uint64)


def keys_of(runs: Sequence[ComparedRun], split: str) -> np.ndarray:
    """The keys of a split that all these runs have, from the one that is likeliest to hold them."""
    with contextlib.suppress(UserError):
        newest = max(runs, key=lambda run: (not run.diverged, run.metrics.format_version))
        return image_keys(newest.predictions(split))
    return image_keys(None)


def positions(keys: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Where each shared image is among `keys`."""
    return np.intersect1d(keys, shared, return_indices=True)[1]


@dataclass
class Overlap:
    """Some sets of images, by number, and for each fold the images that all of them have."""

    members: list[int]
    shared: list[np.ndarray]
    largest: list[int]

    def admit(self, number: int, folds: Sequence[np.ndarray]) -> bool:
        """Take in one more set, if enough would still be shared."""
        if len(folds) != len(self.shared):
            return False
        shared = [np.intersect1d(a, b, assume_unique=True) for a, b in zip(self.shared, folds, strict=True)]
        largest = list(map(max, self.largest, map(len, folds)))
        if not all(len(keys) and len(keys) >= LEAST_SHARE * most for keys, most in zip(shared, largest, strict=True)):
            return False
        self.members, self.shared, self.largest = [*self.members, number], shared, largest
        return True


def overlaps(sets: Sequence[Sequence[np.ndarray]]) -> list[Overlap]:
    """Join the sets that are mostly the same. A set has the image keys of each of its folds."""
    found: list[Overlap] = []
    for number, folds in enumerate(sets):
        distinct = [np.unique(keys) for keys in folds]
        if not any(overlap.admit(number, distinct) for overlap in found):
            found.append(Overlap([number], distinct, list(map(len, distinct))))
    return found


def by_test_set(runs: Sequence[ComparedRun]) -> list[list[ComparedRun]]:
    """The runs of each table: those with the same classes, and the same test images or nearly."""
    by_classes: dict[tuple[str, ...], dict[str | None, list[ComparedRun]]] = {}
    for run in runs:
        by_classes.setdefault(run.metrics.classes, {}).setdefault(run.fingerprints.get("test"), []).append(run)
    tables = []
    for parts in (list(each.values()) for each in by_classes.values()):
        if len(parts) == 1:
            tables += parts
            continue
        for overlap in overlaps([[keys_of(part, "test")] for part in parts]):
            tables.append([run for number in overlap.members for run in parts[number]])
    return tables
