"""Making probabilities mean what they say, by dividing the logits by one number: the temperature. No jax."""

import numpy as np

from lenet_jax.results.predictions import log_softmax

ENOUGH_TO_SHARPEN = 500  # Validation images. A few that are all right prove little.
LOWEST, HIGHEST = 0.05, 100.0
HALVINGS = 14


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The temperature nearest to 1 at which the slope of the cross-entropy is within one standard error of zero.

    With many images that is close to the temperature of the lowest loss. With few, it moves only as far as they prove.
    """
    logits = np.asarray(logits, np.float64)
    margins = logits - logits[np.arange(len(labels)), labels][:, None]

    def overconfidence(temperature: float) -> float:
        """The slope of the loss against 1 / temperature, in standard errors."""
        weighted = np.exp(log_softmax(margins / temperature)) * margins
        slopes = np.einsum("ij->i", weighted)
        variance = np.einsum("ij,ij->", weighted, margins) - np.square(slopes).sum()
        return float(slopes.sum() / np.sqrt(max(variance, 1e-12)))

    at_one = overconfidence(1)
    if abs(at_one) <= 1 or (at_one < 0 and len(labels) < ENOUGH_TO_SHARPEN):
        return 1.0
    near, far = 1.0, HIGHEST if at_one > 0 else LOWEST
    for _ in range(HALVINGS):
        middle = (near * far) ** 0.5
        near, far = (middle, far) if overconfidence(middle) * np.sign(at_one) > 1 else (near, middle)
    return float(f"{near:.4g}")
