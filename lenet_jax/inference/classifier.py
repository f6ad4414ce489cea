"""A stored model, ready to label pictures."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from lenet_jax.data.pixels.fitting import Fitted, Fitter
from lenet_jax.data.pixels.ranges import Scale
from lenet_jax.inference.cleanup import clean_digit
from lenet_jax.results.model_file import StoredModel
from lenet_jax.results.predictions import log_softmax


class Classifier:
    """Prepares pictures as the model's own preprocessing says, and scores them. jax waits until it is needed."""

    def __init__(self, stored: StoredModel) -> None:
        self.stored, by = stored, stored.preprocessing
        clean_up = partial(clean_digit, size=(by.width, by.height)) if by.cleanup == "digits" else None
        self.fitter = Fitter(by.shape, by.fit, Scale(by.range, by.depth), clean_up)

    @cached_property
    def scorer(self) -> Callable[[np.ndarray], np.ndarray]:
        """From prepared images to calibrated logits."""
        from lenet_jax.models.scoring import Scorer

        stored = self.stored
        return Scorer(stored.architecture, stored.weights, stored.preprocessing, stored.views, stored.temperature)

    def logits(self, batch: Fitted) -> np.ndarray:
        """[count, classes], with NaN for an input that has an error."""
        sound = np.array([row not in batch.errors for row in range(len(batch.pixels))])
        result = np.full((len(sound), len(self.stored.classes)), np.nan, np.float32)
        if sound.any():
            result[sound] = self.scorer(batch.pixels[sound])
        return result


def softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(log_softmax(logits))
