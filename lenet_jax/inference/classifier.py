"""A stored model, ready to label pictures."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from lenet_jax.data.fitting import CleanUp
from lenet_jax.data.unlabelled import Batch, read_unlabelled
from lenet_jax.errors import UserError
from lenet_jax.inference.cleanup import clean_digit
from lenet_jax.progress import Track, untracked
from lenet_jax.results.model_file import StoredModel


class Classifier:
    """Prepares pictures as the model's own preprocessing says, and scores them. jax waits until it is needed."""

    def __init__(self, stored: StoredModel) -> None:
        self.stored, self.preprocessing = stored, stored.preprocessing
        size = (self.preprocessing.width, self.preprocessing.height)
        self.clean_up: CleanUp | None = (
            partial(clean_digit, size=size) if self.preprocessing.cleanup == "digits" else None
        )

    @cached_property
    def scorer(self) -> Callable[[np.ndarray], np.ndarray]:
        """From prepared images to logits."""
        from lenet_jax.network.scoring import Scorer

        return Scorer(self.stored.architecture, self.stored.weights, self.preprocessing, self.stored.views)

    def probabilities(self, batch: Batch) -> np.ndarray:
        """[count, classes], with NaN for an input that has an error."""
        sound = np.array([error is None for error in batch.errors])
        result = np.full((len(sound), len(self.stored.classes)), np.nan, np.float32)
        if sound.any():
            result[sound] = softmax(self.scorer(batch.images[sound]))
        return result

    def read(self, paths: Iterable[Path], track: Track = untracked) -> Iterator[Batch]:
        """The prepared images of files, folders, archives and pixel CSVs."""
        paths = [path.expanduser() for path in paths]
        if not any(path.exists() for path in paths):
            raise UserError(f"{paths[0]}: there is no such file or folder. Check the path.")
        return read_unlabelled(paths, self.preprocessing, self.clean_up, track)


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
