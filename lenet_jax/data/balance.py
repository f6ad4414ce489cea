"""Classes of unequal size."""

import numpy as np

UNBALANCED_RATIO = 1.5


def is_unbalanced(counts: np.ndarray) -> bool:
    """Whether classes of these sizes differ so much that accuracy alone would mislead."""
    return bool(counts.max() > UNBALANCED_RATIO * counts[counts > 0].min())


def balancing_weights(counts: np.ndarray) -> np.ndarray:
    """The weight for each class that makes all count alike, with a mean of 1 over the images."""
    return counts.sum() / (len(counts) * counts)
