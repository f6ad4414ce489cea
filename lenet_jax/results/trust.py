"""How far a model's confidence can be trusted, from each answer's confidence and whether it was right."""

from typing import NamedTuple

import numpy as np

BINS = 10
COVERAGE_POINTS = 40
FEWEST_ANSWERED = 10


class Bin(NamedTuple):
    """The answers whose confidence lies in one tenth of the range."""

    confidence: float  # Their mean.
    right: int
    images: int


class Cut(NamedTuple):
    """What comes of answering only from some confidence upwards."""

    confidence: float
    answered: float  # A share of all images.
    accuracy: float


def reliability(confidence: np.ndarray, right: np.ndarray) -> list[Bin]:
    """The bins that hold any answer."""
    places = np.minimum(confidence * BINS, BINS - 1).astype(int)
    members = (places == place for place in np.flatnonzero(np.bincount(places)))
    return [Bin(float(confidence[held].mean()), int(right[held].sum()), int(held.sum())) for held in members]


def calibration_error(bins: list[Bin]) -> float:
    """The expected calibration error: the mean over images of their bin's gap between confidence and accuracy."""
    return sum(abs(each.confidence * each.images - each.right) for each in bins) / sum(each.images for each in bins)


def coverage(confidence: np.ndarray, right: np.ndarray) -> list[Cut]:
    """Cuts from the strictest to the one that answers all. Equally sure answers stay together."""
    order = np.argsort(-confidence)
    ranked, hits, total = confidence[order], np.cumsum(right[order]), len(order)
    wanted = np.ceil(np.linspace(0, total, COVERAGE_POINTS + 1)).clip(min(FEWEST_ANSWERED, total)).astype(int)
    counts = sorted(set(np.searchsorted(-ranked, -ranked[wanted - 1], "right").tolist()))
    return [Cut(float(ranked[count - 1]), count / total, float(hits[count - 1] / count)) for count in counts]
